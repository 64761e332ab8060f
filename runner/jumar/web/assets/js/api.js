// Talks to the server, and keeps what a component shows up to date.

import { useEffect, useState } from "./html.js";

const TIMEOUT = 20_000;
const WHEN_HIDDEN = 10_000;
const news = new EventTarget();
let connection = "live";

/** Moves the token from the address bar to storage that only this host and port can read. */
export function keepToken() {
  const token = new URLSearchParams(location.search).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", `/${location.hash}`);
}

function setConnection(state) {
  if (state === connection) return;
  connection = state;
  news.dispatchEvent(new Event("connection"));
}

async function call(path, { headers, ...options }) {
  let reply, text;
  try {
    reply = await fetch(`/api/${path}`, {
      ...options,
      headers: { ...headers, authorization: `Bearer ${localStorage.getItem("token")}` },
      signal: AbortSignal.timeout(TIMEOUT),
    });
    text = await reply.text();
  } catch {
    setConnection("lost");
    throw { code: "unreachable", message: "The server does not answer. Try again once it is back." };
  }
  setConnection(reply.status === 401 ? "refused" : "live");
  if (reply.status >= 400) {
    const isOurs = reply.headers.get("content-type") === "application/json";
    throw isOurs ? JSON.parse(text).error : { code: "unreachable", message: `The server said ${reply.status}.` };
  }
  return { tag: reply.headers.get("etag"), data: text ? JSON.parse(text) : undefined };
}

/** `body` is JSON text. Throws `{code, message}`. */
export async function post(path, body = "{}") {
  try {
    await call(path, { method: "POST", body, headers: { "content-type": "application/json" } });
  } finally {
    news.dispatchEvent(new Event("refresh"));
  }
}

/**
 * `{data, error}` for a path, asked again `every` so many milliseconds, and at once when `version` changes.
 * It polls, since a browser allows six connections to a host and a stream would hold one for each tab.
 * With `keep`, the last path's data stands until the new one's has come.
 */
export function useLive(path, { every = 1000, version, keep = false } = {}) {
  const [state, setState] = useState({});
  useEffect(() => {
    let timer, tag;
    let turn = 0;
    async function ask() {
      const mine = ++turn;
      let pause = every;
      clearTimeout(timer);
      try {
        const reply = await call(path, { headers: tag ? { "if-none-match": tag } : {} });
        if (mine !== turn) return;
        tag = reply.tag;
        if (reply.data !== undefined) setState({ path, data: reply.data });
      } catch (error) {
        if (mine !== turn) return;
        tag = null;
        pause = 2000;
        const isPassing = error.code === "unreachable" || error.code === "unauthorized";
        if (!isPassing) setState((old) => ({ path, error, data: old.path === path ? old.data : undefined }));
      }
      if (pause) timer = setTimeout(ask, document.hidden ? Math.max(pause, WHEN_HIDDEN) : pause);
    }
    const wake = () => document.hidden || ask();
    ask();
    news.addEventListener("refresh", ask);
    document.addEventListener("visibilitychange", wake);
    return () => {
      turn++;
      clearTimeout(timer);
      news.removeEventListener("refresh", ask);
      document.removeEventListener("visibilitychange", wake);
    };
  }, [path, every, version]);
  return keep || state.path === path ? state : {};
}

/** "live", "lost", or "refused" when the server no longer knows our token. */
export function useConnection() {
  const [state, setState] = useState(connection);
  useEffect(() => {
    const update = () => setState(connection);
    update();
    news.addEventListener("connection", update);
    return () => news.removeEventListener("connection", update);
  }, []);
  return state;
}
