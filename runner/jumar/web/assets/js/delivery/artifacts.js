// Each Artifact, with every version of it. Each run of a sub-workflow has Artifacts of its own.

import { useLive } from "../api.js";
import { html, useState } from "../html.js";
import { Icon } from "../icons.js";
import { Markdown } from "../markdown.js";
import { Empty, Waiting, When } from "../parts.js";
import { path } from "../router.js";
import { Lines } from "./changes.js";

const scopeOf = ({ step }) => step.split("/").slice(0, -1).join("/");

export function Artifacts({ delivery, version }) {
  const { data, error } = useLive(path(["deliveries", delivery, "artifacts"]), { every: 0, version });
  if (!data) return html`<${Waiting} error=${error} />`;
  if (!data.versions.length) return html`<${Empty} title="No Artifact has been produced" />`;
  const all = data.versions.map((each, place) => ({ ...each, place }));
  const artifacts = [...Map.groupBy(all, (each) => `${each.frame} ${each.name}`).values()];
  const runs = Map.groupBy(artifacts, ([first]) => `${scopeOf(first)} ${first.name}`);
  const rank = ([first]) => (first.undone ? 2 : first.frame ? 1 : 0);
  // The key changes with each new version, so that what is shown starts from the latest again.
  return artifacts
    .toSorted((one, other) => rank(one) - rank(other))
    .map((versions) => {
      const alike = runs.get(`${scopeOf(versions[0])} ${versions[0].name}`);
      return html`<${Artifact} key=${versions.at(-1).place} delivery=${delivery} texts=${textsOf(versions)}
        run=${alike.length > 1 && alike.indexOf(versions) + 1} />`;
    });
}

/** Versions in a row that have one text count as one. */
function textsOf(versions) {
  const texts = [];
  for (const each of versions) {
    if (texts.at(-1)?.[0].version.digest === each.version.digest) texts.at(-1).push(each);
    else texts.push([each]);
  }
  return texts;
}

function named(text, texts) {
  const [first, last] = [text[0].version, text.at(-1).version];
  const states = text.map((each) => each.version.state).filter((state, at, all) => state !== all[at - 1]);
  const [{ version: earliest }] = texts.find(([each]) => each.version.digest === first.digest);
  return [
    first === last ? `Version ${first.number}` : `Versions ${first.number} to ${last.number}`,
    states.join(", then "),
    earliest !== first && `same text as ${earliest.number}`,
  ].filter(Boolean).join(" · ");
}

function Artifact({ delivery, texts, run }) {
  const [index, setIndex] = useState(texts.length - 1);
  const [since, setSince] = useState("");
  const [{ name, step, at, version, place }, { stale, undone }] = [texts[index][0], texts[index].at(-1)];
  const sources = [...new Set((version.sources ?? []).map(([source]) => source.split("#")[0]))].join(", ");
  const title = `${name}${scopeOf({ step }) && ` of ${scopeOf({ step })}`}${run ? `, run ${run}` : ""}`;
  const pick = ({ target }) => (setIndex(Number(target.value)), setSince(""));
  return html`<section class="panel artifact" aria-label=${title}>
    <header>
      <${Icon} name="file" />
      <h2>${title}</h2>
      ${undone && html`<span class="tag bad">rolled back</span>`}
      ${stale && html`<span class="tag warn">stale</span>`}
      ${index < texts.length - 1 && html`<span class="tag warn">not the latest</span>`}
      <span class="dim">
        by <code>${step}</code> <${When} at=${at} />${sources && `, from ${sources}`}${stale && ", which changed since"}
      </span>
      <span class="last versions">
        <select aria-label="Version of ${title}" value=${index} onChange=${pick}>
          ${texts.map((text, at) => html`<option value=${at}>${named(text, texts)}</option>`)}
        </select>
        ${index > 0 && html`<select aria-label="Compare ${title}" value=${since}
          onChange=${({ target }) => setSince(target.value)}>
          <option value="">Whole text</option>
          ${texts.slice(0, index).map(
            ([each]) => html`<option value=${each.place}>Changes since version ${each.version.number}</option>`,
          )}
        </select>`}
      </span>
    </header>
    ${since
      ? html`<${Compared} delivery=${delivery} query=${{ old: since, new: place }} />`
      : html`<${Markdown} text=${version.text} label=${name} />`}
  </section>`;
}

function Compared({ delivery, query }) {
  const { data, error } = useLive(path(["deliveries", delivery, "artifacts"], query), { every: 0 });
  if (!data) return html`<div class="body"><${Waiting} error=${error} /></div>`;
  return html`<${Lines} patch=${data.patch} lack="No line differs." />`;
}
