// Places one workflow's nodes and edges. A parallel step holds its branches, which keeps the picture narrow.

import { Graph, layout } from "../../vendor/dagre.js";

export const NODE = { height: 44, branch: 28, terminal: 28, minWidth: 132, maxWidth: 220 };
const TRUTH = /: (true|false)$/;
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

function measure(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

function shortened(text, font, room, end = "") {
  if (measure(text, font) <= room) return text;
  const letters = [...text.slice(0, text.length - end.length)];
  while (letters.length && measure(`${letters.join("")}…${end}`, font) > room) letters.pop();
  return `${letters.join("")}…${end}`;
}

const [NAME, DETAIL] = ["600 13px", "11px"];

function sized(node, branches) {
  if (node.kind === "terminal") return { width: measure(node.name, NAME) + 46, height: NODE.terminal, name: node.name };
  const wanted = Math.max(
    measure(node.name, NAME) + 66,
    Math.min(measure(node.detail, DETAIL), 120) + 46,
    ...branches.map((each) => measure(each.name, NAME) + 52),
  );
  const width = Math.min(Math.max(wanted, NODE.minWidth), NODE.maxWidth);
  return {
    width,
    height: NODE.height + (branches.length && branches.length * NODE.branch + 4),
    name: shortened(node.name, NAME, width - 66),
    detail: shortened(node.detail, DETAIL, width - 46),
    branches: branches.map((each) => ({ id: each.id, name: shortened(each.name, NAME, width - 52) })),
  };
}

/** A named value speaks for itself; true and false need their subject. */
const brief = (label) => (TRUTH.test(label) ? label : label.split(": ").at(-1));

export const edgeKey = (edge) => `${edge.source} ${edge.target} ${edge.kind}`;

/** `{width, height, boxes, lines}`, with the last two by node id and by `edgeKey`. */
export function place(nodes, edges) {
  const graph = new Graph({ multigraph: true }).setGraph({
    rankdir: "TB",
    nodesep: 24,
    edgesep: 14,
    ranksep: 26,
    marginx: 16,
    marginy: 16,
  });
  for (const node of nodes.filter((each) => !each.branch_of)) {
    graph.setNode(
      `n${node.id}`,
      sized(
        node,
        nodes.filter((each) => each.branch_of === node.id),
      ),
    );
  }
  for (const edge of edges) {
    const text = shortened(brief(edge.label), DETAIL, 140, edge.label.match(TRUTH)?.[0]);
    const size = text ? { width: measure(text, DETAIL) + 10, height: 16 } : { width: 0, height: 0 };
    const weight = edge.kind === "event" ? 1 : text ? 2 : 4;
    graph.setEdge(`n${edge.source}`, `n${edge.target}`, { ...size, text, weight, labelpos: "c" }, edgeKey(edge));
  }
  layout(graph);
  let { width, height } = graph.graph();
  const lines = new Map();
  for (const edge of graph.edges()) {
    const line = graph.edge(edge);
    if (edge.v === edge.w) {
      Object.assign(line, loop(graph.node(edge.v), line.width, edge.name.endsWith(" event")));
      width = Math.max(width, line.x + line.width / 2 + 8);
    }
    lines.set(edge.name, { ...line, path: smooth(line.points) });
  }
  return { width, height, lines, boxes: new Map(graph.nodes().map((id) => [id.slice(1), graph.node(id)])) };
}

/** dagre leaves room beside a step that leads to itself, but its own points there make no loop. */
function loop(box, labelWidth, isEvent) {
  const side = box.x + box.width / 2;
  const [reach, rise] = isEvent ? [26, 15] : [20, 9];
  const at = (x, y) => ({ x: side + x, y: box.y + y });
  return {
    points: [at(0, rise), at(reach, rise), at(reach, -rise), at(0, -rise)],
    ...at(28 + labelWidth / 2, isEvent ? 14 : -2),
  };
}

function smooth([first, ...rest]) {
  const last = rest.at(-1);
  const bends = rest.slice(0, -1).map((point, index) => {
    const next = rest[index + 1];
    const from = index ? "" : `L${(first.x + point.x) / 2} ${(first.y + point.y) / 2}`;
    return `${from}Q${point.x} ${point.y} ${(point.x + next.x) / 2} ${(point.y + next.y) / 2}`;
  });
  return `M${first.x} ${first.y}${bends.join("")}L${last.x} ${last.y}`;
}
