// The browser's notification, once for each thing that needs a person, however many tabs are open.

import { useLive } from "./api.js";
import { lead } from "./forms/asked.js";
import { html, useEffect, useState } from "./html.js";
import { Icon } from "./icons.js";
import { GROUPS } from "./pages/deliveries.js";
import { link, path } from "./router.js";

const WANTED = "notify";
const SEEN = "notified";
const MAX_SEEN = 2000;
/** More than so many at once become one notification. */
const MAX_AT_ONCE = 3;

function needsOf(row) {
  const need = (key, body) => ({ key: `${row.delivery} ${key}`, row, body });
  return row.pending.length
    ? row.pending.map((each) => need(each.request, lead(each.prompt)))
    : [need(row.updated_at, row.error?.message ?? "It was interrupted. Resume it to go on.")];
}

function show(title, body, tag, target) {
  const notification = new Notification(title, { body: body.slice(0, 200), tag });
  notification.onclick = () => {
    focus();
    location.hash = target;
    notification.close();
  };
}

function Watch() {
  const chosen = { status: GROUPS.needs.statuses.join(), or_asking: true, limit: 1000 };
  const { data } = useLive(path(["deliveries"], chosen), { every: 2000 });
  useEffect(() => {
    if (!data) return;
    const needs = data.rows.flatMap(needsOf);
    const stored = JSON.parse(localStorage.getItem(SEEN));
    const seen = new Set(stored);
    const news = needs.filter(({ key }) => !seen.has(key));
    const keys = new Set(needs.map(({ key }) => key));
    const past = [...seen].filter((key) => !keys.has(key)).slice(-MAX_SEEN);
    localStorage.setItem(SEEN, JSON.stringify([...past, ...keys]));
    if (!stored) return; // it was just turned on, and the person sees what is open already
    if (news.length > MAX_AT_ONCE) return show("Jumar needs you", `${news.length} things wait for you.`, "many", link([]));
    for (const { key, row, body } of news)
      show(`Needs you: ${row.title || row.delivery}`, body, key, link(["deliveries", row.delivery]));
  }, [data]);
  return null;
}

export function Bell() {
  const isAllowed = () => Boolean(localStorage.getItem(WANTED)) && Notification.permission === "granted";
  const [isOn, setOn] = useState(() => "Notification" in window && isAllowed());
  const [isBlocked, setBlocked] = useState(false);
  useEffect(() => {
    const update = ({ key }) => key === WANTED && setOn(isAllowed());
    addEventListener("storage", update);
    return () => removeEventListener("storage", update);
  }, []);
  if (!("Notification" in window)) return null;
  async function flip() {
    const wants = !isOn && (await Notification.requestPermission()) === "granted";
    localStorage.removeItem(SEEN);
    if (wants) localStorage.setItem(WANTED, "yes");
    else localStorage.removeItem(WANTED);
    setBlocked(!isOn && !wants && !isBlocked);
    setOn(wants);
  }
  const label = "Notify me when a run needs me";
  return html`<button class="tool bell" onClick=${flip} aria-pressed=${isOn} aria-label=${label} title=${label}>
      <${Icon} name=${isOn ? "bell" : "silent"} />
    </button>
    ${isBlocked && html`<p class="blocked" role="alert">
      The browser blocks notifications from this page. Allow them in its settings for this site.
    </p>`}
    ${isOn && html`<${Watch} />`}`;
}
