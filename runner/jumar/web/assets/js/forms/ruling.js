// An Intervention: what is known, what is not, and the orders that it takes.

import { capitalized } from "../format.js";
import { html, useId } from "../html.js";
import { Field } from "./fields.js";

/** Its prompt is written for a terminal. Here each command becomes a choice; any other text is shown whole. */
export function explained(prompt) {
  const at = prompt.lastIndexOf("\nChoose one:\n");
  if (at < 0) return { story: prompt, effects: {} };
  const options = prompt.slice(at).matchAll(/^ {2}jumar resume \S+ --recover (\w+).*\n {6}(.*)$/gm);
  const effects = [...options].map(([, order, effect]) => [
    order,
    effect.replace(/add --result '(.*)'/, "give the result $1"),
  ]);
  return { story: prompt.slice(0, at).replace("\nNot known:", "\n\nNot known:"), effects: Object.fromEntries(effects) };
}

/** The result belongs to `done` alone, so with another order it is not part of the form. */
export function narrowed(shape, draft) {
  const [recover, result] = shape.fields;
  const isDone = recover.shape.choices[draft?.[0]] === "done";
  return { ...shape, fields: isDone && result ? [recover, { ...result, required: "if" in shape.schema }] : [recover] };
}

export function Ruling({ shape, draft, onDraft, effects }) {
  const id = useId();
  const [recover, result] = narrowed(shape, draft).fields;
  return html`<fieldset class="field">
      <legend><span class="name">How to go on</span></legend>
      <div class="choices stacked">
        ${recover.shape.choices.map(
          (order, index) => html`<label class="choice">
            <input type="radio" name=${id} required checked=${draft?.[0] === index}
              onChange=${() => onDraft([index, draft?.[1]])} />
            <span>${capitalized(order)} <span class="help">${capitalized(effects[order] ?? "")}</span></span>
          </label>`,
        )}
      </div>
    </fieldset>
    ${result &&
    html`<${Field} ...${result} label="result" draft=${draft[1]} onDraft=${(next) => onDraft([draft[0], next])} />`}`;
}
