// Every Delivery in the home, with those that need a person first.

import { useLive } from "../api.js";
import * as format from "../format.js";
import { lead } from "../forms/asked.js";
import { html } from "../html.js";
import { Icon } from "../icons.js";
import { Command, Empty, Fact, Problem, Status, Tabs, Waiting, When, look } from "../parts.js";
import { link, path } from "../router.js";

export const GROUPS = {
  needs: { name: "Needs you", statuses: ["waiting", "intervention", "interrupted"], orAsking: true, glance: 12 },
  running: { name: "Running", statuses: ["running"], glance: 20 },
  // Apart, since a long queue is newer than what runs, and would push that off the page.
  ready: { name: "Ready", statuses: ["ready"], glance: 5 },
  ended: { name: "Ended", statuses: ["success", "failure", "incomplete", "cancelled"], glance: 25 },
  failed: { name: "Failed", statuses: ["failure", "incomplete"] },
};
const PAGE = 60;
const ACTIONS = { running: "Answer", waiting: "Answer", intervention: "Decide", interrupted: "Resume" };

const total = (counts, statuses) => statuses.reduce((sum, status) => sum + (counts?.[status] ?? 0), 0);
export const sizeOf = (group, data) => total(data?.counts, group.statuses) + (group.orAsking && data ? data.asking : 0);

export function Deliveries({ query }) {
  const { data, error } = useLive("deliveries?limit=1");
  if (!data) return html`<${Waiting} error=${error} />`;
  const { workflow, repo } = query;
  const show = Object.hasOwn(GROUPS, query.show) ? query.show : undefined;
  const all = total(data.counts, Object.keys(data.counts));
  // The counts are the whole home's, so they would mislead beside a filter.
  const counted = (number) => (workflow || repo ? undefined : number);
  const tab = (key, name, number) => ({
    name,
    count: counted(number),
    current: show === key,
    href: link([], { show: key, workflow, repo }),
  });
  const tabs = [
    tab(undefined, "All", all),
    ...Object.entries(GROUPS)
      .filter(([key]) => key !== "ready" || show === key || data.counts.ready)
      .map(([key, group]) => tab(key, group.name, sizeOf(group, data))),
  ];
  if (!all) {
    return html`<h1>Deliveries</h1>
      <${Empty} title="Nothing has run yet">
        <p>Start a Delivery in a repository, and it shows up here.</p>
        <${Command} text=${'jumar run fix --input task="..." --agent PROVIDER:MODEL'} />
      <//>`;
  }
  const choose = (change) => (location.hash = link([], { show, workflow, repo, ...change }));
  return html`<div class="heading">
      <h1>Deliveries</h1>
      <div class="filters">
        <${Choose} label="Workflow" all="All workflows" options=${data.workflows} value=${workflow}
          onPick=${(workflow) => choose({ workflow })} />
        <${Choose} label="Repository" all="All repositories" options=${data.repos} value=${repo}
          onPick=${(repo) => choose({ repo })} />
        <${Find} />
      </div>
    </div>
    <${Tabs} label="Which Deliveries" tabs=${tabs} />
    <${Problem} error=${error} />
    ${(show ? [show] : ["needs", "running", "ready", "ended"]).map(
      (key) =>
        html`<${Group} key=${`${key} ${show}`} name=${key}
          query=${{ show, workflow, repo, before: show && query.before }} />`,
    )}`;
}

function Choose({ label, all, options, value, onPick }) {
  if (options.length < 2 && !value) return null;
  const isUnique = (option) => options.filter((each) => format.baseName(each) === format.baseName(option)).length === 1;
  const named = (option) => (isUnique(option) ? format.baseName(option) : option);
  return html`<select aria-label=${label} value=${value ?? ""} onChange=${({ target }) => onPick(target.value)}>
    <option value="">${all}</option>
    ${options.map((option) => html`<option key=${option} value=${option}>${named(option)}</option>`)}
  </select>`;
}

function Find() {
  function go(event) {
    event.preventDefault();
    location.hash = link(["deliveries", event.target.elements.prefix.value.trim()]);
  }
  return html`<form class="find" role="search" onSubmit=${go}>
    <${Icon} name="search" />
    <input name="prefix" required placeholder="Go to an id" aria-label="Go to the Delivery whose id starts with"
      autocomplete="off" spellcheck=${false} />
  </form>`;
}

function Group({ name, query }) {
  const group = GROUPS[name];
  const { show, ...filter } = query;
  const chosen = { ...filter, status: group.statuses.join(), or_asking: group.orAsking };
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
          <${Icon} name="tick" />${name === "needs" ? "Nothing needs you." : "There are none."}
        </p>`
        : name === "needs"
          ? html`<ul class="cards">${data.rows.map((row) => html`<${Card} key=${row.delivery} row=${row} />`)}</ul>`
          : html`<${Table} rows=${data.rows} />`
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

function Card({ row }) {
  const [first] = row.pending;
  return html`<li class="card ${look(row.status).tone}">
    <div class="line">
      <${Status} word=${row.status} />
      ${(first?.step ?? row.step) && html`<span class="dim clip">at <code>${first?.step ?? row.step}</code></span>`}
      <span class="dim last"><${When} at=${row.updated_at} /></span>
    </div>
    <a class="cover clip" href=${link(["deliveries", row.delivery])}>${row.title || row.delivery}</a>
    <p class="excerpt">${(row.error?.message ?? gist(first)).slice(0, 400)}</p>
    <div class="line dim">
      <code class="clip">${row.delivery}</code>
      ${row.repo && html`<${Fact} icon="folder" title=${row.repo}>${format.baseName(row.repo)}<//>`}
      <span class="go last">
        ${ACTIONS[row.status]}${row.pending.length > 1 && ` ${row.pending.length}`}<${Icon} name="right" />
      </span>
    </div>
  </li>`;
}

function Table({ rows }) {
  return html`<table class="rows deliveries">
    <thead>
      <tr>
        <th class="state">Status</th><th>Delivery</th><th class="wide">Workflow</th><th class="wide">Step</th>
        <th class="wider">Repository</th><th class="wider spent">Spent</th><th class="end">Updated</th>
      </tr>
    </thead>
    <tbody>
      ${rows.map(
        (row) => html`<tr key=${row.delivery}>
          <td><${Status} word=${row.paused ? "paused" : row.status} /></td>
          <td>
            <a href=${link(["deliveries", row.delivery])}>${row.title || row.delivery}</a>
            ${row.title && html` <code class="dim">${row.delivery}</code>`}
            ${row.paused && html`<div class="dim">Paused by ${format.pause(row.paused)}</div>`}
          </td>
          <td class="wide">${row.workflow}</td>
          <td class="wide"><code>${row.step}</code></td>
          <td class="wider" title=${row.repo}>${format.baseName(row.repo)}</td>
          <td class="wider dim">${format.usage(row.usage)}</td>
          <td class="end dim"><${When} at=${row.updated_at} /></td>
        </tr>`,
      )}
    </tbody>
  </table>`;
}
