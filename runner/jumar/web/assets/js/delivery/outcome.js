// Why a Delivery stands where it does, and where its result is.

import * as format from "../format.js";
import { html } from "../html.js";
import { Command, Copy, Fact, Notice, Value, look } from "../parts.js";

const STOPPED = {
  interrupted: "Its process stopped. Every step that committed is safe, and Resume goes on from there.",
  ready: "Nothing is driving it. Resume carries it on in this server.",
};
const PUBLICATIONS = {
  published: "Published to the branch",
  conflict: "Not published, since the branch had moved or is checked out. Kept at",
  withheld: "Not published. Kept at",
};

export function Outcome({ data: { report, failed_step: step, base, duty, trouble }, isSettled }) {
  if (report.paused) {
    return html`<${Notice} tone="warn" role="status" title="Paused by ${format.pause(report.paused)}">
      The step <code>${report.paused.step}</code> keeps its files and its session, and then goes on by itself.
    <//>`;
  }
  if (!isSettled) {
    return STOPPED[report.status] && !duty && !trouble && !report.error
      ? html`<${Notice} tone="warn">${STOPPED[report.status]}<//>`
      : null;
  }
  const { publication, outputs, error } = report;
  const reasons = [report.reason, !report.reason?.includes(error?.message) && error?.message].filter(Boolean);
  const name =
    publication?.commit !== base && PUBLICATIONS[publication?.state] && publication.ref?.replace(/^refs\/heads\//, "");
  const hasOutputs = Object.keys(outputs ?? {}).length > 0;
  if (!reasons.length && !name && !hasOutputs && !step) return null;
  return html`<section class="outcome ${publication?.state === "conflict" ? "warn" : look(report.status).tone}"
    aria-label="Outcome">
    ${reasons.map((reason) => html`<p><${Value} value=${reason} /></p>`)}
    ${name && html`<${Fact} icon="branch">
      ${PUBLICATIONS[publication.state]} <code>${name}</code> <${Copy} text=${name} label="its name" />
    <//>`}
    ${hasOutputs && html`<${Value} value=${outputs} />`}
    ${step && html`<div class="onward">
      To go on in a new Delivery, with the earlier steps kept:
      <${Command} text="jumar fork ${report.delivery} --from ${step}" />
    </div>`}
  </section>`;
}
