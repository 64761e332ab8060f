// Each Artifact, with every version of it.

import { useLive } from "../api.js";
import { html, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Empty, Text, Waiting, When } from "../parts.js";
import { path } from "../router.js";

export function Artifacts({ delivery, version }) {
  const { data, error } = useLive(path(["deliveries", delivery, "artifacts"]), { every: 0, version });
  if (!data) return html`<${Waiting} error=${error} />`;
  if (!data.versions.length) return html`<${Empty} title="No Artifact has been produced" />`;
  return [...Map.groupBy(data.versions, (each) => each.name)].map(
    ([name, versions]) => html`<${Artifact} key=${name} versions=${versions} />`,
  );
}

function Artifact({ versions }) {
  // A newer version is offered, and does not replace the one that is being read.
  const [index, setIndex] = useState(versions.length - 1);
  const { name, step, at, version } = versions[index];
  const sources = (version.sources ?? []).map(([source]) => source).join(", ");
  return html`<section class="panel" aria-label=${name}>
    <header>
      <${Icon} name="file" />
      <h2>${name}</h2>
      <span class="dim">by <code>${step}</code> <${When} at=${at} />${sources && `, from ${sources}`}</span>
      <select class="last" aria-label="Version of ${name}" value=${index}
        onChange=${({ target }) => setIndex(Number(target.value))}>
        ${versions.map(
          ({ version }, at) => html`<option value=${at}>Version ${version.number} · ${version.state}</option>`,
        )}
      </select>
    </header>
    <${Text} text=${version.text} label=${name} />
  </section>`;
}
