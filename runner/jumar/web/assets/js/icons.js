import { classes, html } from "./html.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";
const BELL = "M2.8 11.5c1-1 1.2-2.2 1.2-5a4 4 0 0 1 8 0c0 2.8.2 4 1.2 5zM6.6 13.8h2.8";

/** Strokes on a 16 by 16 grid. */
export const STROKES = {
  tick: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  cross: `${RING}M5.9 5.9l4.2 4.2m0-4.2l-4.2 4.2`,
  pause: `${RING}M6.5 5.9v4.2m3-4.2v4.2`,
  play: `${RING}M6.7 5.7v4.6L10.4 8z`,
  dash: `${RING}M5.5 8h5`,
  barred: `${RING}M3.7 12.3l8.6-8.6`,
  info: `${RING}M8 7.4V11M8 5v.01`,
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  warning: "M8 2.2l6.3 11.1H1.7zM8 6.6v3m0 1.9v.01",
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7.25a3.6 3.6 0 0 1 0 7.2H6.5",
  question: "M2.5 3h11v8H8l-3 2.6V11H2.5z",
  agent: "M8 1.8l1.6 4.6L14.2 8 9.6 9.6 8 14.2 6.4 9.6 1.8 8l4.6-1.6z",
  command: "M2.8 4l4 4-4 4M8.5 12.2h5",
  call: "M6 2.5C3.3 5.5 3.3 10.5 6 13.5M10 2.5c2.7 3 2.7 8 0 11",
  wait: "M8 2.2a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM2.8 13.8c.5-2.6 2.5-3.9 5.2-3.9s4.7 1.3 5.2 3.9",
  sleep: "M13.5 9.6A5.8 5.8 0 0 1 6.4 2.5a5.8 5.8 0 1 0 7.1 7.1z",
  parallel: "M8 2v4.5M3 14v-3a3 3 0 0 1 3-3h4a3 3 0 0 1 3 3v3M8 6.5V14",
  workflow: "M8 2l6 3.2-6 3.2-6-3.2zM2 8.2l6 3.2 6-3.2M2 11l6 3.2 6-3.2",
  merge: "M3 2v2.5a3 3 0 0 0 3 3h4a3 3 0 0 0 3-3V2M8 7.5V14m-2.5-2.5L8 14l2.5-2.5",
  end: "M3.5 14V2.5h9l-2 3 2 3h-9",
  branch:
    "M4.5 2v8.2m0 0a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6zm7-4.6a1.8 1.8 0 1 0 0-3.6 1.8 1.8 0 0 0 0 3.6zm0 0c0 3-4 2.6-7 3.6",
  folder: "M2 4h4.2l1.4 1.6H14V13H2z",
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  coins: `${RING}M9.9 6.2C9.3 5 6.1 5 6.1 6.7c0 1.8 3.9.7 3.9 2.6 0 1.7-3.3 1.7-4 .5M8 4.2v7.6`,
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.4 10.4l3.4 3.4",
  copy: "M6 6h7.5v7.5H6zM10 6V2.5H2.5V10H6",
  check: "M3 8.5l3.2 3.2L13 4.5",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6m4 0h3.5V6m0 4v3.5H10m-4 0H2.5V10",
  right: "M6 3.5L10.5 8 6 12.5",
  bell: BELL,
  silent: `${BELL}M2 2l12 12`,
  theme: `${RING}M8 1.75v12.5M8 5.5l3-2.7M8 9l5.3-4.5M8 12.5L14.2 7.3`,
};

export function Icon({ name }) {
  return html`<svg class=${classes("icon", name === "spinner" && "spin")} viewBox="0 0 16 16" aria-hidden="true">
    <path d=${STROKES[name] ?? STROKES.dash} />
  </svg>`;
}
