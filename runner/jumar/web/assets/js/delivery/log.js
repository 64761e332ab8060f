// An attempt's words, tool calls, programs and questions, in the order in which they came.

import * as format from "../format.js";
import { Asked } from "../forms/asked.js";
import { explained } from "../forms/ruling.js";
import { html, useLayoutEffect, useRef } from "../html.js";
import { Icon } from "../icons.js";
import { Text, Value } from "../parts.js";

const ICONS = { said: "agent", called: "command", note: "info", paused: "pause", told: "info" };
const NAMES = { said: "The agent said", called: "Tool call", note: "Note", paused: "Paused", told: "You told it" };

export function Log({ entries, programs, exchanges, isCut, isRunning, isIntended }) {
  const box = useRef();
  // A command gives its verdict last.
  const isAtEnd = useRef(isRunning || programs.length > 0);
  useLayoutEffect(() => {
    if (isAtEnd.current && getSelection().isCollapsed) box.current.scrollTop = box.current.scrollHeight;
  });
  const noteScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
    (isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8);

  const seen = new Map();
  const told = entries
    .filter((entry) => entry.kind in ICONS)
    .map((entry) => {
      // Old entries may be dropped, so a position would not name one for long.
      seen.set(entry.at, (seen.get(entry.at) ?? 0) + 1);
      const body = html`<span class="unseen">${NAMES[entry.kind]}: </span>
        <span class="prose">${format.uncoloured(entry.text)}</span>`;
      return {
        key: `${entry.at} ${seen.get(entry.at)}`,
        at: entry.at,
        kind: entry.kind,
        icon: ICONS[entry.kind],
        body,
      };
    });
  const ran = programs.map((program) => {
    const output = entries.find((entry) => entry.program === program.key)?.text;
    return {
      key: program.key,
      at: program.started_at,
      kind: "ran",
      icon: "command",
      body: html`<${Program} program=${program} output=${output} isRunning=${isRunning} isIntended=${isIntended} />`,
    };
  });
  const asked = exchanges.map((each) => ({
    key: each.request.request,
    at: each.asked_at,
    kind: "asked",
    icon: "question",
    body: html`<${Exchange} ...${each} />`,
  }));
  const items = [...told, ...ran, ...asked].sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  return html`<div class="log" ref=${box} onScroll=${noteScroll} tabindex="0" role="region" aria-label="Log">
    ${isCut && html`<p class="dim">The oldest activity is left out.</p>`}
    ${!items.length && html`<p class="dim">${isRunning ? "Nothing yet." : "No activity was reported."}</p>`}
    ${items.map(
      (item) => html`<div key=${item.key} class="entry ${item.kind}">
        <time datetime=${item.at}>${new Date(item.at).toTimeString().slice(0, 8)}</time>
        <${Icon} name=${item.icon} />
        <div>${item.body}</div>
      </div>`,
    )}
  </div>`;
}

/** A progress bar draws over its own line. Each state gets a line here, so that nothing is hidden. */
const unwound = (output) => output.replace(/\r+\n?/g, "\n");

function Program({ program, output, isRunning, isIntended }) {
  const { exit_code: code, timed_out: timedOut } = program;
  const exit = program.kind !== "call" ? `exit ${code}` : code ? "failed" : "returned";
  const end = timedOut ? "timed out" : code !== null ? exit : isRunning ? "running" : "end unknown";
  return html`${program.kind !== "command" && html`<span class="tag">${program.kind}</span> `}
    <code class="prose">${program.command}</code>${" "}
    <span class="tag ${code === 0 ? "good" : code === null || isIntended ? "quiet" : "bad"}">${end}</span>
    ${output && html`<${Text} text=${unwound(output)} label="the output" />`}`;
}

function Exchange({ request, answer }) {
  const given = !answer
    ? "No answer."
    : answer.expired
      ? "Its time ran out."
      : html`<${Value} value=${answer.value ?? null} />`;
  const asked = request.kind === "intervention" ? explained(request.prompt).story : request.prompt;
  return html`<${Asked} text=${asked.trim()} isPlain=${request.kind === "intervention"} /><div class="reply">${given}</div>`;
}
