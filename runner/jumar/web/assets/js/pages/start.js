// Starts a Delivery of a shipped workflow, or of a package that this home has used.

import { useLive } from "../api.js";
import * as format from "../format.js";
import { useInputs } from "../forms/inputs.js";
import { LastTry, submitOnShortcut, useKept, useStart } from "../forms/once.js";
import { html, useId } from "../html.js";
import { Icon } from "../icons.js";
import { Command, Empty, Waiting } from "../parts.js";
import { link, path, replace } from "../router.js";

const NO_REPO = "none";

export function Start({ query }) {
  const { data, error } = useLive("start", { every: 0 });
  if (!data) return html`<${Waiting} error=${error} />`;
  if (!data.repos.length) {
    return html`<h1>New run</h1>
      <${Empty} title="This home has no repository yet">
        <p>The page starts runs only where one has run before. Start the first in a terminal, in your repository.</p>
        <${Command} text=${'jumar run fix --input task="..." --agent PROVIDER:MODEL'} />
      <//>`;
  }
  const chosen = data.packages.find((each) => each.key === query.package) ?? data.packages[0];
  const repos = data.repos.map((repo) => repo ?? NO_REPO);
  const likely = chosen.repos.length ? (chosen.repos[0] ?? NO_REPO) : (data.repos.find(Boolean) ?? NO_REPO);
  const repo = repos.includes(query.repo) ? query.repo : likely;
  const named = ({ name, file, is_shipped: isShipped, repos: [used] }) =>
    `${name} · ${isShipped ? "ships with Jumar" : (file ?? `as it last ran${used ? ` in ${used}` : ""}`)}`;
  const go = (change) => replace(link(["start"], { package: chosen.key, repo: query.repo, ...change }));
  return html`<div class="start">
    <h1>New run</h1>
    <section class="panel"><div class="body pair">
      <${Pick} label="Workflow" value=${chosen.key} options=${data.packages.map((each) => [each.key, named(each)])}
        onPick=${(key) => go({ package: key })} />
      <${Pick} label="Repository" value=${repo} onPick=${(repo) => go({ repo })}
        options=${repos.map((each) => [each, each === NO_REPO ? "None" : `${format.baseName(each)} · ${each}`])} />
    </div></section>
    <${Loaded} key=${chosen.key} chosen=${chosen} repo=${repo === NO_REPO ? null : repo} />
  </div>`;
}

export function Pick({ label, help, value, options, onPick, required }) {
  const id = useId();
  return html`<div class="field">
    <label for=${id}><span class="name">${label}</span>${help && html`<span class="help">${help}</span>`}</label>
    <select id=${id} value=${value} required=${required} onChange=${({ target }) => onPick(target.value)}>
      ${options.map(([key, name]) => html`<option key=${key} value=${key}>${name}</option>`)}
    </select>
  </div>`;
}

function Loaded({ chosen, repo }) {
  const { data, error } = useLive(path(["start", "form"], { package: chosen.key, repo }), { every: 0 });
  return data ? html`<${Form} form=${data} chosen=${chosen} repo=${repo} />` : html`<${Waiting} error=${error} />`;
}

function Form({ form, chosen, repo }) {
  const store = useKept(`start ${chosen.key}`);
  const [{ agents = {} }, keep] = store;
  const { fields, read, controls } = useInputs(form.inputs, form.defaults, store);
  const agentOf = ({ selector, configured, last }) =>
    form.agents.includes(agents[selector]) ? agents[selector] : configured ? "" : (last ?? "");

  const start = useStart("deliveries", form.name, store, () => ({
    package: chosen.key,
    repo,
    inputs: read(fields),
    agents: Object.fromEntries(form.roles.filter(agentOf).map((role) => [role.selector, agentOf(role)])),
  }));

  // The first choice also fills in the Roles that have no agent yet.
  function bind(role, agent) {
    const open = form.roles.filter((each) => each === role || !(agentOf(each) || each.configured));
    keep({ agents: { ...agents, ...Object.fromEntries(open.map((each) => [each.selector, agent])) } });
  }
  return html`<form onSubmit=${start.submit} onKeyDown=${submitOnShortcut} aria-label="New run of ${form.name}">
    ${form.description && html`<p class="dim prose">${form.description}</p>`}
    ${fields.length > 0 && html`<section class="panel">
      <header><h2>Inputs</h2></header>
      <div class="body">${controls}</div>
    </section>`}
    ${form.roles.length > 0 && html`<section class="panel">
      <header>
        <h2>Agents</h2><span class="dim">Those that this home has used, and those in <code>jumar.toml</code></span>
      </header>
      <div class="body pair">
        ${form.roles.map(
          (role) => html`<${Pick} key=${role.selector} label=${role.selector} value=${agentOf(role)}
            required=${!role.configured} onPick=${(agent) => bind(role, agent)}
            options=${[
              ["", role.configured ? `${role.configured}, from jumar.toml` : "Choose…"],
              ...form.agents.map((name) => [name, name]),
            ]} />`,
        )}
      </div>
    </section>`}
    <${LastTry} start=${start} store=${store} />
    <footer>
      <button class="primary" aria-busy=${start.isSending}>
        <${Icon} name=${start.isSending ? "spinner" : "play"} />Start
      </button>
      <span class="dim">
        ${repo && "It starts from the commit that is checked out there, in a worktree of its own. "}
        ${form.copy.length > 0 && `As last time, it copies ${form.copy.join(", ")}.`}
      </span>
    </footer>
  </form>`;
}
