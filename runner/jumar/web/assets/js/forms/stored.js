// What has been typed outlives a reload, the tab, the server and the request itself. All tabs share it.

import { useEffect, useState } from "../html.js";

const prefix = (delivery) => `draft ${delivery} `;

function stored(delivery) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix(delivery)));
  return Object.fromEntries(keys.map((key) => [key.slice(prefix(delivery).length), parsed(localStorage.getItem(key))]));
}

const parsed = (text) => JSON.parse(text, (_, each) => each ?? undefined);

/** The entries by request, and `put(request, entry)`. Each entry also has its request, as JSON. */
export function useDrafts(delivery) {
  const [drafts, setDrafts] = useState(() => stored(delivery));
  useEffect(() => {
    const update = ({ key, newValue }) =>
      key?.startsWith(prefix(delivery)) &&
      setDrafts((old) => ({ ...old, [key.slice(prefix(delivery).length)]: parsed(newValue) }));
    addEventListener("storage", update);
    return () => removeEventListener("storage", update);
  }, [delivery]);
  function put(request, entry) {
    const [key, next] = [prefix(delivery) + request.request, entry && { ...entry, request: JSON.stringify(request) }];
    setDrafts((old) => ({ ...old, [request.request]: next }));
    try {
      if (next) localStorage.setItem(key, JSON.stringify(next));
      else localStorage.removeItem(key);
    } catch {
      // Too long to store. It is still on the page.
    }
  }
  return [drafts, put];
}
