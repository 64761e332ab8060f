// What a Delivery asks of a person, and the form that answers it.

import { post, useConnection } from "../api.js";
import { html, useEffect, useId, useMemo, useRef, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Notice, Problem, Value, When, useNow } from "../parts.js";
import { path } from "../router.js";
import { Asked } from "./asked.js";
import { Briefing, Options } from "./briefing.js";
import { draftOf, holds, parse, shapeOf, valueOf } from "./drafts.js";
import { Field, Fields } from "./fields.js";
import { Ruling, explained, narrowed } from "./ruling.js";
import { useDrafts } from "./stored.js";

const UNSURE = ["unreachable", "storage_error", "internal_error"];
const TITLES = { wait: "Waiting for you", question: "The agent asks", intervention: "Needs your ruling" };
/** A refusal names the request and spells out its whole type, and the form shows both already. */
const MISFIT = /^That does not answer the \w+ \S+: (.*?\.) Expected: /s;

export function Requests({ delivery, pending }) {
  const [drafts, put] = useDrafts(delivery);
  const [sent, setSent] = useState([]);
  const isOpen = (id) => pending.some((each) => each.request === id);
  const overtaken = Object.entries(drafts).filter(([id, entry]) => entry && !isOpen(id));
  const requests = [...pending, ...overtaken.map(([, entry]) => JSON.parse(entry.request))];
  // A form keeps its place when its request closes, and a new one comes last.
  const order = useRef(new Map()).current;
  for (const { request } of requests) order.set(request, order.get(request) ?? order.size);
  requests.sort((one, other) => order.get(one.request) - order.get(other.request));
  function done(request) {
    put(request, undefined);
    setSent((old) => [...old, request.request]);
    document.querySelector("h1").focus({ preventScroll: true });
  }
  return requests
    .filter((each) => !sent.includes(each.request))
    .map(
      (each) => html`<${Request} key=${each.request} delivery=${delivery} request=${each} isOpen=${isOpen(each.request)}
        entry=${drafts[each.request] ?? {}} onEntry=${(entry) => put(each, entry)} onDone=${() => done(each)} />`,
    );
}

/** Which of the answers that got no reply is the one that stands: its text, null for none, or undefined until known. */
function useArrived(route, request, unsure) {
  const [arrived, setArrived] = useState();
  const connection = useConnection();
  async function ask() {
    for (const text of unsure) {
      try {
        await post(route, `{"request": ${JSON.stringify(request)}, "value": ${text}, "was_sent": true}`);
        return setArrived(text);
      } catch (error) {
        if (UNSURE.includes(error.code)) return;
      }
    }
    setArrived(null);
  }
  useEffect(() => {
    if (unsure && arrived === undefined && connection === "live") ask();
  }, [unsure?.length, connection]);
  return arrived;
}

/**
 * `entry` is `{draft, json, unsure}`. `json` is a text while the answer is being written as JSON, and `unsure` has each
 * answer that was sent and got no reply, as JSON.
 */
function Request({ delivery, request, isOpen, entry, onEntry: store, onDone }) {
  const { kind, step, prompt, expires_at: expiresAt } = request;
  const [error, setError] = useState(null);
  const [isSending, setSending] = useState(false);
  const now = useNow(expiresAt ? 1000 : 0);
  const id = useId();
  // A question takes no empty answer.
  const whole = useMemo(
    () => shapeOf(kind === "question" ? { ...request.schema, minLength: 1 } : request.schema),
    [request.request],
  );
  const route = path(["deliveries", delivery, "answer"]);
  const onEntry = (next) => store({ unsure: entry.unsure, ...next });
  const latest = useRef();
  latest.current = entry;
  const isClosed = !isOpen && !isSending;
  const arrived = useArrived(route, request.request, isClosed ? entry.unsure : undefined);
  const shape = kind === "intervention" ? narrowed(whole, entry.draft) : whole;
  const { story, effects } = kind === "intervention" ? explained(prompt) : { story: prompt };
  const isJson = entry.json !== undefined;
  const hasExpired = expiresAt && Date.parse(expiresAt) <= now;

  function value() {
    if (!isJson) return valueOf(shape, entry.draft, fail);
    try {
      return parse(entry.json);
    } catch (error) {
      return fail(`That is not JSON: ${error.message}`);
    }
  }

  async function send(event) {
    event.preventDefault();
    if (isSending || !isOpen || hasExpired) return;
    setSending(true);
    try {
      const answer = value();
      // Noted first, since the tab may be closed before the reply comes.
      store((latest.current = { ...entry, unsure: [...new Set([...(entry.unsure ?? []), JSON.stringify(answer)])] }));
      await post(route, JSON.stringify({ request: request.request, value: answer }));
      onDone();
    } catch (error) {
      if (error.code && !UNSURE.includes(error.code)) store({ ...latest.current, unsure: entry.unsure });
      setError({ message: error.message.match(MISFIT)?.[1] ?? error.message });
      setSending(false);
    }
  }

  function fate() {
    if (entry.unsure && arrived === undefined)
      return html`<${Notice} tone="warn" role="alert">This has closed. It is not known yet whether your answer arrived.<//>`;
    if (!arrived) return html`<${Notice} tone="warn" role="alert">This was settled elsewhere. What you typed was not sent.<//>`;
    return html`<${Notice} tone="good" role="status" title="Your answer arrived, though its reply was lost">
      <${Value} value=${JSON.parse(arrived)} />
    <//>`;
  }

  function switchMode() {
    setError(null);
    if (!isJson) return onEntry({ ...entry, json: asJson(shape, entry.draft) });
    try {
      if (entry.json === asJson(shape, entry.draft)) return onEntry({ draft: entry.draft });
      const draft = draftOf(whole, value());
      if (!holds(kind === "intervention" ? narrowed(whole, draft) : whole, value()))
        fail("The form cannot hold all of that JSON.");
      onEntry({ draft });
    } catch (error) {
      setError(error);
    }
  }

  const sendOnShortcut = (event) =>
    event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit();
  const controls = { shape: whole, draft: entry.draft, onDraft: (draft) => onEntry({ draft }) };
  return html`<section class="request ${isClosed ? "quiet" : kind === "intervention" ? "bad" : "warn"}" aria-labelledby=${id}>
    <header>
      <${Icon} name=${kind === "intervention" ? "warning" : "question"} />
      <h2 id=${id}>${isClosed ? "No longer open" : TITLES[kind]}${step && html` <span class="at">at <code>${step}</code></span>`}</h2>
      ${expiresAt &&
      html`<span class="expiry">${hasExpired ? "expired" : "expires"} <${When} at=${expiresAt} /></span>`}
    </header>
    ${
      request.briefing
        ? html`<${Briefing} delivery=${delivery} request=${request} isOpen=${isOpen && !hasExpired} onDone=${onDone} />`
        : html`<div class="asked" tabindex="0" role="region" aria-label="What is asked"><${Asked} text=${story.trim()} isPlain=${kind === "intervention"} /></div>`
    }
    <form onSubmit=${send} onKeyDown=${sendOnShortcut}>
      ${request.briefing && html`<${Options} briefing=${request.briefing} ...${controls} />`}
      ${
        isJson
          ? html`<${Field} shape=${{ kind: "json", schema: request.schema }} label="Answer" required
            draft=${entry.json} onDraft=${(json) => onEntry({ ...entry, json })} />`
          : kind === "intervention"
            ? html`<${Ruling} ...${controls} effects=${effects} />`
            : html`<${whole.kind === "object" ? Fields : Field} ...${controls} label="Answer" required />`
      }
      ${isClosed ? fate() : html`<${Problem} error=${error} />`}
      ${isOpen && hasExpired &&
      html`<${Notice} tone="warn">Its time has run out. Resume to go on without an answer.<//>`}
      <footer>
        ${
          isOpen || isSending
            ? html`<button class="primary" disabled=${Boolean(hasExpired)} aria-busy=${isSending}>
              Send and carry on
            </button>`
            : html`<button type="button" onClick=${onDone}>${arrived ? "Close" : "Discard"}</button>`
        }
        ${
          kind !== "question" &&
          whole.kind !== "json" &&
          html`<button type="button" class="plain" onClick=${switchMode}>
            ${isJson ? "Use the form" : "Edit as JSON"}
          </button>`
        }
      </footer>
    </form>
  </section>`;
}

const asJson = (shape, draft) =>
  JSON.stringify(
    valueOf(shape, draft, () => {}),
    null,
    2,
  );

function fail(message) {
  throw new Error(message);
}
