"""An agent's question with all that a person needs to decide it."""

from typing import Any

from jumar_schemas.base import Public

ASK_BACK = "ask_back"
"""`{"ask_back": TEXT}` in place of an answer puts a question to the agent."""


class Alternative(Public, frozen=True):
    label: str
    consequence: str


class Clarification(Public, frozen=True):
    """What the person asked back, and the agent's reply."""

    asked: str
    reply: str


class Briefing(Public, frozen=True):
    question: str
    evidence: tuple[str, ...] = ()
    """What the agent looked at, and why that does not settle it."""
    options: tuple[Alternative, ...] = ()
    recommended: str | None = None
    """The label of an option."""
    depends: str = ""
    """What depends on the answer."""
    dialogue: tuple[Clarification, ...] = ()


def asked_back(value: Any) -> str | None:
    """The person's own question, if that is what they gave in place of an answer."""
    text = value.get(ASK_BACK) if isinstance(value, dict) and len(value) == 1 else None
    return text if isinstance(text, str) else None
