// A question with its evidence and its options, and the form that asks back on it.

import { post } from "../api.js";
import { html, useId, useState } from "../html.js";
import { hasMarkup, rendered } from "../markdown.js";
import { Problem } from "../parts.js";
import { path } from "../router.js";
import { useDrafts } from "./stored.js";

const said = (text) => (hasMarkup(text) && rendered(text)) || html`<p class="prose">${text}</p>`;

export function Briefing({ delivery, request, isOpen, onDone }) {
  const { question, evidence, depends, dialogue } = request.briefing;
  return html`<div class="briefing">
    <div class="question">${said(question)}</div>
    ${evidence.length > 0 &&
    html`<h3>Evidence</h3>
      <ul>${evidence.map((each) => html`<li>${said(each)}</li>`)}</ul>`}
    ${depends && html`<h3>What depends on it</h3>${said(depends)}`}
    ${dialogue.length > 0 && html`<h3>Asked back</h3>`}
    ${dialogue.map(
      (each) => html`<p class="prose"><b>You:</b> ${each.asked}</p><div class="reply"><b>Agent:</b> ${said(each.reply)}</div>`,
    )}
    ${isOpen && html`<${AskBack} delivery=${delivery} request=${request} onDone=${onDone} />`}
  </div>`;
}

/** Choosing an option only fills in the answer, which the person may still add to. */
export function Options({ briefing: { options, recommended }, draft, onDraft }) {
  return html`<div class="alternatives" role="group" aria-label="Options">
    ${options.map(
      ({ label, consequence }) => html`<button type="button" aria-pressed=${draft === label} onClick=${() => onDraft(label)}>
        <b>${label}${label === recommended && html` <small>(recommended)</small>`}</b>
        <span class="prose">${consequence}</span>
      </button>`,
    )}
  </div>`;
}

function AskBack({ delivery, request, onDone }) {
  const [drafts, put] = useDrafts(`${delivery}/back`);
  const text = drafts[request.request]?.text ?? "";
  const [error, setError] = useState(null);
  const [isSending, setSending] = useState(false);
  const id = useId();

  async function send(event) {
    event.preventDefault();
    if (isSending) return;
    setSending(true);
    try {
      const body = JSON.stringify({ request: request.request, value: { ask_back: text } });
      await post(path(["deliveries", delivery, "answer"]), body);
      put(request, undefined);
      onDone();
    } catch (error) {
      setError(error);
      setSending(false);
    }
  }

  return html`<form class="ask-back" onSubmit=${send}>
    <label for=${id}>Not sure? Ask the agent first</label>
    <input id=${id} type="text" required value=${text}
      onInput=${(event) => put(request, { text: event.currentTarget.value })} />
    <button aria-busy=${isSending}>Ask back</button>
    <${Problem} error=${error} />
  </form>`;
}
