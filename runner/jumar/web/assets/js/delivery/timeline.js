// Every attempt in order. Any of them opens in place.

import * as format from "../format.js";
import { html, useEffect, useRef, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Elapsed, look } from "../parts.js";
import { link, replace } from "../router.js";
import { Attempt } from "./attempt.js";
import { useKeptInView } from "./follow.js";

const AT_ONCE = 200;
const MAX_FOLLOWED = 3;

const doesWork = (line) => !["parallel", "workflow", "wait", "sleep", "end"].includes(line.kind);
const isIdle = (line) => ["wait", "sleep"].includes(line.kind);
const isAtWork = (line) => line.outcome === "running" && doesWork(line);

export function Timeline({ id, data, query, isSettled }) {
  const { timeline, report } = data;
  const [isFollowing, setFollowing] = useState(!query.attempt && !isSettled);
  const [pinned, setPinned] = useState(query.attempt ? [query.attempt] : []);
  const [earlier, setEarlier] = useState(0);
  const list = useRef();
  const followed = useRef([]);
  // Between two steps nothing is at work, and the latest is open, even if it began and ended between two looks.
  if (timeline.some(isAtWork))
    followed.current = timeline
      .filter(isAtWork)
      .slice(0, MAX_FOLLOWED)
      .map((line) => line.key);
  else if (followed.current.length) {
    const latest = timeline.findLast(doesWork)?.key;
    if (latest && !followed.current.includes(latest)) followed.current = [latest];
  }
  const open = isFollowing ? followed.current : pinned;
  useKeptInView(list, isFollowing && !isSettled, report.pending.length > 0);

  function pin(keys) {
    setFollowing(false);
    setPinned(keys);
  }
  const ownLink = useRef();
  useEffect(() => {
    if (!query.attempt || query.attempt === ownLink.current) return;
    pin([...new Set([...open, query.attempt])]);
    requestAnimationFrame(() => list.current?.querySelector("[data-linked]")?.scrollIntoView({ block: "center" }));
  }, [query.attempt]);
  function toggle(key) {
    const opens = !open.includes(key);
    pin(opens ? [...open, key] : open.filter((each) => each !== key));
    ownLink.current = opens ? key : undefined;
    replace(link(["deliveries", id, "steps"], { step: query.step, attempt: ownLink.current }));
  }
  // Whoever touches what is open is reading it, so it must not close under them.
  const hold = () => isFollowing && pin(open);

  const lines = numbered(timeline).filter((line) => !query.step || line.node === query.step);
  const [start] = useState(Math.max(timeline.length - AT_ONCE, 0));
  const linked = lines.findIndex((line) => line.key === query.attempt);
  const hidden = query.step ? 0 : Math.max(Math.min(start - earlier, linked < 0 ? Infinity : linked), 0);
  const longest = lines.reduce((most, line) => Math.max(most, isIdle(line) ? 0 : seconds(line)), 1);
  return html`<section class="panel timeline" aria-label="Timeline">
    <header>
      <h2>Timeline</h2>
      ${
        query.step
          ? html`<span class="dim">of <code>${query.step.split("/").at(-1)}</code></span>
            <a href=${link(["deliveries", id, "steps"])}>Show all</a>`
          : html`<span class="dim">${format.plural(lines.length, "attempt")}</span>`
      }
      ${
        !isSettled &&
        html`<label class="follow last" title="Open whichever attempt is at work">
        <input type="checkbox" checked=${isFollowing}
          onChange=${() => (isFollowing ? pin(open) : setFollowing(true))} />Follow
      </label>`
      }
    </header>
    ${hidden > 0 && html`<button class="more" onClick=${() => setEarlier(start - hidden + AT_ONCE)}>
      Show earlier (${format.count(hidden)})
    </button>`}
    ${!lines.length && html`<p class="calm">Nothing has run here.</p>`}
    <ol ref=${list}>
      ${lines.slice(hidden).map(
        (line) => html`<li key=${line.key} data-linked=${line.key === query.attempt || undefined}
          data-followed=${line.key === open[0] || undefined}>
          <${Line} line=${line} longest=${longest} isOpen=${open.includes(line.key)}
            onToggle=${() => toggle(line.key)} />
          ${
            open.includes(line.key) &&
            html`<div onPointerDown=${hold} onWheel=${hold} onFocusIn=${hold}>
            <${Attempt} delivery=${report.delivery} line=${line} hasFiles=${Boolean(data.base)}
              source=${!data.fork?.is_pruned && data.fork?.source} needsHostCode=${data.needs_host_code}
              isLatest=${line.key === timeline.findLast((each) => each.node === line.node).key} />
          </div>`
          }
        </li>`,
      )}
    </ol>
  </section>`;
}

/** The server counts a step's attempts across all branches and items, which would make a first try read as "#3". */
function numbered(lines) {
  const seen = new Map();
  const next = (name) => seen.set(name, (seen.get(name) ?? 0) + 1).get(name);
  return lines.map((line) => ({ ...line, nth: line.number && next(line.name) }));
}

const seconds = (line) => (line.ended_at ? (Date.parse(line.ended_at) - Date.parse(line.started_at)) / 1000 : 0);

function Line({ line, longest, isOpen, onToggle }) {
  const hasNotPassed = line.outcome === "committed" && line.passed === false;
  const { tone, icon } = look(hasNotPassed && !line.is_intended ? "failed" : (line.state ?? line.outcome));
  const own = line.is_intended ? "failed as intended" : hasNotPassed ? "not passed" : (line.state ?? line.outcome);
  const word = line.undone ? "undone" : line.inherited ? "inherited" : own;
  const tag = line.undone || line.inherited ? "tag quiet" : "tag";
  const isTimed = !line.inherited && (line.ended_at || ["running", "waiting"].includes(line.outcome));
  return html`<button class="attempt ${tone}" aria-expanded=${isOpen} onClick=${onToggle}
    style=${{ "--depth": Math.min(line.depth, 4) }}>
    <${Icon} name=${icon} />
    <span class="what">
      <span class="name">${line.name.split(/(?<=\/)/).map((part) => html`${part}<wbr />`)}</span>
      ${line.nth > 1 && html` <span class="dim">#${line.nth}</span>`}
      ${" "}<span class=${word === "committed" ? "unseen" : tag}>${word}</span>
      ${" "}<span class="note">${line.wakes_at ? `until ${new Date(line.wakes_at).toLocaleString()}` : format.uncoloured(line.note)}</span>
    </span>
    <span class="spent">${format.usage(line.usage)}</span>
    <span class="touched">
      ${line.changed_files &&
      html`<span title="Changed files"><${Icon} name="file" /><span class="unseen">changed files</span></span>`}
    </span>
    <span class="took" style=${{ "--share": isIdle(line) ? 0 : seconds(line) / longest }}>
      ${isTimed && html`<${Elapsed} from=${line.started_at} to=${line.ended_at} />`}
    </span>
  </button>`;
}
