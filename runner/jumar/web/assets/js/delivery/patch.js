// One file's unified diff, as rows to draw.

/** Each row is `{kind, before, after, parts}`; `parts` is its text, split around what differs from its counterpart. */
export function rowsOf(patch) {
  const rows = [];
  let before, after, isLink;
  for (const line of patch ? patch.replace(/\n$/, "").split("\n") : []) {
    const hunk = line.match(/^@@ -(\d+)(?:,\d+)? \+(\d+)/);
    const parts = [line.slice(1)];
    // A file that became a link comes as two patches. A link's target never ends in a newline.
    if (line.startsWith("diff --git ")) [before, isLink] = [undefined, false];
    isLink ||= before === undefined && /^(index|new file mode|deleted file mode) (\S+ )?120000$/.test(line);
    if (isLink && line[0] === "\\") continue;
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      rows.push({ kind: "hunk", parts: [line] });
    } else if (before === undefined) {
      if (/^((old|new) mode|new file mode (?!100644|120000))/.test(line)) rows.push({ kind: "hunk", parts: [line] });
    } else if (line[0] === "+") rows.push({ kind: "added", after: after++, parts });
    else if (line[0] === "-") rows.push({ kind: "removed", before: before++, parts });
    else if (line[0] === " " || !line) rows.push({ kind: "same", before: before++, after: after++, parts });
    else rows.push({ kind: "hunk", parts: [line] });
  }
  pairUp(rows);
  // A line's own carriage return is noise, unless it is what changed.
  for (const row of rows) row.parts.push(row.parts.pop().replace(/\r$/, ""));
  return rows;
}

function pairUp(rows) {
  for (let start = 0; start < rows.length; start++) {
    if (rows[start].kind !== "removed") continue;
    let middle = start;
    while (rows[middle]?.kind === "removed") middle++;
    let end = middle;
    while (rows[end]?.kind === "added") end++;
    if (middle - start === end - middle)
      for (let at = start; at < middle; at++) split(rows[at], rows[at + middle - start]);
    start = end - 1;
  }
}

function split(removed, added) {
  const [one, other] = [removed, added].map((row) => row.parts[0].match(/\w+|./gsu) ?? []);
  const shortest = Math.min(one.length, other.length);
  let [head, tail] = [0, 0];
  while (head < shortest && one[head] === other[head]) head++;
  while (head + tail < shortest && one.at(-1 - tail) === other.at(-1 - tail)) tail++;
  const parts = (words) =>
    [words.slice(0, head), words.slice(head, words.length - tail), words.slice(words.length - tail)].map((each) =>
      each.join(""),
    );
  const [start, , end] = parts(one);
  if ((start + end).trim()) [removed.parts, added.parts] = [parts(one), parts(other)];
}
