// What one attempt was told, did, proposed and changed.

import { useLive } from "../api.js";
import * as format from "../format.js";
import { html, useState } from "../html.js";
import { Notice, Reason, Text, Value, Waiting, look } from "../parts.js";
import { link, path } from "../router.js";
import { Changes } from "./changes.js";
import { Log } from "./log.js";
import { ForkCommand } from "./outcome.js";
import { ForkFrom } from "./steer.js";

/** `source` is what the Delivery was forked from, unless that was pruned. A fork can start only at a step's latest visit: `isLatest`. */
export function Attempt({ delivery, line, hasFiles, source, isLatest, needsHostCode }) {
  const isRunning = line.outcome === "running";
  const version = `${line.outcome} ${line.ended_at}`;
  const [whole, setWhole] = useState();
  const { data, error } = useLive(path(["deliveries", delivery, "attempt"], { key: line.key, whole }), {
    every: line.ended_at ? 0 : 1000,
    keep: true,
    version,
  });
  if (!data) return html`<div class="inside"><${Waiting} error=${error} /></div>`;
  const { visit, attempt, transcript, is_last: isLast } = data;
  const entries = transcript?.entries ?? [];
  const prompts = entries.filter((entry) => ["instructions", "prompt"].includes(entry.kind));
  const exchanges = [...(attempt?.exchanges ?? []), ...(isLast ? visit.exchanges : [])];
  const failure = attempt?.rejection ?? (isLast ? visit.error : null);
  const result = (isLast ? visit.result : null) ?? attempt?.result ?? null;
  const programs = attempt?.programs ?? [];
  const hasLog = isRunning || entries.length > 0 || programs.length > 0 || exchanges.length > 0;
  const views = {
    Log:
      hasLog &&
      html`<${Log} entries=${entries} programs=${programs} exchanges=${exchanges} isCut=${transcript?.is_cut}
        isRunning=${isRunning} isIntended=${line.is_intended} />
      ${data.has_more && html`<p class="dim footnote more-output">
        Only the end of a long output is shown.
        <button class="small" onClick=${() => setWhole(true)}>Load the whole output</button>
      </p>`}`,
    Prompt: prompts.length > 0 && prompts.map((entry) => html`<${Prompt} entry=${entry} />`),
    Result:
      result !== null &&
      html`${failure && html`<p class="dim">Proposed, and not accepted.</p>`}
      ${data.is_result_cut && html`<p class="dim">A result holds only the end of the output. The log has the rest.</p>`}
      <${Value} value=${result} />`,
    Changes:
      hasFiles &&
      (line.changed_files || (!line.ended_at && ["agent", "command", "call"].includes(line.kind))) &&
      html`<${Changes} delivery=${delivery} attempt=${line.key} version=${version} isMoving=${isRunning}
        choice=${attempt ? ` --step ${visit.step} --attempt ${attempt.number}` : ` --step '${visit.name}'`} />`,
  };
  const agent = attempt?.agent;
  const facts = [
    agent && format.agent(agent.provider, agent.reported_model ?? agent.model),
    format.usage(attempt?.usage),
    attempt?.paused > 0 && `paused for ${format.duration(attempt.paused)}`,
    !line.inherited && new Date(line.started_at).toLocaleString(),
    isLast && visit.commit && `commit ${visit.commit.slice(0, 8)}`,
    isLast && visit.target && `next: ${visit.target}`,
  ];
  return html`<div class="inside">
    ${failure && html`<${Notice} tone=${look(line.outcome).tone}
      title=${attempt?.kept ? "Rejected and rolled back" : undefined}>
      <${Reason} text=${failure.message} />
    <//>`}
    <${Views} views=${views}
      first=${isRunning || visit.kind !== "agent" ? "Log" : line.changed_files ? "Changes" : "Result"} />
    <p class="dim footnote">${facts.filter(Boolean).join(" · ")}</p>
    ${line.inherited && !source && html`<p class="dim footnote">
      It ran before the fork. Its prompts, log and cost were pruned with the source.
    </p>`}
    ${line.inherited && source && html`<p class="dim footnote">
      It ran before the fork. For its prompts, log and cost, see${" "}
      <a href=${link(["deliveries", source, "steps"], { step: line.node })}>${source}</a>.
    </p>`}
    ${attempt?.kept && html`<p class="dim footnote">Its files are kept at <code>${attempt.kept}</code></p>`}
    ${
      failure &&
      isLatest &&
      !visit.depth &&
      visit.target &&
      visit.kind !== "setup" &&
      html`<p class="dim footnote">To try this step again in a new Delivery, keeping all that came before it:</p>
      <div class="onward">
        ${!needsHostCode && html`<${ForkFrom} step=${visit.step} />`}
        <${ForkCommand} delivery=${delivery} step=${visit.step} needsHostCode=${needsHostCode} />
      </div>`
    }
  </div>`;
}

function Views({ views, first }) {
  const names = Object.keys(views).filter((name) => views[name]);
  const [chosen, choose] = useState(first);
  const shown = names.includes(chosen) ? chosen : names[0];
  const button = (name) =>
    html`<button key=${name} aria-pressed=${name === shown} onClick=${() => choose(name)}>${name}</button>`;
  if (!shown) return null;
  return html`<div class="segments" role="group" aria-label="What to show of this attempt">
      ${names.map(button)}
    </div>
    <div key=${shown} class="view">${views[shown]}</div>`;
}

function Prompt({ entry }) {
  if (entry.kind === "prompt") return html`<${Text} text=${entry.text} label="the message" />`;
  return html`<details class="fold">
    <summary>Standing instructions</summary>
    <${Text} text=${entry.text} label="the instructions" />
  </details>`;
}
