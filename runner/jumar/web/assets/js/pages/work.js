// One Work: its goal, its Executions and its ledger.

import { useLive } from "../api.js";
import { shortened } from "../format.js";
import { html, useState } from "../html.js";
import { Command, Empty, Fact, Problem, Status, Waiting, When } from "../parts.js";
import { link, path } from "../router.js";

const MAX_TITLE = 120;

const refName = (ref) => ref.metadata.title ?? ref.uri ?? ref.native_id;

const ENDS = { succeeded: "ended in success", failed: "ended in failure", cancelled: "was cancelled" };

function stands({ phase, outcome, resumable_now: canGoOn, freshness }) {
  if (freshness === "unreachable") return "could not be reached";
  const words = outcome ? (ENDS[outcome] ?? "was abandoned") : phase === "active" ? "is under way" : "is in an unknown state";
  return canGoOn ? `${words}, and can go on` : words;
}

/** A line of the ledger as a sentence. `name` is that of its Execution. */
function sentence({ kind, note, projection, ref }, name) {
  switch (kind) {
    case "execution_created":
      return `${name} was ${note === "attached" ? "attached to" : "added to"} the Work`;
    case "execution_dispatched":
      return `${name} was asked to ${note}`;
    case "native_ref":
      return `${name} is known to its provider as ${ref.native_id}`;
    case "execution_started":
      return `${name} began`;
    case "ref_attached":
      return `${name} ${note === "output" ? "made" : "was given"} ${refName(ref)}`;
    case "projection_changed":
    case "execution_terminal":
      return `${name} ${stands(projection)}`;
    default:
      return `The Work was ${kind.replace("work_", "")}${note ? `: ${note}` : ""}`;
  }
}

const nameOf = ({ native_refs: [native], id }) => (native ? refName(native) : id);

/** A Delivery is listed under its id already. */
const isNews = ({ kind, ref }) => kind !== "native_ref" || ref.provider !== "delivery";

export function Work({ id }) {
  // Deliveries are cheap to observe. Another provider may have to start a program, so it is asked only on request.
  const { data, error } = useLive(path(["works", id], { observe: "deliveries" }), { every: 2000 });
  const [looks, setLooks] = useState(0);
  if (!data) return html`<a class="crumb" href=${link(["works"])}>Works</a><${Waiting} error=${error} />`;
  const { work, executions, facts, pruned } = data;
  const names = new Map(executions.map((each) => [each.id, nameOf(each)]));
  const title = shortened(work.objective.split("\n")[0], MAX_TITLE);
  return html`<header class="heading">
      <div class="titles">
        <h1>${title}</h1>
        <div class="facts">
          <span role="status"><${Status} word=${work.state} /></span>
          <code>${work.id}</code>
          <${Fact} icon="clock">created <${When} at=${work.created_at} /><//>
          ${work.reason && html`<span>${work.reason}</span>`}
        </div>
      </div>
      ${executions.some((each) => each.provider !== "delivery") &&
      html`<button onClick=${() => setLooks(looks + 1)}>Ask the providers</button>`}
    </header>
    <${Problem} error=${error} />
    ${looks > 0 && html`<${Look} key=${looks} id=${id} />`}
    ${title !== work.objective && html`<p class="outcome quiet prose">${work.objective}</p>`}
    <section class="panel">
      <header><h2>Executions</h2></header>
      ${
        executions.length
          ? html`<ol class="executions">
            ${executions.map((each) => html`<${Execution} key=${each.id} execution=${each} isPruned=${pruned.includes(each.id)} />`)}
          </ol>`
          : html`<${Empty} title="Nothing advances it yet">
            <${Command} text="jumar run PACKAGE --work ${work.id}" />
          <//>`
      }
    </section>
    <section class="panel">
      <header><h2>Ledger</h2></header>
      <ol class="ledger">
        ${facts.filter(isNews).map(
          (fact) => html`<li key=${fact.position}>
            <time class="dim" datetime=${fact.at}>${new Date(fact.at).toLocaleString()}</time>
            <span>${sentence(fact, names.get(fact.execution) ?? fact.execution)}</span>
          </li>`,
        )}
      </ol>
    </section>`;
}

function Look({ id }) {
  const { data, error } = useLive(path(["works", id], { observe: "all" }), { every: 0 });
  return error
    ? html`<${Problem} error=${error} />`
    : html`<p class="calm" role="status">${data ? "The providers were asked." : "Asking…"}</p>`;
}

function Execution({ execution, isPruned }) {
  const {
    projection,
    provider,
    native_refs: [native],
  } = execution;
  const name = nameOf(execution);
  const page = native && provider === "delivery" && !isPruned && link(["deliveries", native.native_id]);
  return html`<li>
    <${Status} word=${projection.outcome ?? projection.phase} />
    <div>
      <p>
        ${page ? html`<a href=${page}>${name}</a>` : html`<strong>${name}</strong>`}
        ${isPruned && html` <span class="tag">pruned</span>`}
      </p>
      ${execution.detail && html`<p class="prose">${execution.detail}</p>`}
      <div class="facts">
        <code>${execution.id}</code>
        <span>${provider}</span>
        <${Fact} icon="clock">${execution.origin} <${When} at=${execution.created_at} /><//>
        ${execution.parent && html`<span>follows <code>${execution.parent}</code></span>`}
        ${projection.resumable_now && projection.phase !== "active" && html`<span class="tag">can go on</span>`}
        ${
          projection.freshness !== "observed" &&
          html`<span class="tag warn">
            ${projection.freshness}${execution.observed_at && html`, last seen <${When} at=${execution.observed_at} />`}
          </span>`
        }
        ${execution.outputs.map((ref) => html`<${Fact} icon="file">made ${refName(ref)}<//>`)}
      </div>
    </div>
  </li>`;
}
