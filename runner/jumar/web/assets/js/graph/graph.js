// The workflow and its sub-workflows, with the path taken and where the Delivery stands.

import { classes, html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../html.js";
import { Icon } from "../icons.js";
import { edgeKey, place } from "./layout.js";
import { Picture } from "./picture.js";

const SMALLEST_READABLE = 0.7;
const OPEN = ["running", "waiting", "interrupted"];

export function Graph({ drawing, timeline, status, chosen, linkTo }) {
  const box = useRef();
  const isTouched = useRef(false);
  const [room, setRoom] = useState(0);
  const [zoom, setZoom] = useState(1);
  const [isWide, setWide] = useState(false);

  const latest = new Map(timeline.map((line) => [line.node, line]));
  const open = new Map(timeline.filter((line) => OPEN.includes(line.outcome)).map((line) => [line.node, line.state ?? line.outcome]));
  const last = timeline.findLast((line) => !line.depth && line.kind !== "setup")?.node;
  function standing(node) {
    const line = latest.get(node.id);
    if (open.has(node.id) || node.state === "current")
      return status === "intervention" ? status : (open.get(node.id) ?? status);
    if (line?.outcome === "cancelled") return line.outcome;
    if (line?.is_intended) return "failed as intended";
    if (node.state === "failed" || line?.passed === false || line?.outcome === "failure") return "failed";
    if (line?.state) return line.state;
    return node.state === "done" ? "committed" : line?.outcome;
  }

  const groups = drawing.groups.map((group, index) => {
    const own = drawing.nodes.filter((node) => node.group === index);
    const ids = new Set(own.map((node) => node.id));
    return {
      name: group.name,
      nodes: own.map((node) => ({
        ...node,
        isCurrent: node.state === "current" || open.has(node.id),
        isLast: node.id === last,
      })),
      edges: drawing.edges.filter((edge) => ids.has(edge.source) && ["next", "event"].includes(edge.kind)),
    };
  });
  const structure = drawing.edges.map((edge) => edgeKey(edge) + edge.label).join();
  const placed = useMemo(() => groups.map(({ nodes, edges }) => place(nodes, edges)), [structure]);
  const scale = ({ width }) => zoom * Math.max(Math.min(room / width, 1), isWide ? 0 : SMALLEST_READABLE);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setRoom(entry.contentRect.width));
    observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  // It keeps the current step in view, or else the last, until a person takes over.
  useEffect(() => {
    const all = (selector) => [...box.current.querySelectorAll(selector)];
    const target = all(".current").at(-1) ?? all(".final")[0] ?? all(".node")[0];
    if (isTouched.current) return;
    const [inner, outer] = [target.getBoundingClientRect(), box.current.getBoundingClientRect()];
    const isSeen = inner.top >= outer.top && inner.bottom <= Math.min(outer.bottom, innerHeight);
    const seenHeight = Math.max(Math.min(outer.height, innerHeight - outer.top), 240);
    box.current.scrollBy(
      inner.left + inner.width / 2 - outer.left - outer.width / 2,
      isSeen ? 0 : inner.top + inner.height / 2 - outer.top - seenHeight / 2,
    );
  }, [[...open.keys()].join(), last, room, zoom, isWide]);
  const touch = () => (isTouched.current = true);
  const drag = (event) =>
    event.buttons === 1 && event.pointerType === "mouse" && box.current.scrollBy(-event.movementX, -event.movementY);

  const tool = (icon, label, act, isPressed) =>
    html`<button class="tool" aria-label=${label} title=${label} aria-pressed=${isPressed} onClick=${act}>
      <${Icon} name=${icon} />
    </button>`;
  return html`<section class=${classes("panel graph", isWide && "spread")} aria-label="Graph">
    <header>
      <h2>Graph</h2>
      <span class="last tools">
        ${tool("minus", "Zoom out", () => setZoom(Math.max(zoom / 1.25, 0.15)))}
        ${tool("plus", "Zoom in", () => setZoom(Math.min(zoom * 1.25, 2)))}
        ${tool("fit", "Show the whole graph", () => (setWide(!isWide), setZoom(1)), isWide)}
      </span>
    </header>
    <div class="canvas" ref=${box} onWheel=${touch} onPointerDown=${touch} onFocusIn=${touch} onPointerMove=${drag}>
      ${groups.map(
        (group, index) => html`<figure key=${index}>
          ${index > 0 && html`<figcaption><${Icon} name="workflow" />${group.name}</figcaption>`}
          <${Picture} ...${group} placed=${placed[index]} scale=${scale(placed[index])} standing=${standing}
            chosen=${chosen} linkTo=${linkTo} />
        </figure>`,
      )}
    </div>
  </section>`;
}
