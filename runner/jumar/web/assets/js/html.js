// Templates. A value only ever becomes a text node, and one that could hide or reorder its neighbours is spelled out.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";

const ACTIVE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

function spelled(character) {
  const code = character.charCodeAt(0);
  return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
}

function inert(child) {
  if (Array.isArray(child)) return child.map(inert);
  return typeof child === "string" ? child.replaceAll("\r\n", "\n").replace(ACTIVE, spelled) : child;
}

export const html = htm.bind((type, props, ...children) => h(type, props, ...children.map(inert)));

export const classes = (...names) => names.filter(Boolean).join(" ");
