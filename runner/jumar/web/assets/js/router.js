// The place is in the address's fragment, so it can be reloaded and the server needs no route for it.

import { useEffect, useState } from "./html.js";

export function path(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return parts.map(encodeURIComponent).join("/") + (given.length ? `?${new URLSearchParams(given)}` : "");
}

export const link = (parts, query) => `#/${path(parts, query)}`;

/** Goes there without adding to the history, as typing in a search box should. */
export function replace(target) {
  history.replaceState(null, "", target);
  dispatchEvent(new Event("hashchange"));
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function here() {
  const [, parts, query] = location.hash.match(/^#?([^?]*)(.*)$/);
  return {
    parts: parts.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

export function useRoute() {
  const [route, setRoute] = useState(here);
  useEffect(() => {
    const update = () => setRoute(here());
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}
