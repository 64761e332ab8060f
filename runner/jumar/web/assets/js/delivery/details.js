// What admission froze.

import { html } from "../html.js";
import { Value } from "../parts.js";

export function Details({ data, isSettled }) {
  const { row, report } = data;
  const agents = data.agents.map(([role, route, provider, model]) => [
    route === "default" ? role : `${role}.${route}`,
    `${provider}:${model}`,
  ]);
  const facts = {
    workflow: row.workflow,
    description: data.description,
    admitted: new Date(row.admitted_at).toLocaleString(),
    repository: row.repo,
    base: data.base,
    workspace: !isSettled && report.worktree,
    result: report.publication?.commit,
    engine: data.engine,
    snapshot: data.snapshot,
  };
  const sections = {
    Inputs: data.inputs,
    Labels: row.labels ?? {},
    Agents: Object.fromEntries(agents),
    Manifest: Object.fromEntries(Object.entries(facts).filter(([, value]) => value)),
  };
  return Object.entries(sections)
    .filter(([, value]) => Object.keys(value).length)
    .map(
      ([title, value]) =>
        html`<section class="panel">
          <header><h2>${title}</h2></header><div class="body"><${Value} value=${value} /></div>
        </section>`,
    );
}
