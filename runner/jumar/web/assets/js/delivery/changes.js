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

/** `choice` is what makes `jumar diff` show the same as `attempt`. */
export function Changes({ delivery, attempt, choice = "", version, isMoving }) {
  const { data, error } = useLive(path(["deliveries", delivery, "diff"], { key: attempt }), {
    every: isMoving ? 4000 : 0,
    version,
  });
  const [limit, setLimit] = useState(FILES_AT_ONCE);
  if (!data) return html`<${Waiting} error=${error} />`;
  const { files, total, note } = data;
  if (!files.length) return html`<p class="calm">${note ?? "No file was changed."}</p>`;
  let lines = 0;
  // A long file starts closed unless it is alone, and takes no room from the short ones after it.
  function fits({ patch }) {
    const size = patch.split("\n", LINES_AT_ONCE + 1).length + 5;
    if (files.length > 1 && (size > LINES_AT_ONCE || lines + size > 2 * LINES_AT_ONCE)) return false;
    return (lines += size);
  }
  return html`<div class="changes">
    <${Problem} error=${error} />
    <p class="tally">
      <strong>${format.plural(total.files, "file")} changed</strong>
      <${Counts} ...${total} />
      <span class="dim">${note}</span>
    </p>
    ${data.is_cut && html`<${Notice} tone="warn">This is too long to show whole. The command line has all of it.<//>
      <${Command} text="jumar diff ${delivery}${choice}" />`}
    ${files.slice(0, limit).map((file) => html`<${File} key=${file.path} file=${file} startsOpen=${Boolean(fits(file))} />`)}
    ${files.length > limit && html`<button onClick=${() => setLimit(limit + FILES_AT_ONCE)}>Show more files</button>`}
    ${files.length <= limit && total.files > files.length &&
    html`<p class="calm">${format.plural(total.files - files.length, "more file is", "more files are")} not listed here.</p>`}
  </div>`;
}

function File({ file, startsOpen }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return html`<details class="file" open=${isOpen} onToggle=${({ target }) => setOpen(target.open)}>
    <summary>
      <${Icon} name="right" />
      <code>${file.status === "renamed" && `${file.old_path} → `}${file.path}</code>
      ${file.status !== "modified" && html`<span class="tag">${file.status}</span>`}
      ${file.is_cut && html`<span class="tag">too long to show whole</span>`}
      <span class="last"><${Counts} ...${file} /></span>
    </summary>
    ${file.note && html`<p class="calm remark"><${Icon} name="info" />${file.note}</p>`}
    ${isOpen && html`<${Lines} patch=${file.patch} isCut=${file.is_cut} lack=${!file.note && "No lines to show."} />`}
  </details>`;
}

export function Lines({ patch, isCut, lack }) {
  const [limit, setLimit] = useState(LINES_AT_ONCE);
  return useMemo(() => {
    const rows = rowsOf(patch);
    const cut = isCut && html`<p class="calm">The rest is left out here. The command above shows it.</p>`;
    if (!rows.length) return cut || (lack && html`<p class="calm">${lack}</p>`);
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
      </button>`}
      ${rows.length <= limit && cut}`;
  }, [patch, isCut, lack, limit]);
}
