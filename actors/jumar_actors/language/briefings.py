"""A question that carries its evidence: what an agent must give, and how a person reads it."""

from string import ascii_uppercase
from typing import Any

from jumar_actors.language import types
from jumar_schemas.questions import Alternative, Briefing

MAX_OPTIONS = 8
MAX_EVIDENCE = 12
MAX_TEXT = 4000


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "question": _text("The one thing that the person is to decide."),
        "evidence": {
            "type": "array",
            "items": {"type": "string"},
            "description": f"1 to {MAX_EVIDENCE} findings: where you looked, what is there, and what it leaves open.",
        },
        "options": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"label": _text("A few words."), "consequence": _text("What follows from it.")},
                "required": ["label", "consequence"],
            },
            "description": f"2 to {MAX_OPTIONS} answers that you could go on with.",
        },
        "recommended": _text("The label of the option that you would take."),
        "depends": _text("What in the work depends on the answer."),
        "reply": _text("Only if the person asked back: your reply to them."),
    },
    "required": ["question", "evidence", "options", "depends"],
}
"""It states its limits in words, since some programs take other limits out of a tool's schema."""


def read(given: Any) -> Briefing:
    """Raises `ValueError`, which says what is missing."""
    if isinstance(given, dict):
        given = {name: value for name, value in given.items() if value is not None}  # as models leave a field out
    if why := types.problem(types.to_text(SCHEMA), given):
        raise ValueError(why)
    options = tuple(
        Alternative(" ".join(each["label"].split()), each["consequence"].strip()) for each in given["options"]
    )
    labels = {each.label.casefold(): each.label for each in options}
    texts = {"question": [given["question"]], "evidence": given["evidence"], "depends": [given["depends"]]}
    texts["options"] = [text for each in options for text in (each.label, each.consequence)]
    for name, some in texts.items():
        if not all(0 < len(text.strip()) <= MAX_TEXT for text in some):
            raise ValueError(f"{name} has a text that is empty, or longer than {MAX_TEXT:,} characters")
    if not 1 <= len(given["evidence"]) <= MAX_EVIDENCE:
        raise ValueError(f"evidence needs 1 to {MAX_EVIDENCE} findings")
    if not 2 <= len(options) <= MAX_OPTIONS or len(labels) < len(options):
        raise ValueError(f"options needs 2 to {MAX_OPTIONS} entries, each with a label of its own")
    if (wanted := " ".join(given.get("recommended", "").split()).casefold()) and wanted not in labels:
        raise ValueError(f"recommended must be the label of an option: {', '.join(labels.values())}")
    evidence = tuple(map(str.strip, given["evidence"]))
    return Briefing(given["question"].strip(), evidence, options, labels.get(wanted), given["depends"].strip())


def as_text(briefing: Briefing) -> str:
    """Options have letters, since a number could be the answer itself. The agent is shown the same letters."""
    options = (
        f"{letter}. {each.label}{' (recommended)' if each.label == briefing.recommended else ''}: {each.consequence}"
        for letter, each in zip(ascii_uppercase, briefing.options, strict=False)
    )
    parts = {
        "Evidence": [f"- {each}" for each in briefing.evidence],
        "Options": list(options),
        "What depends on it": [briefing.depends] if briefing.depends else [],
        "Asked back": [
            line for each in briefing.dialogue for line in (f"Person: {each.asked}", f"Agent: {each.reply}")
        ],
    }
    # Further lines are indented, so that no text can pass for an option or for the person's words.
    blocks = (
        "\n  ".join([f"{title}:", *("\n    ".join(item.splitlines()) for item in items)])
        for title, items in parts.items()
        if items
    )
    return "\n\n".join([briefing.question, *blocks])


def chosen(briefing: Briefing, typed: str) -> str:
    """The label of the option whose letter was typed. Any other text stays as it is."""
    labels = [each.label for each in briefing.options]
    if typed.casefold() in map(str.casefold, labels):
        return typed
    return dict(zip(ascii_uppercase, labels, strict=False)).get(typed.upper(), typed)
