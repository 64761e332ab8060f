// The place is in the address's fragment, so it can be reloaded and the server needs no route for it.

import { useEffect, useState } from "./html.js";

export function path(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return parts.map(encodeURIComponent).join("/") + (given.length ? `?${new URLSearchParams(given)}` : "");
}

export const link = (parts, query) => `#/${path(parts, query)}`;

/** Goes there without adding to the history, as typing in a search box should. */
export function replace(target) {
  history.replaceState(history.state, "", target);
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

/**
 * Another page opens at its top, and Back, Forward and a reload go to where the reader was. The browser cannot do that,
 * since a page is short until its data has come. So the position is set again as the page grows, until it is touched.
 */
export function keepScroll() {
  let entry, page, wanted, timer;
  const restore = () => wanted !== undefined && scrollTo(0, wanted);
  const release = () => (wanted = undefined);
  function arrive() {
    const before = page;
    page = here().parts.slice(0, 2).join("/");
    if (entry && history.state?.entry === entry) return;
    if (!history.state) history.replaceState({ entry: `scroll ${Math.random()}` }, "");
    entry = history.state.entry;
    const stored = sessionStorage.getItem(entry);
    wanted = stored === null ? undefined : Number(stored);
    if (stored === null && page !== before) scrollTo(0, 0);
    if (stored === null) save();
    settle();
  }
  function settle() {
    restore();
    clearTimeout(timer);
    if (Math.abs(scrollY - wanted) < 1) timer = setTimeout(release, 2000);
  }
  const save = () => wanted === undefined && history.state?.entry === entry && sessionStorage.setItem(entry, scrollY);
  history.scrollRestoration = "manual";
  arrive();
  addEventListener("hashchange", arrive);
  addEventListener("scroll", save);
  for (const kind of ["wheel", "pointerdown", "keydown"]) addEventListener(kind, release, { passive: true });
  addEventListener("click", save, true);
  new ResizeObserver(settle).observe(document.getElementById("app"));
}
