// Every Work, newest first.

import { useLive } from "../api.js";
import { capitalized, shortened } from "../format.js";
import { html, useState } from "../html.js";
import { Command, Empty, Status, Tabs, Waiting, When } from "../parts.js";
import { link, path } from "../router.js";

const STATES = [undefined, "open", "completed", "abandoned"];

export function Works({ query: { state } }) {
  const [limit, setLimit] = useState(50);
  const { data, error } = useLive(path(["works"], { state, limit }), { every: 2000, keep: true });
  const tabs = STATES.map((each) => ({
    name: capitalized(each ?? "all"),
    current: each === state,
    href: link(["works"], { state: each }),
  }));
  return html`<div class="heading"><h1>Works</h1></div>
    <${Tabs} label="Which Works" tabs=${tabs} />
    ${
      !data
        ? html`<${Waiting} error=${error} />`
        : data.works.length
          ? html`<${Table} works=${data.works} />`
          : html`<${Empty} title="No ${state ?? ""} Works">
            <p>A Work is a goal, with the Deliveries and other runs that advance it.</p>
            <${Command} text=${'jumar work create "OBJECTIVE"'} />
          <//>`
    }
    ${data?.more && html`<div class="pager"><button onClick=${() => setLimit(limit * 2)}>Show older</button></div>`}`;
}

function Table({ works }) {
  return html`<table class="rows">
    <thead>
      <tr>
        <th class="state">State</th><th>Objective</th><th class="wide">Executions</th><th class="end">Created</th>
      </tr>
    </thead>
    <tbody>
      ${works.map(
        (work) => html`<tr key=${work.id}>
          <td><${Status} word=${work.state} /></td>
          <td class="title">
            <a href=${link(["works", work.id])}>${shortened(work.objective, 200)}</a> <code class="dim">${work.id}</code>
          </td>
          <td class="wide">${work.executions.length}</td>
          <td class="end dim"><${When} at=${work.created_at} /></td>
        </tr>`,
      )}
    </tbody>
  </table>`;
}
