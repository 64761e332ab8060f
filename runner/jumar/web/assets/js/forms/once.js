// A form that starts a Delivery. The page chooses the id and stores it before it sends, so a second try is a replay.

import { post, useLive } from "../api.js";
import { html, useRef, useState } from "../html.js";
import { Notice, Problem } from "../parts.js";
import { link, path } from "../router.js";

/** State that outlives a reload. */
export function useKept(key) {
  const [kept, setKept] = useState(() => JSON.parse(localStorage.getItem(key) ?? "{}", (_, each) => each ?? undefined));
  const latest = useRef(kept);
  function keep(change) {
    setKept((latest.current = change ? { ...latest.current, ...change } : {}));
    try {
      if (change) localStorage.setItem(key, JSON.stringify(latest.current));
      else localStorage.removeItem(key);
    } catch {
      // Too long to store. It is still on the page.
    }
  }
  return [kept, keep];
}

/** `submit(event)` runs `act` unless that is under way. It is for a form's `onSubmit`. */
export function useSubmit(act) {
  const isBusy = useRef(false);
  const [state, setState] = useState({});
  async function submit(event) {
    event.preventDefault();
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isSending: true });
    const error = await act().then(
      () => null,
      (error) => error,
    );
    isBusy.current = false;
    setState({ error });
  }
  return { ...state, submit };
}

export const submitOnShortcut = (event) =>
  event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit();

/** As admission names one. */
function newId(workflow) {
  const stem = workflow.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "").slice(0, 24) || "run";
  return `${stem}-${crypto.getRandomValues(new Uint32Array(1))[0].toString(16).padStart(8, "0")}`;
}

/** `body()` gives the order without its id. On success the draft goes, and the new Delivery opens. */
export function useStart(route, workflow, [kept, keep], body) {
  return useSubmit(async () => {
    const order = { ...body(), id: kept.id ?? newId(workflow) };
    keep({ id: order.id });
    const { notices } = await post(route, JSON.stringify(order));
    keep(null);
    if (notices?.length) sessionStorage.setItem(`notices ${order.id}`, notices.join("\n"));
    location.hash = link(["deliveries", order.id]);
  });
}

/** What became of the last try. Its reply may have been lost, though its Delivery exists. */
export function LastTry({ start: { error, isSending }, store: [{ id }, keep] }) {
  if (isSending) return null;
  return id ? html`<${Found} key=${id} id=${id} error=${error} keep=${keep} />` : html`<${Problem} error=${error} />`;
}

function Found({ id, error, keep }) {
  const { data } = useLive(path(["deliveries", id]), { every: 5000 });
  if (!data) return html`<${Problem} error=${error} />`;
  const forget = () => keep({ id: undefined });
  return html`<${Notice} tone="good" role="status" title="It has been started, though the reply was lost">
    Open <a href=${link(["deliveries", id])} onClick=${() => keep(null)}>${id}</a>, or${" "}
    <button type="button" class="inline" onClick=${forget}>use this form for another run</button>.
  <//>`;
}
