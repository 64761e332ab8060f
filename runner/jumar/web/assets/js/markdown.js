// Markdown from agents and users. The library only parses it: each token becomes an element from a short list, or text.
// So there is no HTML and no image. People approve what they read here, so no text may drop out of sight either.

import markdownIt from "../vendor/markdown-it.js";
import * as format from "./format.js";
import { html, useMemo, useState } from "./html.js";
import { Copy, Text } from "./parts.js";

/** A longer text is mostly a program's output, and would make the page slow. */
const MAX_LENGTH = 200_000;
const MAX_DEPTH = 40;
const TAGS = new Set("p ul ol li blockquote table thead tbody tr th td em strong s".split(" "));
const WEB = /^(https?|mailto):/i;

// A link's definition would not be shown, and a row of = or - in a program's output is no heading.
const parser = markdownIt({ html: false, maxNesting: 2 * MAX_DEPTH }).disable(["reference", "lheading"]);

function element(token, children) {
  const { tag, markup } = token;
  if (tag === "a") return linked(token, token.attrGet("href"), children);
  // In a text about code, this is far more often `__init__.py` than bold.
  if (markup === "__") return [markup, children, markup];
  // The page has h1 and h2.
  if (/^h\d$/.test(tag)) return html`<${`h${Math.min(Number(tag[1]) + 2, 6)}`}>${children}<//>`;
  if (token.hidden || !TAGS.has(tag)) return children;
  const align = token.attrGet("style")?.match(/right|center/)?.[0];
  return html`<${tag} start=${token.attrGet("start")} class=${align}>${children}<//>`;
}

/** It always says where it leads. Only a link to the web can be followed. */
function linked(token, target, children) {
  const isBare = token.markup === "autolink";
  const note = [!isBare && target, token.attrGet("title")].filter(Boolean).join(" ");
  return [
    WEB.test(target) ? html`<a href=${target} target="_blank" rel="noopener noreferrer">${children}</a>` : children,
    note && html` <span class="target">(${note})</span>`,
  ];
}

function leaf(token) {
  switch (token.type) {
    case "inline":
      return nodes(token.children);
    case "image":
      return linked(token, token.attrGet("src"), ["Image: ", token.content]);
    case "code_inline":
      return html`<code>${token.content}</code>`;
    case "fence":
    case "code_block":
      return html`<pre>${token.info && html`<span class="language">${token.info}</span>`}${token.content}</pre>`;
    case "softbreak":
    case "hardbreak":
      return "\n";
    case "hr":
      return html`<hr />`;
    default:
      return token.content;
  }
}

function nodes(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting === 1) open.push({ token, children: [] });
    else {
      const done = token.nesting === -1 && open.pop();
      open.at(-1).children.push(done ? element(done.token, done.children) : leaf(token));
    }
  }
  return open[0].children;
}

/** The parser drops what is nested too deeply, and the cells of a row that is longer than its table's heading. */
function losesText(text, tokens) {
  const isDeep = (token) => token.level > MAX_DEPTH || token.children?.some(isDeep);
  const lines = text.split(/\r\n?|\n/);
  const hasLostCell = (token, at) => {
    if (token.type !== "tr_open") return false;
    let cells = 0;
    while (tokens[++at].type !== "tr_close") cells += tokens[at].type === "inline";
    const row = lines[token.map[0]].replace(/^[\s>]*\|?|\|\s*$/g, "");
    return row.split(/(?<!\\)\|/).length > cells;
  };
  return tokens.some(isDeep) || tokens.some(hasLostCell);
}

/** Null for a text that can be shown only as it was written. */
export function rendered(written) {
  if (written.length > MAX_LENGTH) return null;
  const text = format.uncoloured(written);
  const tokens = parser.parse(text, {});
  return losesText(text, tokens) ? null : html`<div class="markdown">${nodes(tokens)}</div>`;
}

/** Whether Markdown would make any difference to it. */
export const hasMarkup = (text) => /[`*[|]|<\w+:|~~|\b_|^ {0,3}(#|>|[-+] |\d+[.)] |-{3})/m.test(text);

export function AsWritten({ isOn, onFlip }) {
  return html`<button type="button" class="plain small as-written" aria-pressed=${isOn} onClick=${() => onFlip(!isOn)}>
    ${isOn ? "Show as Markdown" : "Show as written"}
  </button>`;
}

/** A whole document, such as an Artifact. */
export function Markdown({ text, label }) {
  const [isPlain, setPlain] = useState(false);
  const body = useMemo(() => hasMarkup(text) && !/^\s*[{<]/.test(text) && rendered(text), [text]);
  if (!body) return html`<${Text} text=${text} label=${label} />`;
  return html`<div class="document">
    <div class="corner">
      <${AsWritten} isOn=${isPlain} onFlip=${setPlain} />${!isPlain && html`<${Copy} text=${text} label=${label} />`}
    </div>
    ${isPlain ? html`<${Text} text=${text} label=${label} />` : html`<div role="region" aria-label=${label}>${body}</div>`}
  </div>`;
}
