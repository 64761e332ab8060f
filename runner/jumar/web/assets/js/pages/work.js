// One Work: its goal, its Executions and its ledger.

import { useLive } from "../api.js";
import { html, useState } from "../html.js";
import { Command, Empty, Fact, Problem, Status, Waiting, When } from "../parts.js";
import { link, path } from "../router.js";

const MAX_TITLE = 120;

const refName = (ref) => ref.metadata.title ?? ref.uri ?? ref.native_id;

const particulars = ({ note, projection, ref }) =>
  [note, projection?.outcome ?? projection?.phase, ref && refName(ref)].filter(Boolean).join(" · ");

export function Work({ id }) {
  // Deliveries are cheap to observe. Another provider may have to start a program, so it is asked only on request.
  const { data, error } = useLive(path(["works", id], { observe: "deliveries" }), { every: 2000 });
  const [looks, setLooks] = useState(0);
  if (!data) return html`<a class="crumb" href=${link(["works"])}>Works</a><${Waiting} error=${error} />`;
  const { work, executions, facts } = data;
  const title = work.objective.split("\n")[0].slice(0, MAX_TITLE);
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
            ${executions.map((each) => html`<${Execution} key=${each.id} execution=${each} />`)}
          </ol>`
          : html`<${Empty} title="Nothing advances it yet">
            <${Command} text="jumar run PACKAGE --work ${work.id}" />
          <//>`
      }
    </section>
    <section class="panel">
      <header><h2>Ledger</h2></header>
      <ol class="ledger">
        ${facts.map(
          (fact) => html`<li key=${fact.position}>
            <time class="dim" datetime=${fact.at}>${new Date(fact.at).toLocaleString()}</time>
            <span>
              ${fact.execution && html`<code>${fact.execution}</code> `}${fact.kind.replaceAll("_", " ")}${" "}
              <span class="dim">
                ${particulars(fact)}
              </span>
            </span>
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

function Execution({ execution }) {
  const {
    projection,
    provider,
    native_refs: [native],
  } = execution;
  const name = native ? refName(native) : execution.id;
  const page = native && provider === "delivery" && link(["deliveries", native.native_id]);
  return html`<li>
    <${Status} word=${projection.outcome ?? projection.phase} />
    <div>
      <p>
        ${page ? html`<a href=${page}>${name}</a>` : html`<strong>${name}</strong>`}
      </p>
      ${execution.detail && html`<p class="prose">${execution.detail}</p>`}
      <div class="facts">
        <code>${execution.id}</code>
        <span>${provider}</span>
        <${Fact} icon="clock">${execution.origin} <${When} at=${execution.created_at} /><//>
        ${execution.parent && html`<span>follows <code>${execution.parent}</code></span>`}
        ${projection.resumable_now && html`<span class="tag">can go on</span>`}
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
