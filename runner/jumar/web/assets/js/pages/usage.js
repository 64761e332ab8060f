// Where the time, tokens and money went, in the whole home or in one Delivery.

import { useLive } from "../api.js";
import * as format from "../format.js";
import { html, useMemo, useState } from "../html.js";
import { Empty, Problem, Tabs, Waiting } from "../parts.js";
import { link, path } from "../router.js";

const PERIODS = { 1: "24 hours", 7: "7 days", 30: "30 days", all: "All time" };
const MEASURES = { Cost: "counted_cost", Tokens: "counted_tokens", Time: "working" };
const FIRST_ROWS = 12;

/** What is unknown is never shown as zero, and a sum that leaves it out has a "+". */
const amount = (whole, counted, write) => (counted ? `${write(counted)}${whole === null ? "+" : ""}` : whole === null ? "unknown" : "–");
const cost = (row) => amount(row.cost, row.counted_cost, format.dollars);
const tokens = (row) => amount(row.tokens, row.counted_tokens, format.compact);
const time = (seconds) => (seconds ? format.duration(seconds) : "–");

export function Usage({ query }) {
  const days = Object.hasOwn(PERIODS, query.days) ? query.days : "7";
  const { workflow } = query;
  const since = useMemo(() => (days === "all" ? null : new Date(Date.now() - days * 86400e3).toISOString()), [days]);
  const tabs = Object.entries(PERIODS).map(([key, name]) => ({
    name,
    current: key === days,
    href: link(["usage"], { days: key, workflow }),
  }));
  return html`<div class="heading">
      <h1>Usage${workflow && ` of ${workflow}`}</h1>
      ${workflow && html`<a href=${link(["usage"], { days })}>All workflows</a>`}
    </div>
    <${Tabs} label="Deliveries started in the last" tabs=${tabs} />
    <${Spending} query=${{ since, workflow }} every=${15_000}
      linkTo=${!workflow && ((name) => link(["usage"], { days, workflow: name }))} />`;
}

/** Without `linkTo`, it is about one workflow. */
export function Spending({ query, every, version, linkTo }) {
  const { data, error } = useLive(path(["usage"], query), { every, version });
  const [chosen, choose] = useState();
  if (!data) return html`<${Waiting} error=${error} />`;
  const { total, workflows, steps, agents } = data;
  if (!workflows.length) return html`<${Empty} title="Nothing has run here" />`;
  const measure = chosen ?? Object.keys(MEASURES).find((name) => total[MEASURES[name]]) ?? "Time";
  const figures = {
    Cost: cost(total),
    Tokens: tokens(total),
    "At work": time(total.working),
    "Waiting for you": time(total.waiting),
    "Paused or asleep": time(total.paused),
  };
  const table = (title, rows, name) =>
    rows.length > 0 && html`<${Table} title=${title} rows=${rows} name=${name} field=${MEASURES[measure]} isOne=${query.id} />`;
  return html`<${Problem} error=${error} />
    <dl class="figures">
      ${Object.entries(figures).map(([name, text]) => html`<div class="panel"><dt>${name}</dt><dd>${text}</dd></div>`)}
    </dl>
    <div class="heading">
      <p class="dim">
        ${(total.cost === null || total.tokens === null) &&
        "Some agents did not say what they spent, and a + marks a sum that leaves them out. "}
        What a fork inherits counts only for its source.
      </p>
      <div class="segments" role="group" aria-label="Sort by">
        ${Object.keys(MEASURES).map(
          (name) => html`<button aria-pressed=${name === measure} onClick=${() => choose(name)}>${name}</button>`,
        )}
      </div>
    </div>
    ${linkTo && table("Workflow", workflows, (row) => html`<a href=${linkTo(row.workflow)}>${row.workflow}</a>`)}
    ${table("Step", steps, (row) => html`${linkTo && html`<span class="dim">${row.workflow} </span>`}${row.step}`)}
    ${table("Agent", agents, (row) => row.agent)}`;
}

function Table({ title, rows, name, field, isOne }) {
  const [isWhole, setWhole] = useState(false);
  const sorted = rows.toSorted((one, other) => other[field] - one[field]);
  const most = sorted[0][field] || 1;
  return html`<table class="rows usage" aria-label="By ${title.toLowerCase()}">
      <thead>
        <tr>
          <th>${title}</th>${!isOne && html`<th class="wider">Runs</th>`}<th class="wide">Attempts</th>
          <th class="wider">Rejected</th><th>At work</th><th class="wide">Waiting</th><th class="wider">Paused</th>
          <th>Tokens</th><th>Cost</th>
        </tr>
      </thead>
      <tbody>
        ${sorted.slice(0, isWhole ? undefined : FIRST_ROWS).map(
          (row) => html`<tr>
            <td class="share" style=${{ "--share": row[field] / most }}>${name(row)}</td>
            ${!isOne && html`<td class="wider">${format.count(row.deliveries)}</td>`}
            <td class="wide">${row.attempts ? format.count(row.attempts) : "–"}</td>
            <td class="wider">${row.rejected ? format.count(row.rejected) : "–"}</td>
            <td>${time(row.working)}</td><td class="wide">${time(row.waiting)}</td>
            <td class="wider">${time(row.paused)}</td><td>${tokens(row)}</td><td>${cost(row)}</td>
          </tr>`,
        )}
      </tbody>
    </table>
    ${!isWhole && rows.length > FIRST_ROWS &&
    html`<div class="pager"><button onClick=${() => setWhole(true)}>Show all ${rows.length}</button></div>`}`;
}
