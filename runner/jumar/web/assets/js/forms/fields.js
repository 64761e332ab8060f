// The control for each kind of shape.

import { classes, html, useId } from "../html.js";
import { Icon } from "../icons.js";
import { firstItems, isAbsent } from "./drafts.js";

const MAX_BUTTONS = 6;

const wording = (choice) =>
  typeof choice === "string" ? choice : choice === true ? "yes" : choice === false ? "no" : JSON.stringify(choice);

const replaced = (list, index, item) => Object.assign([...(list ?? [])], { [index]: item });

function Name({ label, required, shape }) {
  const { description } = shape.schema;
  return html`<span class="name">${label}</span>${!required && html` <span class="hint">optional</span>`}
    ${shape.kind === "json" && html` <span class="hint">JSON</span>`}
    ${typeof description === "string" && html`<span class="help">${description}</span>`}`;
}

function Choice(props) {
  const { shape, draft, onDraft, required } = props;
  const id = useId();
  if (shape.choices.length > MAX_BUTTONS) {
    const pick = ({ target }) => onDraft(target.value === "" ? undefined : Number(target.value));
    return html`<div class="field">
      <label for=${id}><${Name} ...${props} /></label>
      <select id=${id} required=${required} value=${draft ?? ""} onChange=${pick}>
        <option value="">${required ? "Choose…" : "Leave out"}</option>
        ${shape.choices.map((choice, index) => html`<option value=${index}>${wording(choice)}</option>`)}
      </select>
    </div>`;
  }
  const option = (index, text) => html`<label class="choice">
    <input type="radio" name=${id} required=${required} checked=${draft === index} onChange=${() => onDraft(index)} />
    ${text}
  </label>`;
  return html`<fieldset class="field">
    <legend><${Name} ...${props} /></legend>
    <div class="choices">
      ${shape.choices.map((choice, index) => option(index, wording(choice)))}
      ${!required && option(undefined, "leave out")}
    </div>
  </fieldset>`;
}

function Box(props) {
  const { shape, draft, onDraft, required } = props;
  const { kind, schema } = shape;
  const id = useId();
  const common = { id, value: draft ?? "", onInput: ({ target }) => onDraft(target.value || undefined) };
  const mayBeEmpty = kind === "string" && required && !schema.minLength;
  const range =
    kind === "integer" ? { min: schema.minimum && Math.ceil(schema.minimum) } : { min: schema.minimum, step: "any" };
  const control =
    kind === "string"
      ? html`<textarea ...${common} rows="2" required=${required && schema.minLength > 0} />`
      : kind === "json"
        ? html`<textarea ...${common} class="code" rows="3" spellcheck=${false} required=${required} />`
        : html`<input ...${common} ...${range} max=${schema.maximum} type="number" required=${required} />`;
  return html`<div class="field">
    <label for=${id}><${Name} ...${props} /></label>${control}
    ${mayBeEmpty && html`<label class=${classes("hint empty-text", draft && "hidden")}>
      <input type="checkbox" checked=${draft === ""} onChange=${() => onDraft(draft === "" ? undefined : "")} />
      Send it empty
    </label>`}
    ${kind === "json" && Object.keys(schema).length > 0 && html`<details class="fold">
      <summary>Its JSON Schema</summary><pre>${JSON.stringify(schema, null, 2)}</pre>
    </details>`}
  </div>`;
}

/** A button that goes away or moves would drop the keyboard's place, so it is handed to the group. */
function change(event, apply, toLast) {
  const group = event.currentTarget.closest("fieldset");
  apply();
  requestAnimationFrame(() => {
    const last =
      toLast && [...group.querySelectorAll(":scope > .group > .item, :scope > .group > .field:first-child")].at(-1);
    (last?.querySelector?.("input, textarea, select") ?? group).focus();
  });
}

function Items({ shape, draft, onDraft, label }) {
  const items = draft ?? firstItems(shape);
  return html`${items.map(
    (item, index) => html`<div class="item">
        <${Field} shape=${shape.item} draft=${item} label="${label} ${index + 1}" required
          onDraft=${(next) => onDraft(replaced(items, index, next))} />
        <button type="button" class="tool" aria-label="Remove ${label} ${index + 1}" title="Remove"
          onClick=${(event) => event.detail < 2 && change(event, () => onDraft(items.toSpliced(index, 1)))}>
          <${Icon} name="minus" />
        </button>
      </div>`,
  )}
    <button type="button" class="small" disabled=${items.length >= shape.schema.maxItems}
      onClick=${(event) => change(event, () => onDraft([...items, undefined]), true)}>
      <${Icon} name="plus" />Add to ${label}
    </button>`;
}

export function Fields({ shape, draft, onDraft }) {
  return shape.fields.map(
    (field, index) => html`<${Field} key=${field.name} ...${field} label=${field.name} draft=${draft?.[index]}
      onDraft=${(next) => onDraft(replaced(draft, index, next))} />`,
  );
}

function Group(props) {
  const { shape, draft, onDraft, required, label } = props;
  const isLeftOut = !required && isAbsent(draft);
  const toggle = (event) => change(event, () => onDraft(isLeftOut ? [] : undefined), isLeftOut);
  return html`<fieldset class="field" tabindex="-1">
    <legend><${Name} ...${props} /></legend>
    ${!isLeftOut && html`<div class="group"><${shape.kind === "array" ? Items : Fields} ...${props} /></div>`}
    ${!required && html`<button type="button" class="small" onClick=${toggle}>
      ${isLeftOut ? "Include" : "Leave out"} ${label}
    </button>`}
  </fieldset>`;
}

export function Field(props) {
  const Control = { choice: Choice, array: Group, object: Group }[props.shape.kind] ?? Box;
  return html`<${Control} ...${props} />`;
}
