// The isolated branches or items of each step, side by side, with their results and their diffs.

import { useLive } from "../api.js";
import * as format from "../format.js";
import { html, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Copy, Empty, Fact, Notice, Reason, Status, Value } from "../parts.js";
import { link, path } from "../router.js";
import { Changes } from "./changes.js";

const AT_FIRST = 3;

const isWithin = (key, outer) => key === outer || key.startsWith(`${outer}/`);

export function Candidates({ data: { report, isolated, timeline } }) {
  if (!isolated.length) return html`<${Empty} title="No isolated branch has begun" />`;
  return [...Map.groupBy(isolated, (each) => each.parent)].map(
    ([parent, works]) =>
      html`<${Siblings} key=${parent} delivery=${report.delivery} works=${works} timeline=${timeline}
        line=${timeline.find((line) => line.key === parent)} />`,
  );
}

function Siblings({ delivery, works, timeline, line }) {
  const [chosen, choose] = useState({});
  const isShown = (work, index) => chosen[work.key] ?? (index < AT_FIRST || work.merged);
  const title = `${line?.name ?? works[0].step}${line?.number > 1 ? ` #${line.number}` : ""}`;
  return html`<section class="block" aria-label=${title}>
    <div class="heading">
      <h2>${title}</h2>
      ${works.length > 2 && html`<div class="choices" role="group" aria-label="Which to show">
        ${works.map(
          (work, index) => html`<label key=${work.key} class="choice">
            <input type="checkbox" checked=${isShown(work, index)}
              onChange=${({ target }) => choose({ ...chosen, [work.key]: target.checked })} />${work.name}
          </label>`,
        )}
      </div>`}
    </div>
    <div class="candidates">
      ${works.filter(isShown).map(
        (work) => html`<${Candidate} key=${work.key} delivery=${delivery} work=${work}
          lines=${timeline.filter((line) => isWithin(line.key, work.key))} />`,
      )}
    </div>
  </section>`;
}

function Candidate({ delivery, work, lines }) {
  const last = lines.findLast((line) => !["setup", "end"].includes(line.kind));
  const agent = lines.findLast((line) => line.kind === "agent" && line.outcome === "committed");
  const version = `${work.outcome} ${lines.filter((line) => line.ended_at).length}`;
  const sum = (name) =>
    lines.some((line) => line.usage?.[name] === null) ? null : lines.reduce((all, line) => all + (line.usage?.[name] ?? 0), 0);
  const spent = format.usage({ tokens: sum("tokens"), cost: sum("cost") });
  const place = work.worktree ?? work.ref;
  return html`<section class="panel ${work.merged ? "good merged" : ""}" aria-label=${work.name}>
    <header>
      <h3>${work.name}</h3>
      <${Status} word=${work.outcome} />
      ${work.merged && html`<span class="status good"><${Icon} name="merge" />merged</span>`}
      ${last && html`<a class="last" href=${link(["deliveries", delivery, "steps"], { attempt: last.key })}>Its log</a>`}
    </header>
    <div class="body">
      ${work.error
        ? html`<${Notice}><${Reason} text=${work.error.message} /><//>`
        : last?.ended_at && html`<${Result} delivery=${delivery} lines=${[...new Set([agent ?? last, last])]} />`}
      <div class="facts">
        ${spent && html`<${Fact} icon="coins">${spent}<//>`}
        ${place && html`<${Fact} icon=${work.worktree ? "folder" : "branch"}>
          <code>${place}</code> <${Copy} text=${place} label="where its files are" />
        <//>`}
      </div>
    </div>
    <div class="body">
      <${Changes} delivery=${delivery} attempt=${work.key} choice=" --step '${work.name}'" version=${version}
        isMoving=${work.outcome === "running"} />
    </div>
  </section>`;
}

/** What its last agent said, and how a step after that ended. A command's output is in the log. */
const Result = ({ delivery, lines }) =>
  html`<div class="result" tabindex="0">
    ${lines.map((line) => html`<${StepResult} key=${line.key} delivery=${delivery} line=${line} isNamed=${lines.length > 1} />`)}
  </div>`;

function StepResult({ delivery, line, isNamed }) {
  const { data } = useLive(path(["deliveries", delivery, "attempt"], { key: line.key }), { every: 0, version: line.outcome });
  if (!data?.visit.result) return null;
  const { result, step } = data.visit;
  const isBrief = isNamed && line.kind === "command";
  return html`<${Value} value=${isBrief ? { [step]: result.passed ? "passed" : `exited with ${result.exit_code}` } : result} />`;
}
