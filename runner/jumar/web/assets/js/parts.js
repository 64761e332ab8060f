// Small pieces that every page uses.

import * as format from "./format.js";
import { classes, html, useEffect, useState } from "./html.js";
import { Icon } from "./icons.js";

const LOOKS = {
  good: { success: "tick", succeeded: "tick", completed: "tick", committed: "tick", finished: "tick", accepted: "tick", "failed as intended": "tick" },
  bad: { failure: "cross", failed: "cross", intervention: "warning", rejected: "undo" },
  busy: { running: "spinner", active: "play", open: "play" },
  warn: {
    waiting: "question",
    interrupted: "pause",
    cancelling: "barred",
    paused: "pause",
    conflicts: "merge",
    ready: "play",
    incomplete: "dash",
    exhausted: "dash",
    expired: "clock",
    "not published": "warning",
  },
  quiet: { asleep: "sleep", cancelled: "barred", abandoned: "barred" },
};

/** The tone and icon of any status, outcome or state. Colour never stands alone. */
export function look(word) {
  const tone = Object.keys(LOOKS).find((each) => Object.hasOwn(LOOKS[each], word));
  return tone ? { tone, icon: LOOKS[tone][word] } : { tone: "quiet", icon: "dash" };
}

export function Status({ word }) {
  const { tone, icon } = look(word);
  return html`<span class="status ${tone}"><${Icon} name=${icon} />${word}</span>`;
}

export function useNow(every) {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = every && setInterval(() => setNow(Date.now()), every);
    return () => clearInterval(timer);
  }, [every]);
  return Date.now();
}

export function When({ at }) {
  const now = useNow(15_000);
  return html`<time datetime=${at} title=${new Date(at).toLocaleString()}>${format.relative(at, now)}</time>`;
}

/** It ticks while there is no `to`. */
export function Elapsed({ from, to }) {
  const now = useNow(to ? 0 : 1000);
  const seconds = ((to ? Date.parse(to) : now) - Date.parse(from)) / 1000;
  return !to && seconds < 10 ? `${Math.max(Math.floor(seconds), 0)}s` : format.duration(seconds);
}

export function Notice({ tone = "bad", title, role, children }) {
  return html`<div class="notice ${tone}" role=${role}>
    <${Icon} name=${tone === "good" ? "tick" : "warning"} />
    <div>${title && html`<strong>${title}</strong>`}<p class="prose">${children}</p></div>
  </div>`;
}

export const Problem = ({ error, title }) =>
  error ? html`<${Notice} role="alert" title=${title}>${error.message}<//>` : null;

export const Waiting = ({ error }) =>
  error ? html`<${Problem} error=${error} />` : html`<p class="loading" role="status">Loading…</p>`;

export const Empty = ({ title, children }) => html`<div class="empty"><strong>${title}</strong>${children}</div>`;

export const Fact = ({ icon, title, children }) =>
  html`<span class="fact" title=${title}><${Icon} name=${icon} /><span>${children}</span></span>`;

export function Copy({ text, label }) {
  const [isDone, setDone] = useState(false);
  if (!navigator.clipboard) return null;
  async function copy() {
    await navigator.clipboard.writeText(text);
    setDone(true);
    setTimeout(() => setDone(false), 1500);
  }
  const name = isDone ? "Copied" : `Copy ${label}`;
  return html`<button type="button" class="tool" onClick=${copy} aria-label=${name} title=${name}>
    <${Icon} name=${isDone ? "check" : "copy"} />
  </button>`;
}

export const Command = ({ text }) =>
  html`<div class="command"><code>${text}</code><${Copy} text=${text} label="the command" /></div>`;

const PIECE = 50_000;

/** Of a long text it shows the start and the end, where a verdict often is, and more of both on request. */
export function Text({ text, label, prose }) {
  const [limit, setLimit] = useState(PIECE);
  const more = text.length - limit;
  return html`<div class="text">
    <pre class=${classes(prose && "prose")} tabindex="0" role="region" aria-label=${label}>
      ${format.uncoloured(more > 0 ? text.slice(0, limit / 2) : text)}
      ${more > 0 && html`<button type="button" class="more" onClick=${() => setLimit(limit * 4)}>
        ${format.count(more)} characters are left out here. Show more
      </button>`}
      ${more > 0 && format.uncoloured(text.slice(-limit / 2))}
    </pre>
    <${Copy} text=${text} label=${label} />
  </div>`;
}

const LAST_LINES = 10;

/** Why something failed. What a command printed last matters most, so the lines before it are folded. */
export function Reason({ text }) {
  const [isWhole, setWhole] = useState(false);
  const [first, ...rest] = format.uncoloured(text).split("\n");
  const more = rest.length - LAST_LINES;
  if (isWhole || more < 3) return html`<span class="prose">${format.uncoloured(text)}</span>`;
  return html`<span class="prose">${`${first}\n`}<button type="button" class="inline" onClick=${() => setWhole(true)}>
    ${format.count(more)} lines are left out here. Show them
  </button>${`\n${rest.slice(more).join("\n")}`}</span>`;
}

const MAX_ITEMS = 200;

/** A JSON value, with its texts as a person would write them. */
export function Value({ value }) {
  if (typeof value === "string" && value) {
    return value.length > 2000
      ? html`<${Text} text=${value} label="the text" prose />`
      : html`<span class="prose">${format.uncoloured(value)}</span>`;
  }
  const entries = value && typeof value === "object" ? Object.entries(value) : [];
  if (!entries.length) return html`<code class="literal">${JSON.stringify(value)}</code>`;
  if (entries.length > MAX_ITEMS) return html`<${Text} text=${JSON.stringify(value, null, 2)} label="the value" />`;
  if (Array.isArray(value))
    return html`<ol class="items">${value.map((item) => html`<li><${Value} value=${item} /></li>`)}</ol>`;
  return html`<dl class="fields">
    ${entries.map(([name, item]) => html`<div key=${name}><dt>${name}</dt><dd><${Value} value=${item} /></dd></div>`)}
  </dl>`;
}

/** Links that look like tabs. Each is `{href, name, current, count}`. */
export function Tabs({ label, tabs }) {
  return html`<nav class="tabs" aria-label=${label}>
    ${tabs.map(
      (tab) => html`<a key=${tab.name} href=${tab.href} aria-current=${tab.current ? "true" : undefined}>
        ${tab.name}${tab.count !== undefined && html`<span class="count">${format.count(tab.count)}</span>`}
      </a>`,
    )}
  </nav>`;
}
