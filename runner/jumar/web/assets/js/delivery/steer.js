// Tell the agents something, and fork.

import { post } from "../api.js";
import { useInputs } from "../forms/inputs.js";
import { LastTry, submitOnShortcut, useKept, useStart, useSubmit } from "../forms/once.js";
import { html, useEffect, useId, useRef, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Pick } from "../pages/start.js";
import { Problem } from "../parts.js";
import { path } from "../router.js";

const wishes = new EventTarget();

/** Opens the form of `Steer` from elsewhere on the page. */
export const ForkFrom = ({ step }) =>
  html`<button class="small" onClick=${() => wishes.dispatchEvent(new CustomEvent("fork", { detail: step }))}>
    <${Icon} name="branch" />Fork from ${step}…
  </button>`;

export function Steer({ data, related, isSettled }) {
  const [open, setOpen] = useState(null);
  useEffect(() => {
    const fork = ({ detail }) => setOpen({ form: Fork, step: detail });
    wishes.addEventListener("fork", fork);
    return () => wishes.removeEventListener("fork", fork);
  }, []);
  const agents = [...new Set(data.drawing.nodes.filter((node) => node.kind === "agent").map((node) => node.name))];
  const steps = [...new Set(data.timeline.filter((line) => !line.depth && line.kind !== "setup").map((line) => line.node))];
  return html`<div class="actions">
    ${!isSettled && agents.length > 0 && related && html`<button onClick=${() => setOpen({ form: Tell })}>
      <${Icon} name="question" />Tell the agent…
    </button>`}
    ${steps.length > 0 && !data.needs_host_code && html`<button onClick=${() => setOpen({ form: Fork })}>
      <${Icon} name="branch" />Fork…
    </button>`}
    ${open && html`<${open.form} data=${data} related=${related} agents=${agents} steps=${steps} first=${open.step}
      isSettled=${isSettled} onClose=${() => setOpen(null)} />`}
  </div>`;
}

function Sheet({ title, action, sending, onClose, children }) {
  const dialog = useRef();
  const id = useId();
  useEffect(() => dialog.current.showModal(), []);
  return html`<dialog ref=${dialog} class="sheet" aria-labelledby=${id} onClose=${onClose}>
    <h2 id=${id}>${title}</h2>
    <form onSubmit=${sending.submit} onKeyDown=${submitOnShortcut}>
      ${children}
      <footer>
        <button type="button" onClick=${() => dialog.current.close()}>Close</button>
        <button class="primary" aria-busy=${sending.isSending}>${action}</button>
      </footer>
    </form>
  </dialog>`;
}

function Message({ label, hint, required, text, onText }) {
  const id = useId();
  return html`<div class="field">
    <label for=${id}><span class="name">${label}</span>${hint && html` <span class="hint">${hint}</span>`}</label>
    <textarea id=${id} required=${required} value=${text} onInput=${({ target }) => onText(target.value)} />
  </div>`;
}

function Tell({ data: { report }, related, agents, onClose }) {
  const [{ text = "", step = "", after }, keep] = useKept(`tell ${report.delivery}`);
  const sending = useSubmit(async () => {
    // If the reply is lost, the server finds the message among those that came after this number.
    const message = { text, step: step || null, after: after ?? related.messages.length };
    keep({ after: message.after });
    await post(path(["deliveries", report.delivery, "tell"]), JSON.stringify(message));
    keep(null);
    onClose();
  });
  return html`<${Sheet} title="Tell the agent" action="Send" sending=${sending} onClose=${onClose}>
    <${Message} label="Message" required text=${text} onText=${(text) => keep({ text })} />
    ${agents.length > 1 && html`<${Pick} label="For" value=${step} onPick=${(step) => keep({ step })}
      options=${[["", "The agent at work, or else the next"], ...agents.map((name) => [name, `The agent of ${name}`])]} />`}
    ${report.pending.length > 0 && html`<p class="dim">This answers nothing. The open request still needs you.</p>`}
    <${Problem} error=${sending.error} />
  <//>`;
}

function Fork({ data, agents, steps, first, isSettled, onClose }) {
  const { delivery } = data.report;
  const store = useKept(`fork ${delivery}`);
  const [{ text = "", step: picked }, keep] = store;
  useEffect(() => void (first && keep({ step: first })), []);
  const inputs = useInputs(data.input_types, data.inputs, store);
  const [isOpenAtFirst] = useState(inputs.changed.length > 0);
  const hasText = text.trim() !== "";
  const goesOn = isSettled && (hasText || inputs.changed.length > 0);
  const mayChoose = goesOn && data.timeline.some((line) => line.kind === "agent");
  // Feedback needs an agent to read it, while a new input is most often meant for the step that failed.
  const choices = [...(mayChoose ? [""] : []), ...steps];
  const likely = hasText ? ["", steps.findLast((name) => agents.includes(name))] : [data.failed_step, ""];
  const step = [picked, ...likely, steps.at(-1)].find((each) => choices.includes(each));
  const start = useStart(path(["deliveries", delivery, "fork"]), data.row.workflow, store, () => ({
    step: step || null,
    tell: text.trim() || null,
    inputs: inputs.read(inputs.changed),
  }));
  const options = choices.map((name) => [name, name || "The last step that changes files"]);
  return html`<${Sheet} title="Fork ${delivery}" action="Start the fork" sending=${start} onClose=${onClose}>
    ${agents.length > 0 &&
    html`<${Message} label="Feedback for its agent" hint="optional" text=${text} onText=${(text) => keep({ text })} />`}
    ${inputs.fields.length > 0 && html`<details class="fold inputs" open=${isOpenAtFirst}>
      <summary>Change the inputs</summary><div>${inputs.controls}</div>
    </details>`}
    <${Pick} label="Begin at" value=${step} options=${options} onPick=${(step) => keep({ step })} />
    <p class="dim">
      ${
        goesOn
          ? `The fork goes on from this Delivery's result, with all its changes.${hasText ? " Its first agent gets your feedback." : ""}`
          : `The fork starts just before the latest visit of ${step}. It keeps all that came earlier, and nothing later.`
      }
      ${!isSettled && " This Delivery is not stopped."}
    </p>
    <${LastTry} start=${start} store=${store} />
  <//>`;
}
