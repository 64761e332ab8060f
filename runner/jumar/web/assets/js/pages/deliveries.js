// Every Delivery in the home, with those that need a person first.

import { useLive } from "../api.js";
import * as format from "../format.js";
import { lead } from "../forms/asked.js";
import { html } from "../html.js";
import { Icon } from "../icons.js";
import { Command, Empty, Fact, Problem, Status, Tabs, Waiting, When, look, useNow } from "../parts.js";
import { link, path, replace } from "../router.js";
import { Search } from "../search.js";

export const GROUPS = {
  needs: { name: "Needs you", statuses: ["waiting", "intervention", "interrupted"], orAsking: true, glance: 12 },
  running: { name: "Running", statuses: ["running"], glance: 20 },
  // Apart, since a long queue is newer than what runs, and would push that off the page.
  ready: { name: "Ready", statuses: ["ready"], glance: 5 },
  ended: { name: "Ended", statuses: ["success", "failure", "incomplete", "cancelled"], order: "ended", glance: 25 },
  failed: { name: "Failed", statuses: ["failure", "incomplete"], order: "ended" },
};
const PAGE = 60;
const ACTIONS = { running: "Answer", waiting: "Answer", intervention: "Decide", interrupted: "Resume" };

const total = (counts, statuses) => statuses.reduce((sum, status) => sum + (counts?.[status] ?? 0), 0);
export const sizeOf = (group, data) => total(data?.counts, group.statuses) + (group.orAsking && data ? data.asking : 0);

export function Deliveries({ query }) {
  const { workflow, repo, search } = query;
  const counted = path(["deliveries"], { workflow, repo, search, count_matching: true, limit: 1 });
  const { data, error } = useLive(counted, { keep: true });
  if (!data) return html`<${Waiting} error=${error} />`;
  const show = Object.hasOwn(GROUPS, query.show) ? query.show : undefined;
  const all = total(data.counts, Object.keys(data.counts));
  const tab = (key, name, number) => ({
    name,
    count: number,
    current: show === key,
    href: link([], { show: key, workflow, repo, search }),
  });
  const tabs = [
    tab(undefined, "All", all),
    ...Object.entries(GROUPS)
      .filter(([key]) => key !== "ready" || show === key || data.counts.ready)
      .map(([key, group]) => tab(key, group.name, sizeOf(group, data))),
  ];
  if (!data.workflows.length) {
    return html`<h1>Deliveries</h1>
      <${Empty} title="Nothing has run yet">
        <p>Start a Delivery in a repository, and it shows up here.</p>
        <${Command} text=${'jumar run fix --input task="..." --agent PROVIDER:MODEL'} />
      <//>`;
  }
  const choose = (change) => (location.hash = link([], { show, workflow, repo, search, ...change }));
  return html`<div class="heading">
      <h1>Deliveries</h1>
      <div class="filters">
        <${Choose} label="Workflow" all="All workflows" options=${data.workflows} value=${workflow}
          onPick=${(workflow) => choose({ workflow })} />
        <${Choose} label="Repository" all="All repositories" options=${data.repos} value=${repo}
          onPick=${(repo) => choose({ repo })} />
        <${Search} search=${search} onSearch=${(search) => replace(link([], { show, workflow, repo, search }))} />
      </div>
    </div>
    <${Tabs} label="Which Deliveries" tabs=${tabs} />
    <${Problem} error=${error} />
    ${(show ? [show] : ["needs", "running", "ready", "ended"]).map(
      (key) =>
        html`<${Group} key=${`${key} ${show}`} name=${key}
          query=${{ show, workflow, repo, search, before: show && query.before }} />`,
    )}`;
}

function Choose({ label, all, options, value, onPick }) {
  if (options.length < 2 && !value) return null;
  return html`<select aria-label=${label} value=${value ?? ""} onChange=${({ target }) => onPick(target.value)}>
    <option value="">${all}</option>
    ${options.map((option) => html`<option key=${option} value=${option}>${format.shortPath(option, options)}</option>`)}
  </select>`;
}

function Group({ name, query }) {
  const group = GROUPS[name];
  const { show, ...filter } = query;
  const chosen = { ...filter, status: group.statuses.join(), or_asking: group.orAsking, order: group.order };
  const { data, error } = useLive(path(["deliveries"], { ...chosen, limit: show ? PAGE : group.glance }));
  if (!data) return show || error ? html`<${Waiting} error=${error} />` : null;
  if (!data.rows.length && !show && name !== "needs") return null;
  const next = link([], { ...query, show: name, before: show && data.next });
  const toTop = () => scrollTo(0, 0);
  return html`<section class="block" aria-label=${group.name}>
    <h2 class=${show && "unseen"}>${group.name}</h2>
    ${
      !data.rows.length
        ? html`<p class="calm">
          <${Icon} name="tick" />${name === "needs" && !query.search ? "Nothing needs you." : "There are none."}
        </p>`
        : name === "needs"
          ? html`<ul class="cards">${data.rows.map((row) => html`<${Card} key=${row.delivery} row=${row} repos=${data.repos} />`)}</ul>`
          : html`<${Table} rows=${data.rows} repos=${data.repos} />`
    }
    <nav class="pager" aria-label="More of ${group.name}">
      ${query.before &&
      html`<a class="button" href=${link([], { ...query, before: null })} onClick=${toTop}>Newest</a>`}
      ${data.next !== null &&
      html`<a class="button" href=${next} onClick=${toTop}>${show ? "Older" : "See all"}<${Icon} name="right" /></a>`}
    </nav>
  </section>`;
}

function gist(request) {
  if (!request) return "Its process stopped. What it had committed is safe.";
  return (request.kind === "intervention" && request.prompt.match(/^Not known: .*/m)?.[0]) || lead(request.prompt);
}

function Card({ row, repos }) {
  const [first] = row.pending;
  const deadline = Math.min(...row.pending.map((each) => Date.parse(each.expires_at) || Infinity));
  const now = useNow(deadline < Infinity ? 15_000 : 0);
  return html`<li class="card ${look(row.status).tone}">
    <div class="line">
      <${Status} word=${row.is_cancelling ? "cancelling" : row.status} />
      ${(first?.step ?? row.step) && html`<span class="dim clip">at <code>${first?.step ?? row.step}</code></span>`}
      ${deadline < Infinity
        ? html`<span class="expiry warn">${deadline <= now ? "expired" : "expires"} <${When} at=${new Date(deadline).toISOString()} /></span>`
        : html`<span class="dim last"><${When} at=${row.updated_at} /></span>`}
    </div>
    <a class="cover" href=${link(["deliveries", row.delivery])}>${row.title || row.delivery}</a>
    <p class="excerpt">${(row.error?.message ?? gist(first)).slice(0, 400)}</p>
    <div class="line dim">
      <code class="clip">${row.delivery}</code>
      ${row.repo && html`<${Fact} icon="folder" title=${row.repo}>${format.shortPath(row.repo, repos)}<//>`}
      <span class="go last">
        ${ACTIONS[row.status]}${row.pending.length > 1 && ` ${row.pending.length}`}<${Icon} name="right" />
      </span>
    </div>
  </li>`;
}

function Table({ rows, repos }) {
  return html`<table class="rows deliveries">
    <thead>
      <tr>
        <th class="state">Status</th><th>Delivery</th><th class="wide">Workflow</th><th class="wide">Step</th>
        <th class="wider repo">Repository</th><th class="wider spent">Spent</th><th class="end">Updated</th>
      </tr>
    </thead>
    <tbody>
      ${rows.map(
        (row) => html`<tr key=${row.delivery}>
          <td><${Status} word=${format.standing(row)} /></td>
          <td class="title">
            <a href=${link(["deliveries", row.delivery])}>${row.title || row.delivery}</a>
            ${row.title && html` <code class="dim">${row.delivery}</code>`}
            ${row.paused && html`<div class="dim">Paused by ${format.pause(row.paused)}</div>`}
          </td>
          <td class="wide" title=${row.workflow}>${row.workflow}</td>
          <td class="wide" title=${row.step}><code>${row.step}</code></td>
          <td class="wider title" title=${row.repo}>${row.repo && format.shortPath(row.repo, repos)}</td>
          <td class="wider dim">${format.usage(row.usage)}</td>
          <td class="end dim"><${When} at=${row.updated_at} /></td>
        </tr>`,
      )}
    </tbody>
  </table>`;
}
