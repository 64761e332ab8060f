"""The Invocation actor.

A turn runs in this order: check the capability, take a process slot, journal the intent, run the agent, see its
processes dead, journal the outcome, reply. So a journal that holds an intent and no outcome means that the turn may
have done anything, and it is never run again unless the Host says to continue.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from jumar_actors.invocation import journal, pauses
from jumar_actors.invocation.conversation import Conversation, answer_message
from jumar_actors.invocation.history import History
from jumar_actors.invocation.homes import Homes, scrub
from jumar_actors.invocation.journal import Brief, Journal, Progress
from jumar_actors.invocation.providers.registry import SCRIPT, hiding, open_realm
from jumar_actors.invocation.providers.script import Player
from jumar_actors.invocation.turn import UNSUMMED, Turn
from jumar_actors.kernel import clock, processes, retirement, values
from jumar_actors.kernel.actor import Actor, Handlers
from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.files import remove_for_good
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.signing import Signer
from jumar_actors.kernel.store import Migrations, open_store, statements
from jumar_actors.kernel.tasks import in_thread
from jumar_schemas.activation import Agent
from jumar_schemas.channels.coordinator_invocation import CancelActions, InspectActions, InspectPause, RetireActions
from jumar_schemas.channels.host_invocation import (
    AbortActions,
    Asked,
    ContinueAction,
    Dispatch,
    Failed,
    OpenRealms,
    Outcome,
    Paused,
    StartAction,
    Unknown,
)
from jumar_schemas.ending import Retired
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit
from jumar_schemas.ports import Resolver
from jumar_schemas.reports import Usage

_ABORTED = Failed(code="aborted", why="The attempt was aborted.", retryable=False, spent=UNSUMMED)
MIGRATIONS: Migrations = {1: (*journal.TABLES, values.TABLE, processes.TABLE, retirement.TABLE), 2: pauses.TABLES}


class _Begun(Exception):
    """The journal already knows the attempt, or its Delivery has retired."""


class Invocation(Actor):
    def __init__(
        self,
        home: Path,
        guest: Guest,
        signer: Signer,
        resolver: Resolver,
        environment: Environment,
        max_agents: int,
        emit: Emit,
    ) -> None:
        super().__init__()
        self._path = home / "invocation.db"
        self._homes = Homes(home / "invocation")
        self._guest = guest
        self._signer = signer
        self._player = Player(resolver)
        self._environment = environment
        self._for_scripts = environment
        self._max_agents = max_agents
        self._emit = emit

    def handlers(self) -> Handlers:
        return {
            OpenRealms: self._open_realms,
            StartAction: self._start,
            ContinueAction: self._continue,
            AbortActions: self._abort,
            CancelActions: self._cancel,
            InspectActions: self._inspect,
            InspectPause: lambda message: self._journal.pause(message.delivery),
            RetireActions: self._retire,
            **History(self._store).handlers(),
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._path, self._guest, *statements(MIGRATIONS)) as self._store:
            self._journal = Journal(self._store)
            self._processes = processes.Processes(self._store, self._max_agents)
            yield

    def _open_realms(self, message: OpenRealms) -> None:
        self._for_scripts = self._environment.also_hiding(())
        for agent in message.agents:
            if agent.provider == SCRIPT:
                self._player.check(agent)
            else:
                open_realm(agent)

    async def _start(self, message: StartAction) -> Outcome:
        delivery, dispatch = message.delivery, message.dispatch
        self._verify(delivery, dispatch)
        # A replay must need neither a key nor a slot. A script has neither, so its intent alone can tell.
        if dispatch.agent.provider == SCRIPT or not self._journal.find(delivery, dispatch.attempt):
            try:
                return await self._run(delivery, dispatch, None, Progress())
            except _Begun:
                pass
        known = self._journal.find(delivery, dispatch.attempt)
        assert known
        return await self._latest(delivery, dispatch, known[1])

    async def _continue(self, message: ContinueAction) -> Outcome:
        delivery, dispatch = message.delivery, message.dispatch
        self._verify(delivery, dispatch)
        known = self._journal.find(delivery, dispatch.attempt)
        if not known or known[1].turn < message.turn:
            raise Refused("unknown_turn", f"{delivery} has no turn {message.turn} of the attempt {dispatch.attempt}.")
        position, progress = known
        latest = await self._latest(delivery, dispatch, progress)
        following = replace(progress, turn=message.turn + 1, outcome=None)
        match latest:
            case Asked(turn=message.turn) if message.answer is not None:
                text = answer_message(latest.question, message.answer)
                following.message, following.has_message = self._hiding(dispatch.agent).redact(text), False
                return await self._run(delivery, dispatch, position, following)
            case Paused(turn=message.turn) if message.answer is None:
                if message.afresh:
                    following.hold = replace(latest.hold, since=clock.now(), until=clock.now(), tries=0)
                return await self._run(delivery, dispatch, position, following, afresh=message.afresh)
            case Unknown(turn=message.turn, resumable=True) if message.answer is None:
                return await self._run(delivery, dispatch, position, following, interrupted=True)
        return latest

    async def _abort(self, message: AbortActions) -> Usage:
        delivery = message.delivery
        await self.stop_jobs(delivery, lambda attempt: journal.is_within(attempt, message.within))
        for attempt, brief, progress in self._journal.open_attempts(delivery, message.within):
            await self._clear_up(delivery, attempt, brief.agent, brief.session)
            progress.end(_ABORTED)
            await self._store.write(*journal.set_progress(delivery, attempt, progress))
        return self._journal.spent(delivery)

    async def _cancel(self, message: CancelActions) -> None:
        delivery = message.delivery
        await self.stop_jobs(delivery)
        await self._processes.reap(delivery)
        for attempt, brief, _ in self._journal.open_attempts(delivery, ""):
            await self._clear_up(delivery, attempt, brief.agent, brief.session)

    def _inspect(self, message: InspectActions) -> Usage:
        return self._journal.spent(message.delivery)

    async def _retire(self, message: RetireActions) -> Retired:
        delivery = message.delivery
        folder = self._homes.of_delivery(delivery)

        async def remove_sessions() -> None:
            await self._processes.reap(delivery)
            await in_thread(remove_for_good, folder)

        return await retirement.retire(
            self._store,
            "invocation",
            delivery,
            message.authorization,
            journal.forget_sessions(delivery),
            remove_sessions if folder.exists() else None,
        )

    def _verify(self, delivery: str, dispatch: Dispatch) -> None:
        granted = dispatch.capability.authority
        signed = self._signer.verifies(granted, dispatch.capability.signature)
        for fits, flaw in (
            (signed, "was not signed in this home"),
            (granted.delivery == delivery, "is for another Delivery"),
            (granted.attempt == dispatch.attempt, "is for another attempt"),
            (granted.savepoint == dispatch.savepoint, "is for another savepoint"),
        ):
            if not fits:
                why = f"The workspace capability for {dispatch.attempt} of {delivery} {flaw}. Nothing was started."
                raise Refused("invalid_capability", why)

    async def _latest(self, delivery: str, dispatch: Dispatch, progress: Progress) -> Outcome:
        spent = self._journal.spent(delivery)
        hold = progress.hold if isinstance(progress.outcome, Paused) and progress.login else None
        if hold and hold.until and progress.login != pauses.login_of(dispatch.agent, self._signer):
            # Another account has a limit of its own.
            return Paused(turn=progress.turn, hold=replace(hold, until=clock.now()), spent=spent)
        if progress.outcome:
            return replace(progress.outcome, spent=spent)
        await self._clear_up(delivery, dispatch.attempt, dispatch.agent, dispatch.session)
        return Unknown(turn=progress.turn, resumable=True, spent=spent)

    async def _clear_up(self, delivery: str, attempt: str, agent: Agent, session: str) -> None:
        """Do what a turn that was cut short could not."""
        if agent.provider != SCRIPT:
            await self._processes.reap(delivery, attempt)
            await in_thread(scrub, self._homes.of_session(delivery, session), self._hiding(agent).secrets())

    async def _run(
        self,
        delivery: str,
        dispatch: Dispatch,
        position: int | None,
        progress: Progress,
        *,
        interrupted: bool = False,
        afresh: bool = False,
    ) -> Outcome:
        if dispatch.agent.provider == SCRIPT:
            self._player.script(dispatch.agent)
            with await self._intend(delivery, dispatch, position, progress) as turn:
                return await turn.end(await self._player.play(turn))
        else:
            realm = open_realm(dispatch.agent)
            async with self._processes.slot:
                with await self._intend(delivery, dispatch, position, progress) as turn:
                    login = pauses.login_of(dispatch.agent, self._signer)
                    turn.endpoint = pauses.Endpoint(self._store, delivery, dispatch.agent, login)
                    # An agent that was cut short is told so at once, since a later turn would not know of it.
                    if not (afresh or interrupted) and (hold := turn.endpoint.shared_hold(progress.hold)):
                        return await turn.end(turn.paused(hold))
                    conversation = Conversation(turn, realm, self._processes, self._homes)
                    return await turn.end(await conversation.run(interrupted=interrupted))

    async def _intend(self, delivery: str, dispatch: Dispatch, position: int | None, progress: Progress) -> Turn:
        """With no position, the attempt is new."""
        environment = self._hiding(dispatch.agent)
        if position is None:
            instructions, prompt = environment.redact([dispatch.instructions, dispatch.prompt])
            brief = Brief(dispatch.agent, dispatch.session, instructions, prompt)
            position = await self._journal.begin(delivery, dispatch.attempt, dispatch.step, brief)
            if position is None:
                raise _Begun
        else:
            await self._store.write(*journal.set_progress(delivery, dispatch.attempt, progress))
        return Turn(self._journal, dispatch, position, progress, environment, self._emit)

    def _hiding(self, agent: Agent) -> Environment:
        return self._for_scripts if agent.provider == SCRIPT else hiding(self._environment, agent)
