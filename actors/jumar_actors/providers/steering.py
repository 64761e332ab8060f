"""Brings a person's messages to an agent that is a program, also while it works."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import anyio

from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import task_group
from jumar_actors.providers.adapter import Session
from jumar_actors.providers.interface import AgentTurn
from jumar_schemas.told import Told

FROM_THE_PERSON = (
    "# From the person who runs this workflow\n\n{texts}\n\n"
    "This adds to the Action, and wins where the two differ. Your Role, the files that you may change, the checks and "
    "the type of your result are as before. Act on it, then submit your result, even if you did before."
)


@runtime_checkable
class Steerable(Protocol):
    """A `Session` whose program takes a message in the middle of a turn."""

    async def steer(self, text: str) -> bool:
        """Called beside `prompt`, which then succeeds only after the model has had the text. False: not just now."""


class Interrupted(Exception):
    """The turn was stopped for a message, and must be played again in the same session."""


def worded(messages: Sequence[Told]) -> str:
    return FROM_THE_PERSON.format(texts="\n\n".join(each.text for each in messages))


class Steering:
    """`progress.told` moves only once the session surely holds a message, so a crash or a pause loses none."""

    def __init__(self, turn: AgentTurn, may_interrupt: bool) -> None:
        self._turn = turn
        self._may_interrupt = may_interrupt
        self._in_prompt = self._sent = 0

    async def added_to(self, text: str) -> str:
        """The next prompt, with the messages that the session lacks."""
        progress = self._turn.progress
        news = await self._turn.messages(progress.told)
        self._in_prompt = self._sent = news[-1].number if news else progress.told
        return "\n\n".join(filter(None, (text, worded(news) if news else "")))

    def prompt_arrived(self) -> None:
        self._turn.progress.told = max(self._turn.progress.told, self._in_prompt)

    async def prompt(self, session: Session, text: str) -> bool:
        """True if a message has come that the agent has not had. Raises `Interrupted`."""
        has_ended = False
        async with task_group() as tasks:
            tasks.start_soon(self._watch, session, tasks.cancel_scope)
            await session.prompt(text)
            has_ended = True
            tasks.cancel_scope.cancel()
        if not has_ended:
            raise Interrupted
        self._turn.progress.told = self._sent
        return bool(await self._turn.messages(self._sent))

    async def _watch(self, session: Session, prompting: anyio.CancelScope) -> None:
        while True:
            await anyio.sleep(clock.poll_interval())
            if not (news := await self._turn.messages(self._sent)):
                continue
            if isinstance(session, Steerable):
                if await session.steer(text := worded(news)):
                    self._sent = news[-1].number
                    self._turn.sent(text, None)
            elif self._may_interrupt:
                prompting.cancel()
