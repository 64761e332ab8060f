// Why a Delivery stands where it does, and where its result is.

import * as format from "../format.js";
import { html } from "../html.js";
import { Command, Copy, Fact, Notice, Reason, Value, look } from "../parts.js";
import { link } from "../router.js";
import { ForkFrom } from "./steer.js";

const STOPPED = {
  interrupted: "Its process stopped. Every step that committed is safe, and Resume goes on from there.",
  ready: "Nothing is driving it. Resume carries it on in this server.",
};
const PUBLICATIONS = {
  published: "Published to the branch",
  conflict: "Not published, since the branch had moved or is checked out. Kept at",
  withheld: "Not published. Kept at",
};

/** The command line has none of a host program's functions, tools and agents, so it cannot run such a fork. */
export function ForkCommand({ delivery, step, needsHostCode }) {
  if (!needsHostCode) return html`<${Command} text="jumar fork ${delivery} --from ${step}" />`;
  return html`<${Command} text=${`await system.fork("${delivery}", "${step}")`} />
    <span class="dim footnote">Run it in the program that started this Delivery, whose code it needs.</span>`;
}

export function Outcome({ data, isSettled }) {
  const { row, report, failed_step: step, base, duty, trouble } = data;
  if (row.is_cancelling && !isSettled) {
    const state = report.pending.length
      ? "Its clean-up needs you: answer below, and it ends."
      : report.status === "running" || duty
        ? "Its steps are being stopped, and its clean-up runs. Then it ends."
        : "Nothing is running its clean-up. Cancel it again to finish that.";
    return html`<${Notice} tone="warn" role="status" title="It is cancelled, and has not ended yet">${state}<//>`;
  }
  if (report.paused) {
    const attempt = data.timeline.findLast((line) => line.state === "paused")?.key;
    return html`<${Notice} tone="warn" role="status" title="Paused by ${format.pause(report.paused)}">
      The step <code>${report.paused.step}</code> keeps its files and its session, and then goes on by itself.${" "}
      <a href=${link(["deliveries", report.delivery, "steps"], { attempt })}>See why, and what it has done so far</a>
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
    ${reasons.map((reason) => html`<p><${Reason} text=${reason} /></p>`)}
    ${name && html`<${Fact} icon="branch">
      ${PUBLICATIONS[publication.state]} <code>${name}</code> <${Copy} text=${name} label="its name" />
    <//>`}
    ${hasOutputs && html`<${Value} value=${outputs} />`}
    ${step && html`<div class="onward">
      To go on in a new Delivery, with the earlier steps kept:
      ${!data.needs_host_code && html`<${ForkFrom} step=${step} />`}
      <${ForkCommand} delivery=${report.delivery} step=${step} needsHostCode=${data.needs_host_code} />
    </div>`}
  </section>`;
}
