// The diff of a whole Delivery, or of one attempt.

import { useLive } from "../api.js";
import * as format from "../format.js";
import { html, useMemo, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Command, Notice, Problem, Waiting } from "../parts.js";
import { path } from "../router.js";
import { rowsOf } from "./patch.js";

const FILES_AT_ONCE = 200;
const LINES_AT_ONCE = 1500;
const SIGNS = { added: "+", removed: "−" };

const Counts = ({ added, removed }) =>
  added === null
    ? html`<span class="dim">binary</span>`
    : html`<span class="counts">
      <span class="good">+${format.count(added)}</span> <span class="bad">−${format.count(removed)}</span>
    </span>`;

export function Changes({ delivery, attempt, version, isMoving }) {
  const { data, error } = useLive(path(["deliveries", delivery, "diff"], { key: attempt }), {
    every: isMoving ? 4000 : 0,
    version,
  });
  const [limit, setLimit] = useState(FILES_AT_ONCE);
  if (!data) return html`<${Waiting} error=${error} />`;
  const { files, note } = data;
  if (!files.length) return html`<p class="calm">${note ?? "No file was changed."}</p>`;
  const sum = (name) => files.reduce((total, file) => total + file[name], 0);
  let lines = 0;
  const fits = (file) => (lines += Math.min(file.added + file.removed + 10, LINES_AT_ONCE)) <= 2 * LINES_AT_ONCE;
  return html`<div class="changes">
    <${Problem} error=${error} />
    <p class="tally">
      <strong>${format.plural(files.length, "file")} changed</strong>
      <${Counts} added=${sum("added")} removed=${sum("removed")} />
      <span class="dim">${note}</span>
    </p>
    ${data.is_cut && html`<${Notice} tone="warn">This is too long to show whole. The command line has all of it.<//>
      <${Command} text="jumar diff ${delivery}" />`}
    ${files.slice(0, limit).map((file) => html`<${File} key=${file.path} file=${file} startsOpen=${fits(file)} />`)}
    ${files.length > limit && html`<button onClick=${() => setLimit(limit + FILES_AT_ONCE)}>Show more files</button>`}
  </div>`;
}

function File({ file, startsOpen }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return html`<details class="file" open=${isOpen} onToggle=${({ target }) => setOpen(target.open)}>
    <summary>
      <${Icon} name="right" />
      <code>${file.status === "renamed" && `${file.old_path} → `}${file.path}</code>
      ${file.status !== "modified" && html`<span class="tag">${file.status}</span>`}
      <span class="last"><${Counts} ...${file} /></span>
    </summary>
    ${isOpen && html`<${Lines} patch=${file.patch} />`}
  </details>`;
}

function Lines({ patch }) {
  const [limit, setLimit] = useState(LINES_AT_ONCE);
  return useMemo(() => {
    const rows = rowsOf(patch);
    const lack = patch ? "No lines to show." : "This lies beyond what is shown here.";
    if (!rows.length) return html`<p class="calm">${lack}</p>`;
    return html`<table class="patch">
        <tbody>
          ${rows.slice(0, limit).map(
            ({ kind, before, after, parts: [head, middle, tail] }) => html`<tr class=${kind}>
              <td class="number" data-text=${before} /><td class="number" data-text=${after} />
              <td class="sign" data-text=${SIGNS[kind]} />
              <td class="code">${head}${middle && html`<mark>${middle}</mark>`}${tail}</td>
            </tr>`,
          )}
        </tbody>
      </table>
      ${rows.length > limit && html`<button class="more" onClick=${() => setLimit(limit * 3)}>
        Show more (${format.plural(rows.length - limit, "line")} left)
      </button>`}`;
  }, [patch, limit]);
}
