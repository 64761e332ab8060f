// The search box. It searches as a person types, once they pause.

import { html, useEffect, useRef, useState } from "./html.js";
import { Icon } from "./icons.js";

const PAUSE = 250;

export function Search({ search = "", onSearch }) {
  const [text, setText] = useState(search);
  const sent = useRef(search);
  const latest = useRef();
  latest.current = onSearch;
  const send = () => text.trim() !== sent.current && latest.current((sent.current = text.trim()));
  // Back, or a link, has changed the search.
  useEffect(() => void (search !== sent.current && setText((sent.current = search))), [search]);
  useEffect(() => {
    const timer = setTimeout(send, PAUSE);
    return () => clearTimeout(timer);
  }, [text]);
  return html`<form class="find" role="search" onSubmit=${(event) => (event.preventDefault(), send())}>
    <${Icon} name="search" />
    <input type="search" value=${text} onInput=${({ target }) => setText(target.value.replace(/\s/g, " "))} maxlength="500"
      placeholder="Search" aria-label="Search by title, input, label, branch or id" autocomplete="off"
      title="Title, input, label, branch or id" spellcheck=${false} />
  </form>`;
}
