// One workflow as SVG.

import { classes, html } from "../html.js";
import { STROKES } from "../icons.js";
import { look } from "../parts.js";
import { NODE, edgeKey } from "./layout.js";

const Glyph = ({ name, x, y }) =>
  html`<g transform="translate(${x} ${y})">
    <path class=${classes("glyph", name === "spinner" && "spin")} d=${STROKES[name]} />
  </g>`;

/** `standing(node)` gives a word that `look` knows, or nothing for a node that was not reached. */
export function Picture({ name, nodes, edges, placed, scale, standing, chosen, linkTo }) {
  const { width, height, boxes, lines } = placed;
  const byId = new Map(nodes.map((node) => [node.id, node]));

  function linked(node, children) {
    const word = standing(node);
    const visits = node.visits > 1 && `${node.visits} visits`;
    const label = [node.name, node.kind, word ?? "not reached", visits, node.detail].filter(Boolean).join(", ");
    return html`<a key=${node.id} href=${linkTo(node.id)} aria-label=${label}
      aria-current=${node.id === chosen ? "true" : undefined}
      class=${classes("node", word ? look(word).tone : "idle", node.isCurrent && "current", node.isLast && "final")}>
      <title>${node.name}: ${node.detail}</title>
      ${children(word === "running" ? "spinner" : node.kind)}
    </a>`;
  }

  function drawn(node, box) {
    if (node.kind === "terminal") {
      return html`<g class=${classes("node terminal", node.visits ? look(node.name).tone : "idle")}>
        <rect width=${box.width} height=${box.height} rx="14" />
        <${Glyph} name=${look(node.name).icon} x="9" y="6" /><text class="name" x="31" y="18.5">${box.name}</text>
      </g>`;
    }
    return html`${linked(
      node,
      (glyph) => html`<rect width=${box.width} height=${box.height} rx="9" />
        <${Glyph} name=${glyph} x="11" y="14" />
        <text class="name" x="35" y=${box.detail ? 19 : 26.5}>${box.name}</text>
        <text class="detail" x="35" y="34">${box.detail}</text>
        ${node.visits > 1 && html`<text class="visits" x=${box.width - 9} y="19">×${node.visits}</text>`}`,
    )}
    ${box.branches.map(
      (branch, index) => html`<g class="branch" transform="translate(8 ${NODE.height + index * NODE.branch})">
        ${linked(
          byId.get(branch.id),
          (glyph) => html`<rect width=${box.width - 16} height=${NODE.branch - 4} rx="6" />
            <${Glyph} name=${glyph} x="6" y="4" /><text class="name" x="27" y="16.5">${branch.name}</text>`,
        )}
      </g>`,
    )}`;
  }

  return html`<svg width=${width * scale} height=${height * scale} viewBox="0 0 ${width} ${height}" role="group"
    aria-label="Steps of ${name}">
    <g aria-hidden="true">
      ${edges.map((edge) => {
        const line = lines.get(edgeKey(edge));
        const [before, tip] = line.points.slice(-2);
        const angle = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
        return html`<g key=${edgeKey(edge)} class=${classes("edge", edge.kind, edge.taken && "taken")}>
          <title>${edge.label}</title>
          <path class="wire" d=${line.path} />
          <path class="tip" d="M0 0L-7 -3.5V3.5z" transform="translate(${tip.x} ${tip.y}) rotate(${angle})" />
          ${
            line.text &&
            html`<rect x=${line.x - line.width / 2} y=${line.y - 8} width=${line.width} height="16" rx="5" />
            <text x=${line.x} y=${line.y + 4}>${line.text}</text>`
          }
        </g>`;
      })}
    </g>
    ${[...boxes].map(
      ([id, box]) =>
        html`<g key=${id} transform="translate(${box.x - box.width / 2} ${box.y - box.height / 2})">
          ${drawn(byId.get(id), box)}
        </g>`,
    )}
  </svg>`;
}
