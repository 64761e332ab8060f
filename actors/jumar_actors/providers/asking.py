"""The tool by which an agent asks a person, and what the agent is told when its session goes on."""

from typing import Any

from msgspec.structs import replace

from jumar_actors.language import briefings, types
from jumar_actors.providers.adapter import OwnTool
from jumar_actors.providers.interface import AgentTurn, AttemptProgress
from jumar_schemas.channels.host_invocation import Asked, ContinueAction, Outcome
from jumar_schemas.questions import Briefing, Clarification

ASK = "ask_question"
_ENDS_TURN = "The call ends your turn, and the answer comes as the next message."
PLAIN_TOOL = OwnTool(
    ASK,
    f"Ask a person one question. {_ENDS_TURN}",
    {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
    reply=None,
)
TOOL_WITH_EVIDENCE = OwnTool(
    ASK,
    f"Ask a person for one decision that you cannot settle by looking, and that changes the work. {_ENDS_TURN}",
    briefings.SCHEMA,
    reply=None,
)
ASK_AGAIN = (
    f"Call {ASK} again, with your reply in `reply`, and the question, evidence and options as they now stand. "
    "The decision is still theirs, so submit no result yet."
)


def plain_question(arguments: Any) -> str:
    """Whatever shape it came in, a person can read it."""
    try:
        given = types.parse(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return str(arguments)
    question = given.get("question") if isinstance(given, dict) else None
    return question if isinstance(question, str) and question.strip() else types.to_text(given)


def from_call(turn: AgentTurn, arguments: Any, said: str) -> Outcome:
    """Raises `ValueError` if the call lacks something. A model often `said` its reply just before the call."""
    given = types.parse(arguments) if isinstance(arguments, str) else arguments
    last = turn.progress.undecided
    reply = given.get("reply") if isinstance(given, dict) else None
    reply = (isinstance(reply, str) and reply.strip()) or said.strip()
    if last and isinstance(given, dict):
        # What it leaves out stands as it was.
        kept = {
            name: value for name, value in last.to_dict().items() if name != "recommended" or "options" not in given
        }
        given = kept | {name: value for name, value in given.items() if value is not None}
    if last and not reply:
        raise ValueError("reply is missing, and the person has asked back")
    return briefed(turn, briefings.read(given), reply)


def briefed(turn: AgentTurn, briefing: Briefing, reply: str) -> Outcome:
    """`reply` is to what the person asked back, if they did."""
    if last := turn.progress.undecided:
        *earlier, latest = last.dialogue
        reply = types.clip(reply, 2 * briefings.MAX_TEXT)
        briefing = replace(briefing, dialogue=(*earlier, Clarification(latest.asked, reply)))
    return turn.asked(briefing)


def go_on(progress: AttemptProgress, asked: Asked, message: ContinueAction) -> str:
    """Updates `progress` for the turn after a question, and gives the agent's next message."""
    if asked.flaw:
        progress.questions -= 1
        progress.repairs += 1
        shape = types.to_text(briefings.SCHEMA)
        return f"Your question was not shown to the person: {asked.flaw}. Call {ASK} again, to fit: {shape}"
    if asked.briefing:
        progress.repairs, progress.undecided = 0, None
    if not (asked.briefing and message.asks_back):
        return f"You asked: {asked.question}\n\nThe answer: {message.answer}\n\nGo on with the work."
    progress.questions -= 1  # it is still the same question
    dialogue = (*asked.briefing.dialogue, Clarification(message.answer or "", ""))
    progress.undecided = replace(asked.briefing, dialogue=dialogue)
    return (
        f"You asked: {asked.question}\n\nThe person has not answered, and asks back: {message.answer}\n\n"
        f"Look up what you need. {ASK_AGAIN}"
    )
