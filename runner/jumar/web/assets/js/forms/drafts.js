// Between a JSON Schema, what has been typed so far (a draft), and the value that it stands for. No DOM here.
//
// A draft is undefined while untouched. Otherwise it is the index of a choice, the text in a box, a list of items'
// drafts, or a list of fields' drafts in the schema's order. A string's draft is "" only if a person chose to send that.

const MAX_DEPTH = 8;
const WHOLE = "The answer";

/** Alternatives that only say which of an object's own fields go together are left to the server to check. */
function isBeyondAForm(schema) {
  const alternatives = [schema.anyOf, schema.oneOf, schema.allOf].flat().filter(Boolean);
  const named = (each) => [...Object.keys(each.properties ?? {}), ...(each.required ?? [])];
  const adds = (each) =>
    !schema.properties || each.$ref || named(each).some((name) => !Object.hasOwn(schema.properties, name));
  return alternatives.some(adds) || ["prefixItems", "patternProperties", "$ref"].some((word) => word in schema);
}

function followed(schema, root) {
  if (!/^#(\/|$)/.test(schema?.$ref ?? "")) return schema;
  const { $ref, ...rest } = schema;
  const steps = $ref.split("/").slice(1);
  const target = steps.reduce((at, step) => at?.[step.replaceAll("~1", "/").replaceAll("~0", "~")], root);
  return target ? { ...target, ...rest } : schema;
}

/** What to show for a schema. Whatever no control can hold exactly is of the kind "json". */
export function shapeOf(given, root = given, depth = 0) {
  if (given?.$id) root = given;
  const schema = followed(given, root);
  if (typeof schema !== "object" || depth > MAX_DEPTH) return { kind: "json", schema: {} };
  const inner = (each) => shapeOf(each, root, depth + 1);
  const choices = schema.enum ?? ("const" in schema ? [schema.const] : schema.type === "boolean" && [true, false]);
  if (choices) return { kind: "choice", schema, choices };
  if (isBeyondAForm(schema)) return { kind: "json", schema };
  if (["string", "integer", "number"].includes(schema.type)) return { kind: schema.type, schema };
  if (schema.type === "array" && schema.items) return { kind: "array", schema, item: inner(schema.items) };
  if (schema.properties && (schema.type ?? "object") === "object") {
    const required = schema.required ?? [];
    const fields = Object.entries(schema.properties).map(([name, each]) => ({
      name,
      required: required.includes(name),
      shape: inner(each),
    }));
    if (required.every((name) => Object.hasOwn(schema.properties, name))) return { kind: "object", schema, fields };
  }
  return { kind: "json", schema };
}

export const isAbsent = (draft) => draft === undefined || draft === "";

export const firstItems = (shape) => Array(Math.min(shape.schema.minItems ?? 0, 20)).fill(undefined);

/** Undefined for what is left out. `complain(message)` hears of each thing that is missing or wrong. */
export function valueOf(shape, draft, complain, required = true, where = WHOLE) {
  if (isAbsent(draft) && !required) return undefined;
  const within = (name) => (where === WHOLE ? name : `${where}.${name}`);
  switch (shape.kind) {
    case "string":
      return draft ?? complain(`${where} needs a value.`) ?? null;
    case "array":
      return (draft ?? firstItems(shape)).map((item, index) =>
        valueOf(shape.item, item, complain, true, `${where} ${index + 1}`),
      );
    case "object": {
      const read = (field, index) => valueOf(field.shape, draft?.[index], complain, field.required, within(field.name));
      const entries = shape.fields.map((field, index) => [field.name, read(field, index)]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    }
  }
  if (isAbsent(draft)) return complain(`${where} needs a value.`) ?? null;
  if (shape.kind === "choice") return shape.choices[draft];
  try {
    return parse(shape.kind === "json" ? draft : draft.replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, "$10."));
  } catch (error) {
    return complain(`${where} is not ${shape.kind === "json" ? `JSON: ${error.message}` : "a number."}`) ?? null;
  }
}

/** JSON.parse, but a number that JavaScript would round keeps its digits, or is refused. */
export function parse(text) {
  return JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    if (!JSON.rawJSON) throw new RangeError(`this browser would round ${value}`);
    return JSON.rawJSON(context.source);
  });
}

export function draftOf(shape, value) {
  if (value === undefined || (value === null && !["json", "choice"].includes(shape.kind))) return undefined;
  switch (shape.kind) {
    case "choice": {
      const index = shape.choices.findIndex((choice) => JSON.stringify(choice) === JSON.stringify(value));
      return index < 0 ? undefined : index;
    }
    case "array":
      return Array.isArray(value) ? value.map((item) => draftOf(shape.item, item)) : undefined;
    case "object":
      return shape.fields.map(({ name, shape }) =>
        draftOf(shape, Object.hasOwn(value, name) ? value[name] : undefined),
      );
    case "string":
      return typeof value === "string" ? value : undefined;
    default:
      return JSON.stringify(value, null, 2);
  }
}

/** Whether the form can hold all of a value, so that going back to it from JSON loses nothing. */
export function holds(shape, value) {
  const sorted = (_, each) =>
    each?.constructor === Object ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each;
  const again = valueOf(shape, draftOf(shape, value), () => {});
  return JSON.stringify(again, sorted) === JSON.stringify(value, sorted);
}
