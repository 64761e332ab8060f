// The text of a request, as Markdown. It often holds `delivery.diff`, which is set as a diff, with every character.

import * as format from "../format.js";
import { html, useMemo, useState } from "../html.js";
import { AsWritten, hasMarkup, rendered } from "../markdown.js";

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
    // Without this, a line whose ending changed would look just like the one that it replaces.
    const shown = kind === "added" || kind === "removed" ? line.replace(/\r\n$/, "␍\n") : line;
    if (runs.at(-1)?.kind === kind) runs.at(-1).text += shown;
    else runs.push({ kind, text: shown });
    at += line.length;
  }
  return [runs, at];
}

/** What comes before the first diff, for a line in a list. */
export function lead(text) {
  const start = text.search(START);
  const plain = format.uncoloured((start > 0 && text.slice(0, start).trim()) || text);
  return plain.replace(/^#{1,6} (.*)/gm, "$1:").replace(/\*\*(\w[^*\n]*)\*\*|`([^`\n]+)`/g, "$1$2");
}

/** A fence around a diff would be cut in two by it. */
function unfenced(piece, followsDiff, leadsToDiff) {
  const rest = followsDiff ? piece.replace(/^\s*`{3,}(\n|$)/, "") : piece;
  return leadsToDiff ? rest.replace(/^`{3,}(diff|patch)?\n(?![^])/m, "") : rest;
}

/** `isPlain` is for a text that Jumar laid out itself. */
export function Asked({ text, isPlain }) {
  const [isAsWritten, setAsWritten] = useState(false);
  return useMemo(() => {
    let hasMarkdown = false;
    const pieces = [];
    let [at, room] = [0, MAX_RUNS];
    function prose(end) {
      const piece = format.uncoloured(text.slice(at, end));
      const body = !isPlain && hasMarkup(piece) && rendered(unfenced(piece, at > 0, end < text.length));
      hasMarkdown ||= Boolean(body);
      return body && !isAsWritten ? body : html`<span class="prose">${piece}</span>`;
    }
    for (const { index } of text.matchAll(START)) {
      if (index < at) continue;
      const [runs, end] = diffAt(text, index, room);
      const lines = runs.map((run) => html`<span class=${run.kind}>${run.text}</span>`);
      pieces.push(prose(index), html`<pre class="quoted">${lines}</pre>`);
      [at, room] = [end, room - runs.length];
    }
    pieces.push(prose(text.length));
    return [hasMarkdown && html`<${AsWritten} isOn=${isAsWritten} onFlip=${setAsWritten} />`, ...pieces];
  }, [text, isAsWritten]);
}
