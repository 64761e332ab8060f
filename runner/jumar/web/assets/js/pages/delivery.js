// One Delivery: what it asks, where it stands, and what each step did.

import { useLive } from "../api.js";
import { Actions } from "../delivery/actions.js";
import { Artifacts } from "../delivery/artifacts.js";
import { Changes } from "../delivery/changes.js";
import { Details } from "../delivery/details.js";
import { Outcome } from "../delivery/outcome.js";
import { Timeline } from "../delivery/timeline.js";
import * as format from "../format.js";
import { Requests } from "../forms/request.js";
import { Graph } from "../graph/graph.js";
import { html } from "../html.js";
import { Copy, Elapsed, Fact, Problem, Status, Tabs, Waiting, When } from "../parts.js";
import { link, path } from "../router.js";
import { GROUPS } from "./deliveries.js";

export function Delivery({ id, tab = "steps", query }) {
  const { data, error } = useLive(path(["deliveries", id]));
  if (!data) return html`<a class="crumb" href="#/">Deliveries</a><${Waiting} error=${error} />`;
  const { row, report, fork } = data;
  const { delivery } = report;
  const isSettled = GROUPS.ended.statuses.includes(report.status);
  const names = ["steps", data.base && "changes", data.has_artifacts && "artifacts", "details"].filter(Boolean);
  const shown = names.includes(tab) ? tab : "steps";
  const tabs = names.map((name) => ({
    name: format.capitalized(name),
    current: name === shown,
    href: link(["deliveries", id, name]),
  }));
  const version = `${report.status} ${data.timeline.filter((line) => line.ended_at).length}`;
  const spent = format.usage(report.usage);
  return html`<header class="heading">
      <div class="titles">
        <h1 tabindex="-1">${row.title || delivery}</h1>
        <div class="facts">
          <span role="status">
            <${Status} word=${data.duty === "cancelling" && !isSettled ? "cancelling" : report.paused ? "paused" : report.status} />
          </span>
          <span class="fact"><code>${delivery}</code><${Copy} text=${delivery} label="the id" /></span>
          <${Fact} icon="workflow" title="Workflow">${row.workflow}<//>
          ${row.repo && html`<${Fact} icon="folder" title=${row.repo}>${format.baseName(row.repo)}<//>`}
          <${Fact} icon="clock">
            started <${When} at=${row.admitted_at} />
            ${isSettled && html`, took <${Elapsed} from=${row.admitted_at} to=${row.updated_at} />`}
          <//>
          ${spent && html`<${Fact} icon="coins">${spent}<//>`}
          ${fork && html`<${Fact} icon="branch">
            forked from <a href=${link(["deliveries", fork.source])}>${fork.source}</a> at ${fork.step}
          <//>`}
        </div>
      </div>
      ${!isSettled && html`<${Actions} report=${report} duty=${data.duty} />`}
    </header>
    <${Problem} error=${error} />
    <${Problem} error=${data.trouble ?? (isSettled ? null : report.error)} title="It could not go on" />
    <${Outcome} data=${data} isSettled=${isSettled} />
    <${Requests} delivery=${delivery} pending=${report.pending} />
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
    ${shown === "details" && html`<${Details} data=${data} isSettled=${isSettled} />`}`;
}
