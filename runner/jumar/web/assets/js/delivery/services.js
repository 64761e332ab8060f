// Each service that a Delivery has started, with the end of its output.

import { useLive } from "../api.js";
import { html, useLayoutEffect, useRef } from "../html.js";
import { Empty, Problem, Text, Waiting } from "../parts.js";
import { path } from "../router.js";

export function Services({ delivery, status, isSettled }) {
  const { data, error } = useLive(path(["deliveries", delivery, "services"]), {
    every: isSettled ? 0 : 2000,
    version: status,
  });
  if (!data) return html`<${Waiting} error=${error} />`;
  if (!data.services.length) return html`<${Empty} title="No service has been started" />`;
  return html`<${Problem} error=${error} />
    ${status !== "running" && !isSettled &&
    html`<p class="dim">Services run only while steps do. They start again when the Delivery goes on.</p>`}
    ${data.services.map((each, index) => html`<${Service} key=${index} ...${each} mayRun=${status === "running"} />`)}`;
}

function Service({ name, workspace, command, port, output, mayRun }) {
  const box = useRef();
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current && getSelection().isCollapsed) box.current.querySelector("pre").scrollTo(0, 1e9);
  });
  const noteScroll = ({ target: { scrollHeight, scrollTop, clientHeight } }) =>
    (isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8);
  const end = output.match(/^\[jumar: (stopped|exited with \d+)\]\n(?![^])/m)?.[1] ?? (mayRun ? null : "stopped");
  const title = workspace ? `${name} of ${workspace}` : name;
  return html`<section class="panel service" aria-label=${title}>
    <header>
      <h2>${title}</h2>
      <code class="dim clip" title=${command}>${command}</code>
      ${end && html`<span class="tag last ${end === "stopped" ? "" : "warn"}">${end}</span>`}
      ${port && !end &&
      html`<a class="last" href="//${location.hostname}:${port}/" target="_blank" rel="noopener">Open port ${port}</a>`}
    </header>
    <div class="body" ref=${box} onScrollCapture=${noteScroll}><${Text} text=${output} label="the output of ${title}" /></div>
  </section>`;
}
