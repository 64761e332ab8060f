"""Scripted replies: what stands in for an agent in a dry run or a case."""

import functools
from pathlib import Path
from typing import Any, Literal

from jumar.package.yaml.document import parse
from jumar.package.yaml.nodes import Node, entries_of, items_of
from jumar.package.yaml.problems import Place, gathering
from jumar_actors.language import briefings, types
from jumar_actors.system.text import read_text
from jumar_schemas.errors import Refused
from jumar_schemas.questions import Briefing
from jumar_schemas.script import Reply, Script

_ERRORS: tuple[Literal["retryable", "fatal"], ...] = ("retryable", "fatal")


def load_script(path: Path) -> Script:
    """Raises `Refused`, which lists every problem."""
    try:
        return dict(_parse_script(str(path), read_text(path)))
    except Refused as refusal:
        raise Refused("invalid_script", refusal.message) from None


@functools.lru_cache(maxsize=16)
def _parse_script(file: str, text: str) -> Script:
    """Cached: every admission reads its script, and parsing costs more than a short Delivery does."""
    with gathering("invalid_script") as problems:
        return read_script(parse(text, Place(problems, file)))


def read_script(node: Node | None) -> Script:
    script = {}
    for step, entry in entries_of(node).items():
        if "." in step:
            entry.complain(f"{step!r} is not a step's id. Name a sub-workflow's step by its own id")
        if not entry.items():
            entry.complain(f"{step!r} needs at least one reply, such as {{result: {{summary: done}}}}")
        script[step] = tuple(map(_reply, entry.items()))
    return script


def _briefing(node: Node) -> tuple[Briefing, tuple[str, ...]]:
    """Its options are written LABEL: CONSEQUENCE."""
    required = ("question", "evidence", "options", "depends")
    fields = node.fields((*required, "recommended", "replies"), required)
    given: dict[str, Any] = {key: fields[key].text() for key in ("question", "depends", "recommended") if key in fields}
    given["evidence"] = [item.text() for item in items_of(fields.get("evidence"))]
    options = entries_of(fields.get("options"))
    given["options"] = [{"label": label, "consequence": entry.text()} for label, entry in options.items()]
    replies = tuple(item.text() or "" for item in items_of(fields.get("replies")))
    try:
        return briefings.read(given), replies
    except ValueError as error:
        if not node.place.problems.any:
            node.complain(str(error))
        return Briefing(""), replies


def _reply(node: Node) -> Reply:
    fields = node.fields(("write", "delete", "sleep", "outage", "limit", "ask", "result", "error", "usage"))
    usage = fields["usage"].fields(("tokens", "cost")) if "usage" in fields else {}
    if "result" in fields and "error" in fields:
        node.complain("a reply ends in a 'result' or an 'error', not both. Make it two replies")
    briefing, explanations = (
        _briefing(ask) if (ask := fields.get("ask")) and isinstance(ask.content, dict) else (None, ())
    )
    return Reply(
        write=tuple((path, entry.text() or "") for path, entry in entries_of(fields.get("write")).items()),
        delete=tuple(item.text() or "" for item in items_of(fields.get("delete"))),
        sleep=fields["sleep"].duration() if "sleep" in fields else 0,
        outage=fields["outage"].duration() if "outage" in fields else 0,
        limit=fields["limit"].duration() if "limit" in fields else 0,
        ask=briefing.question if briefing else ask.text() if ask else None,
        briefing=briefing,
        explanations=explanations,
        tokens=usage["tokens"].count(least=0) if "tokens" in usage else 0,
        cost=usage["cost"].amount() if "cost" in usage else 0,
        result=types.to_text(fields["result"].value()) if "result" in fields else None,
        error=fields["error"].choice(_ERRORS, "error") if "error" in fields else None,
    )
