// The text of a request. It often holds `delivery.diff`, which is set as a diff, with every character left in place.

import * as format from "../format.js";
import { html, useMemo } from "../html.js";

const START = /diff --git .*\n(?:index|old mode|new file mode|deleted file mode|similarity index) /g;
const HEAD = /^((similarity )?index|(old|new|new file|deleted file) mode|rename (from|to)|Binary files|---|\+{3}) /;
const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const KINDS = { "+": "added", "-": "removed", " ": "same" };
/** Past so many runs of like lines the rest is one, which keeps the page light. */
const MAX_RUNS = 5000;

/** The runs of like lines in the diff that begins at `at`, and where it ends. A hunk says how long it is. */
function diffAt(text, at, room) {
  const runs = [];
  let [before, after] = [0, 0];
  while (at < text.length) {
    if (runs.length >= room) return [[...runs, { kind: "same", text: text.slice(at) }], text.length];
    const line = text.slice(at, text.indexOf("\n", at) + 1 || text.length);
    const hunk = line.match(HUNK);
    let kind = "hunk";
    if ((before > 0 || after > 0) && line[0] in KINDS) {
      kind = KINDS[line[0]];
      before -= kind !== "added";
      after -= kind !== "removed";
    } else if (hunk) [before, after] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
    else if (line.startsWith("diff --git ")) kind = "name";
    else if (HEAD.test(line) || line.startsWith("\\ ")) kind = "head";
    else break;
    if (runs.at(-1)?.kind === kind) runs.at(-1).text += line;
    else runs.push({ kind, text: line });
    at += line.length;
  }
  return [runs, at];
}

/** What comes before the first diff, for a line in a list. */
export function lead(text) {
  const start = text.search(START);
  return format.uncoloured((start > 0 && text.slice(0, start).trim()) || text);
}

export function Asked({ text }) {
  return useMemo(() => {
    const pieces = [];
    let [at, room] = [0, MAX_RUNS];
    const prose = (end) => html`<span class="prose">${format.uncoloured(text.slice(at, end))}</span>`;
    for (const { index } of text.matchAll(START)) {
      if (index < at) continue;
      const [runs, end] = diffAt(text, index, room);
      const lines = runs.map((run) => html`<span class=${run.kind}>${run.text}</span>`);
      pieces.push(prose(index), html`<pre class="quoted">${lines}</pre>`);
      [at, room] = [end, room - runs.length];
    }
    return [...pieces, prose(text.length)];
  }, [text]);
}
