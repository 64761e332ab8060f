// What belongs to a Delivery and can change without it: its Work, its forks, and the messages for its agents.

import { html, useState } from "../html.js";
import { Fact, Notice, Status, When } from "../parts.js";
import { link } from "../router.js";

export const InWork = ({ work }) =>
  work &&
  html`<${Fact} icon="end" title=${work.objective}>
    part of <a href=${link(["works", work.id])}>${work.objective.split("\n")[0].slice(0, 60)}</a>
  <//>`;

/** What admission remarked when this tab started it, such as changes that were left out. */
function Remarks({ delivery }) {
  const key = `notices ${delivery}`;
  const [text, setText] = useState(sessionStorage.getItem(key));
  const dismiss = () => (sessionStorage.removeItem(key), setText(null));
  const tone = /^Sandbox: jumar .*$/.test(text) ? "good" : "warn";
  return (
    text &&
    html`<${Notice} tone=${tone} role="status">${text} <button class="inline" onClick=${dismiss}>Dismiss</button><//>`
  );
}

export function Related({ delivery, related, isSettled }) {
  const { forks = [], messages = [] } = related ?? {};
  const fate = ({ taken_by: steps, step }) =>
    steps?.length ? `read at ${steps.join(", ")}` : isSettled ? "never read" : `waits for ${step ?? "an agent"}`;
  return html`<${Remarks} delivery=${delivery} />
    ${forks.length + messages.length > 0 && html`<div class="related">
      ${forks.length > 0 && html`<section class="panel" aria-label="Forks">
        <header><h2>Forks</h2></header>
        <ul tabindex="0">
          ${forks.map(
            (row) => html`<li key=${row.delivery}>
              <${Status} word=${row.status} /><a href=${link(["deliveries", row.delivery])}>${row.delivery}</a>
              <span class="dim last"><${When} at=${row.admitted_at} /></span>
            </li>`,
          )}
        </ul>
      </section>`}
      ${messages.length > 0 && html`<section class="panel" aria-label="Messages">
        <header><h2>Messages for its agents</h2></header>
        <ul tabindex="0">
          ${messages.toReversed().map(
            (each) => html`<li key=${each.number}>
              <span class="prose">${each.text}</span>
              <span class="tag last ${each.taken_by?.length ? "good" : "warn"}">${fate(each)}</span>
            </li>`,
          )}
        </ul>
      </section>`}
    </div>`}`;
}
