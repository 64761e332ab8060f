// Resume, and cancel, which asks first.

import { post } from "../api.js";
import { html, useEffect, useId, useRef, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Problem, useNow } from "../parts.js";
import { path } from "../router.js";

export function Actions({ report, duty }) {
  const [error, setError] = useState(null);
  const dialog = useRef();
  const id = useId();
  const deadlines = report.pending.flatMap((each) => (each.expires_at ? [Date.parse(each.expires_at)] : []));
  const now = useNow(deadlines.length ? 1000 : 0);
  const canResume = ["ready", "interrupted"].includes(report.status) || deadlines.some((at) => at <= now);
  // An order whose reply was lost may have been carried out.
  useEffect(() => setError(null), [report.status, duty]);
  function order(verb) {
    dialog.current.close();
    setError(null);
    post(path(["deliveries", report.delivery, verb])).catch(setError);
  }
  return html`<div class="actions">
      ${canResume && !duty &&
      html`<button class="primary" onClick=${() => order("resume")}><${Icon} name="play" />Resume</button>`}
      <button disabled=${duty === "cancelling"} onClick=${() => dialog.current.showModal()}>Cancel…</button>
      <dialog ref=${dialog} aria-labelledby=${id} aria-describedby="${id}-what">
        <h2 id=${id}>Cancel ${report.delivery}?</h2>
        <p id="${id}-what">
          Its agents and commands are stopped, and it cannot be resumed.${" "}
          What it has committed is kept, and nothing is published.
        </p>
        <footer>
          <button onClick=${() => dialog.current.close()}>Keep it</button>
          <button class="danger" onClick=${() => order("cancel")}>Cancel the Delivery</button>
        </footer>
      </dialog>
    </div>
    <${Problem} error=${error} />`;
}
