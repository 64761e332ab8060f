// A workflow's inputs as fields, for a new run and for a fork.

import { html, useMemo } from "../html.js";
import { draftOf, shapeOf, valueOf } from "./drafts.js";
import { Field } from "./fields.js";

const ARTIFACT = { type: "string", minLength: 1, description: "An Artifact of another Delivery: artifact:ID/NAME" };

/** Each input has a shape of its own, so one that needs JSON leaves the others their controls. */
function fieldsOf(types, given) {
  return Object.entries(types.properties ?? {}).map(([name, schema]) => {
    const isArtifact = schema.title === "artifact";
    const shape = shapeOf(isArtifact ? ARTIFACT : schema);
    const isGiven = Object.hasOwn(given, name);
    const initial = isGiven && !isArtifact ? draftOf(shape, given[name]) : undefined;
    // To leave out one that is given would bring its value back unseen, so that is not offered.
    return { name, shape, initial, required: isGiven ? initial !== undefined : Boolean(types.required?.includes(name)) };
  });
}

function fail(message) {
  throw new Error(message);
}

/** `given` are the values to start from. `read(fields)` gives those that were typed, or throws. */
export function useInputs(types, given, [{ drafts = {} }, keep]) {
  const fields = useMemo(() => fieldsOf(types, given), [types, given]);
  // A draft is kept with its schema, since the package may be edited before the person comes back.
  const typed = ({ name, shape, initial }) =>
    drafts[name]?.schema === JSON.stringify(shape.schema) ? drafts[name].draft : initial;
  const type = ({ name, shape }, draft) =>
    keep({ drafts: { ...drafts, [name]: { draft, schema: JSON.stringify(shape.schema) } } });
  const entry = (field) => [field.name, valueOf(field.shape, typed(field), fail, field.required, field.name)];
  return {
    fields,
    changed: fields.filter((field) => JSON.stringify(typed(field)) !== JSON.stringify(field.initial)),
    read: (some) => Object.fromEntries(some.map(entry)),
    controls: fields.map(
      (field) => html`<${Field} key=${field.name} shape=${field.shape} label=${field.name} draft=${typed(field)}
        required=${field.required} onDraft=${(draft) => type(field, draft)} />`,
    ),
  };
}
