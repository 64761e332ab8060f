// The frame around every page.

import { render } from "../vendor/preact.js";
import { keepToken, useConnection, useLive } from "./api.js";
import { guardClicks } from "./clicks.js";
import { html, useEffect, useRef, useState } from "./html.js";
import { Icon } from "./icons.js";
import { Bell } from "./notify.js";
import { Deliveries, GROUPS, sizeOf } from "./pages/deliveries.js";
import { Delivery } from "./pages/delivery.js";
import { Start } from "./pages/start.js";
import { Usage } from "./pages/usage.js";
import { Work } from "./pages/work.js";
import { Works } from "./pages/works.js";
import { Empty } from "./parts.js";
import { keepScroll, link, useRoute } from "./router.js";

const OUTAGES = {
  lost: "The connection to the server is lost, so this may be out of date. Trying again…",
  refused: "This server takes another token. Open the address that it printed.",
};
const TITLES = { works: "Works", usage: "Usage", start: "New run" };

function Page({ parts: [section = "deliveries", id, tab], query }) {
  if (section === "deliveries")
    return id
      ? html`<${Delivery} key=${id} id=${id} tab=${tab} query=${query} />`
      : html`<${Deliveries} query=${query} />`;
  if (section === "works") return id ? html`<${Work} key=${id} id=${id} />` : html`<${Works} query=${query} />`;
  if (section === "start") return html`<${Start} query=${query} />`;
  if (section === "usage") return html`<${Usage} query=${query} />`;
  return html`<${Empty} title="There is no such page"><a href="#/">See all Deliveries</a><//>`;
}

function Theme() {
  const [theme, setTheme] = useState(localStorage.getItem("theme"));
  document.documentElement.dataset.theme = theme ?? "";
  function flip() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (theme ?? system) === "dark" ? "light" : "dark";
    if (next === system) localStorage.removeItem("theme");
    else localStorage.setItem("theme", next);
    setTheme(localStorage.getItem("theme"));
  }
  const label = "Switch between light and dark";
  return html`<button class="tool" onClick=${flip} aria-label=${label} title=${label}>
    <${Icon} name="theme" />
  </button>`;
}

function App() {
  const route = useRoute();
  const [section = "deliveries", id] = route.parts;
  const connection = useConnection();
  const needs = sizeOf(GROUPS.needs, useLive("deliveries?limit=1", { every: 2000 }).data);
  const main = useRef();
  const isFirst = useRef(true);

  useEffect(() => {
    document.title = `${needs ? `(${needs}) ` : ""}${id ?? TITLES[section] ?? "Deliveries"} · Jumar`;
  }, [needs, section, id]);
  useEffect(() => {
    if (!isFirst.current) main.current.focus({ preventScroll: true });
    isFirst.current = false;
  }, [section, id]);

  const here = (name) => (section === name ? "page" : undefined);
  return html`<button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <div class="top">
      <header class="bar">
        <a class="brand" href="#/" aria-label="Jumar"><img src="/assets/icon.svg" alt="" /><span>Jumar</span></a>
        <nav aria-label="Main">
          <a href="#/" aria-current=${here("deliveries")}>
            Deliveries${needs > 0 && html`<span class="count alert">
              ${needs}<span class="unseen"> need you</span>
            </span>`}
          </a>
          <a href=${link(["works"])} aria-current=${here("works")}>Works</a>
          <a href=${link(["usage"])} aria-current=${here("usage")}>Usage</a>
        </nav>
        <span class="connection ${connection === "live" ? "good" : "bad"}">
          <span>${connection === "live" ? "Live" : "Offline"}</span>
        </span>
        <a class="button new" href=${link(["start"])}><${Icon} name="plus" /><span>New run</span></a>
        <${Bell} />
        <${Theme} />
      </header>
      <div role="alert">${OUTAGES[connection] && html`<p class="outage">${OUTAGES[connection]}</p>`}</div>
    </div>
    <main ref=${main} tabindex="-1"><${Page} ...${route} /></main>`;
}

await keepToken();
guardClicks();
keepScroll();
render(html`<${App} />`, document.getElementById("app"));
