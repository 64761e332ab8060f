"""Turns a step's summary into a commit message: a short subject, a blank line, and the rest."""

import re

MAX_SUBJECT = 72

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_HEADING = re.compile(r"#+ +(.*)|\*\*([^*]*)\*\*")
_EMPTY_HEADING = re.compile(r"(summary( of changes)?|changes( made)?|what (I )?changed|done):?", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)\. +(?=[A-Z`])")


def from_summary(summary: str) -> str:
    """Empty if the summary is."""
    first, _, rest = _CONTROL.sub("", summary).strip().partition("\n")
    subject = first.strip()
    if heading := _HEADING.fullmatch(subject):
        subject = (heading[1] or heading[2]).strip()
    if _EMPTY_HEADING.fullmatch(subject) and rest.strip():
        first, _, rest = rest.strip().partition("\n")
        subject = first.removeprefix("- ").removeprefix("* ").strip()
    more = ""
    if len(subject) > MAX_SUBJECT:
        subject, more = _split(subject)
    body = f"{more}\n{rest}".strip("\n")
    return f"{subject}\n\n{body}" if body else subject


def _split(line: str) -> tuple[str, str]:
    """After its first sentence if that fits, and otherwise the body needs the whole sentence."""
    if (end := _SENTENCE_END.search(line)) and 0 < end.start() <= MAX_SUBJECT:
        return line[: end.start()], line[end.end() :]
    return line[: MAX_SUBJECT - 3].rsplit(" ", 1)[0].rstrip() + "...", line
