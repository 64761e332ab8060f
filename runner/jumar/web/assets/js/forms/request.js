// What a Delivery asks of a person, and the form that answers it.

import { post } from "../api.js";
import { html, useId, useMemo, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Notice, Problem, When, useNow } from "../parts.js";
import { path } from "../router.js";
import { Asked } from "./asked.js";
import { draftOf, holds, parse, shapeOf, valueOf } from "./drafts.js";
import { Field, Fields } from "./fields.js";
import { Ruling, explained, narrowed } from "./ruling.js";

const TITLES = { wait: "Waiting for you", question: "The agent asks", intervention: "Needs your ruling" };
/** A refusal names the request and spells out its whole type, and the form shows both already. */
const MISFIT = /^That does not answer the \w+ \S+: (.*?\.) Expected: /s;

// What has been typed outlives a visit to another page, a reload, and the request itself.
const storageKey = (delivery) => `drafts ${delivery}`;
const stored = (delivery) =>
  JSON.parse(sessionStorage.getItem(storageKey(delivery)) ?? "{}", (_, each) => each ?? undefined);

function useDrafts(delivery) {
  const [drafts, setDrafts] = useState(() => stored(delivery));
  function put(request, entry) {
    setDrafts((old) => {
      const next = { ...old, [request.request]: entry && { ...entry, request: JSON.stringify(request) } };
      try {
        sessionStorage.setItem(storageKey(delivery), JSON.stringify(next));
      } catch {
        // Too long to store. It is still on the page.
      }
      return next;
    });
  }
  return [drafts, put];
}

export function Requests({ delivery, pending }) {
  const [drafts, put] = useDrafts(delivery);
  const [sent, setSent] = useState([]);
  const isOpen = (id) => pending.some((each) => each.request === id);
  const overtaken = Object.entries(drafts).filter(([id, entry]) => entry && !isOpen(id));
  const requests = [...pending, ...overtaken.map(([, entry]) => JSON.parse(entry.request))];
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

/** `entry` is `{draft, json}`, where `json` is a text while the answer is being written as JSON. */
function Request({ delivery, request, isOpen, entry, onEntry, onDone }) {
  const { kind, step, prompt, expires_at: expiresAt } = request;
  const [error, setError] = useState(null);
  const [isSending, setSending] = useState(false);
  const now = useNow(expiresAt ? 1000 : 0);
  const id = useId();
  const whole = useMemo(() => shapeOf(request.schema), [request.request]);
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
      await post(
        path(["deliveries", delivery, "answer"]),
        JSON.stringify({ request: request.request, value: value() }),
      );
      onDone();
    } catch (error) {
      setError({ message: error.message.match(MISFIT)?.[1] ?? error.message });
      setSending(false);
    }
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
  return html`<section class="request ${kind === "intervention" ? "bad" : "warn"}" aria-labelledby=${id}>
    <header>
      <${Icon} name=${kind === "intervention" ? "warning" : "question"} />
      <h2 id=${id}>${TITLES[kind]}${step && html` <span class="at">at <code>${step}</code></span>`}</h2>
      ${expiresAt &&
      html`<span class="expiry">${hasExpired ? "expired" : "expires"} <${When} at=${expiresAt} /></span>`}
    </header>
    <div class="asked" tabindex="0" role="region" aria-label="What is asked"><${Asked} text=${story.trim()} /></div>
    <form onSubmit=${send} onKeyDown=${sendOnShortcut}>
      ${
        isJson
          ? html`<${Field} shape=${{ kind: "json", schema: request.schema }} label="Answer" required
            draft=${entry.json} onDraft=${(json) => onEntry({ ...entry, json })} />`
          : kind === "intervention"
            ? html`<${Ruling} ...${controls} effects=${effects} />`
            : html`<${whole.kind === "object" ? Fields : Field} ...${controls} label="Answer" required />`
      }
      <${Problem} error=${error} />
      ${!isOpen && !isSending &&
      html`<${Notice} tone="warn" role="alert">This was settled elsewhere. What you typed was not sent.<//>`}
      ${isOpen && hasExpired &&
      html`<${Notice} tone="warn">Its time has run out. Resume to go on without an answer.<//>`}
      <footer>
        ${
          isOpen || isSending
            ? html`<button class="primary" disabled=${Boolean(hasExpired)} aria-busy=${isSending}>
              Send and carry on
            </button>`
            : html`<button type="button" onClick=${onDone}>Discard</button>`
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
