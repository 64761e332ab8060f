// One Delivery: what it asks, where it stands, and what each step did.

import { useLive } from "../api.js";
import { Actions } from "../delivery/actions.js";
import { Artifacts } from "../delivery/artifacts.js";
import { Candidates } from "../delivery/candidates.js";
import { Changes } from "../delivery/changes.js";
import { Details } from "../delivery/details.js";
import { Outcome } from "../delivery/outcome.js";
import { InWork, Related } from "../delivery/related.js";
import { Services } from "../delivery/services.js";
import { Steer } from "../delivery/steer.js";
import { Timeline } from "../delivery/timeline.js";
import * as format from "../format.js";
import { Requests } from "../forms/request.js";
import { Graph } from "../graph/graph.js";
import { html } from "../html.js";
import { Copy, Elapsed, Fact, Problem, Status, Tabs, Text, Waiting, When } from "../parts.js";
import { link, path } from "../router.js";
import { GROUPS } from "./deliveries.js";
import { Spending } from "./usage.js";

export function Delivery({ id, tab = "steps", query }) {
  const { data, error } = useLive(path(["deliveries", id]));
  const related = useLive(path(["deliveries", id, "related"]), { every: 2000 }).data;
  if (!data) return html`<a class="crumb" href="#/">Deliveries</a><${Waiting} error=${error} />`;
  const { row, report, fork } = data;
  const { delivery } = report;
  const isSettled = GROUPS.ended.statuses.includes(report.status);
  const names = [
    "steps",
    data.base && "changes",
    data.isolated.length && "candidates",
    data.has_artifacts && "artifacts",
    data.has_services && "services",
    "usage",
    "details",
  ].filter(Boolean);
  const shown = names.includes(tab) ? tab : "steps";
  const tabs = names.map((name) => ({
    name: format.capitalized(name),
    current: name === shown,
    href: link(["deliveries", id, name]),
  }));
  const version = `${report.status} ${data.timeline.filter((line) => line.ended_at).length}`;
  const start = row.title.replace(/…$/, "");
  const whole = Object.values(data.inputs).find(
    (text) => start && typeof text === "string" && text.trim().startsWith(start) && text.trim() !== row.title,
  );
  const spent = format.usage(report.usage);
  return html`<header class="heading">
      <div class="titles">
        <h1 tabindex="-1">${row.title || delivery}</h1>
        ${whole && html`<details class="fold whole">
          <summary>Read the whole of it</summary><${Text} text=${whole} label="the whole title" prose />
        </details>`}
        <div class="facts">
          <span role="status">
            <${Status} word=${data.duty === "cancelling" && !isSettled ? "cancelling" : format.standing({ ...row, status: report.status, paused: report.paused })} />
          </span>
          <span class="fact"><code>${delivery}</code><${Copy} text=${delivery} label="the id" /></span>
          <${Fact} icon="workflow" title="Workflow">${row.workflow}<//>
          ${row.repo && html`<${Fact} icon="folder" title=${row.repo}>${format.shortPath(row.repo, data.repos)}<//>`}
          <${Fact} icon="clock">
            started <${When} at=${row.admitted_at} />
            ${isSettled && html`, took <${Elapsed} from=${row.admitted_at} to=${row.updated_at} />`}
          <//>
          ${spent && html`<${Fact} icon="coins">${spent}<//>`}
          ${fork && html`<${Fact} icon="branch">
            forked from${" "}
            ${fork.is_pruned ? `${fork.source} (pruned)` : html`<a href=${link(["deliveries", fork.source])}>${fork.source}</a>`}
            ${" "}at ${fork.step}
          <//>`}
          <${InWork} work=${related?.work} />
        </div>
      </div>
      <div class="orders">
        <${Steer} data=${data} related=${related} isSettled=${isSettled} />
        ${!isSettled && html`<${Actions} report=${report} duty=${data.duty} />`}
      </div>
    </header>
    <${Problem} error=${error} />
    <${Problem} error=${data.trouble ?? (isSettled ? null : report.error)} title="It could not go on" />
    <${Outcome} data=${data} isSettled=${isSettled} />
    <${Requests} delivery=${delivery} pending=${report.pending} />
    <${Related} delivery=${delivery} related=${related} isSettled=${isSettled} />
    <${Tabs} label="About this Delivery" tabs=${tabs} />
    ${
      shown === "steps" &&
      html`<div class="steps">
      <${Graph} drawing=${data.drawing} timeline=${data.timeline} status=${report.status} chosen=${query.step}
        linkTo=${(node) => link(["deliveries", id, "steps"], { step: node === query.step ? null : node })} />
      <${Timeline} id=${id} data=${data} query=${query} isSettled=${isSettled} />
    </div>`
    }
    ${shown === "changes" && html`<${Changes} delivery=${delivery} version=${version} />`}
    ${shown === "artifacts" && html`<${Artifacts} delivery=${delivery} version=${version} />`}
    ${shown === "candidates" && html`<${Candidates} data=${data} />`}
    ${shown === "services" && html`<${Services} delivery=${delivery} status=${report.status} isSettled=${isSettled} />`}
    ${shown === "usage" && html`<${Spending} query=${{ id: delivery }} every=${isSettled ? 0 : 5000} version=${version} />`}
    ${shown === "details" && html`<${Details} data=${data} isSettled=${isSettled} />`}`;
}
