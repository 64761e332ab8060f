// Talks to the server, and keeps what a component shows up to date.

import { useEffect, useState } from "./html.js";

const TIMEOUT = 20_000;
const WHEN_HIDDEN = 10_000;
const news = new EventTarget();
let connection = "live";
let loggingIn;

const send = (address, token, { headers, ...options }) =>
  fetch(address, {
    ...options,
    headers: { ...headers, authorization: `Bearer ${token}` },
    signal: AbortSignal.timeout(TIMEOUT),
  });

/** Trades the printed token, or one from before a restart, for a new one. */
async function logIn(token) {
  const reply = await send("/login/", token, { method: "POST" });
  if (reply.ok) localStorage.setItem("token", (await reply.json()).token);
}

/** A request that was refused for its token did nothing, so it is safe to send again. */
async function sendLoggedIn(address, options) {
  const token = localStorage.getItem("token");
  const isReplaced = () => localStorage.getItem("token") !== token;
  const reply = await send(address, token, options);
  if (reply.status !== 401) return reply;
  if (!isReplaced()) await (loggingIn ??= logIn(token).finally(() => (loggingIn = null)));
  return isReplaced() ? send(address, localStorage.getItem("token"), options) : reply;
}

/** Moves the token from the address bar to storage that only this host and port can read. */
export async function keepToken() {
  const token = new URLSearchParams(location.search).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(history.state, "", `/${location.hash}`);
  await logIn(token).catch(() => setConnection("lost"));
}

function setConnection(state) {
  if (state === connection) return;
  connection = state;
  news.dispatchEvent(new Event("connection"));
}

async function call(path, options) {
  let reply, text;
  try {
    reply = await sendLoggedIn(`/api/${path}`, options);
    text = await reply.text();
  } catch {
    setConnection("lost");
    throw { code: "unreachable", message: "The server did not reply, so this may not have arrived." };
  }
  setConnection(reply.status === 401 ? "refused" : "live");
  if (reply.status >= 400) {
    const isOurs = reply.headers.get("content-type") === "application/json";
    throw isOurs ? JSON.parse(text).error : { code: "unreachable", message: `The server said ${reply.status}.` };
  }
  return { tag: reply.headers.get("etag"), data: text ? JSON.parse(text) : undefined };
}

/** `body` is JSON text. Gives the reply, or throws `{code, message}`. */
export async function post(path, body = "{}") {
  try {
    return (await call(path, { method: "POST", body, headers: { "content-type": "application/json" } })).data;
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
