"""Invocation's child for one attempt of an agent.

A turn runs in this order: check the capability, take a slot, journal the intent, let the Provider play it to
its end, journal the outcome, reply. So a journal that holds an intent and no outcome means that the turn may
have done anything, and it is never run again unless the Host says to continue.
"""

from contextlib import nullcontext, suppress

from msgspec.structs import replace

from jumar_actors.invocation import journal, pauses
from jumar_actors.invocation.journal import Brief
from jumar_actors.invocation.shared import InvocationParts
from jumar_actors.invocation.turn import UNSUMMED, Turn
from jumar_actors.kernel import clock
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.providers import asking
from jumar_actors.providers.catalog import entry_of
from jumar_actors.providers.interface import AttemptProgress, PlayTurn
from jumar_actors.system.environment import Environment
from jumar_actors.system.witness import witnessed
from jumar_schemas.base import Frozen
from jumar_schemas.channels.host_invocation import (
    AgentTask,
    Asked,
    ContinueAction,
    Failed,
    Outcome,
    Paused,
    StartAction,
    Unknown,
)
from jumar_schemas.errors import Refused
from jumar_schemas.workspace import ANY_ATTEMPT


class _AlreadyBegun(Exception):
    """The journal already knows the attempt, or its Delivery has retired."""


class _Login(Frozen, frozen=True):
    provider: str
    model: str
    """Vendors limit each model by itself."""
    settings: str
    secrets: list[str]
    variables: list[tuple[str, str]]
    """A tenant's own, since any of them may choose the account."""


class AttemptChild(Child):
    def __init__(self, shared: InvocationParts) -> None:
        self._shared = shared

    def handlers(self) -> Handlers:
        return {StartAction: self._start, ContinueAction: self._continue}

    async def _start(self, message: StartAction) -> Outcome:
        delivery, dispatch = message.delivery, message.dispatch
        self._verify(delivery, dispatch)
        # A replay must not need a key or a slot. A Provider with no model skips this look-up: its intent finds replays.
        if not (entry_of(dispatch.agent.provider).asks_model and self._shared.journal.find(delivery, dispatch.attempt)):
            with suppress(_AlreadyBegun):
                return await self._run(delivery, dispatch, None, AttemptProgress())
        known = self._shared.journal.find(delivery, dispatch.attempt)
        assert known
        return await self._latest(delivery, dispatch, known[1])

    async def _continue(self, message: ContinueAction) -> Outcome:
        delivery, dispatch = message.delivery, message.dispatch
        self._verify(delivery, dispatch)
        known = self._shared.journal.find(delivery, dispatch.attempt)
        if not known or known[1].turn < message.turn:
            raise Refused("unknown_turn", f"{delivery} has no turn {message.turn} of the attempt {dispatch.attempt}.")
        position, progress = known
        latest = await self._latest(delivery, dispatch, progress)
        following = replace(progress, turn=message.turn + 1, outcome=None)
        match latest:
            case Asked(turn=message.turn) if message.answer is not None:
                text = asking.go_on(following, latest, message)
                following.message = self._shared.hiding(delivery, dispatch.agent).redact(text)
                following.has_message = False
                return await self._run(delivery, dispatch, position, following)
            case Paused(turn=message.turn) if message.answer is None:
                if message.afresh:
                    following.hold = replace(latest.hold, since=clock.now(), until=clock.now(), tries=0)
                return await self._run(delivery, dispatch, position, following, afresh=message.afresh)
            case Unknown(turn=message.turn, resumable=True) if message.answer is None:
                return await self._run(delivery, dispatch, position, following, interrupted=True)
        return latest

    def _verify(self, delivery: str, dispatch: AgentTask) -> None:
        granted = dispatch.capability.authority
        signed = self._shared.signer.verifies(granted, dispatch.capability.signature)
        for fits, flaw in (
            (signed, "was not signed in this home"),
            (granted.delivery == delivery, "is for another Delivery"),
            (
                granted.attempt == dispatch.attempt or (granted.attempt, granted.access) == (ANY_ATTEMPT, "none"),
                "is for another attempt",
            ),
            (granted.savepoint == dispatch.savepoint, "is for another savepoint"),
        ):
            if not fits:
                why = f"The workspace capability for {dispatch.attempt} of {delivery} {flaw}. Nothing was started."
                raise Refused("invalid_capability", why)

    async def _latest(self, delivery: str, dispatch: AgentTask, progress: AttemptProgress) -> Outcome:
        spent = self._shared.journal.spent(delivery)
        hold = progress.hold if isinstance(progress.outcome, Paused) and progress.login else None
        if hold and hold.until and progress.login != self._login(dispatch):
            # Another account has a limit of its own.
            return Paused(turn=progress.turn, hold=replace(hold, until=clock.now()), spent=spent)
        if progress.outcome:
            return replace(progress.outcome, spent=spent, typed_into=progress.typed_into)
        await self._shared.clear_up(delivery, dispatch.attempt, dispatch.agent, dispatch.session)
        return Unknown(turn=progress.turn, resumable=True, spent=spent, typed_into=progress.typed_into)

    async def _run(
        self,
        delivery: str,
        dispatch: AgentTask,
        position: int | None,
        progress: AttemptProgress,
        *,
        interrupted: bool = False,
        afresh: bool = False,
    ) -> Outcome:
        agent, own = dispatch.agent, self._shared.environment.of_running(delivery)
        await own.refresh()
        with own.in_use():
            play, asks_model = self._shared.provider(agent.provider).open(agent), entry_of(agent.provider).asks_model
            slots = self._shared.services.processes.slots
            async with slots.hold("agents", dispatch.step, dispatch.traceparent) if asks_model else nullcontext():
                with await self._record_intent(delivery, dispatch, position, progress) as turn:
                    turn.was_interrupted = interrupted
                    if asks_model:
                        turn.endpoint = pauses.EndpointHealth(
                            self._shared.store, delivery, agent, self._login(dispatch)
                        )
                        # An agent that was cut short is told so at once, since a later turn would not know of it.
                        if not (afresh or interrupted) and (hold := turn.endpoint.shared_hold(progress.hold)):
                            return await turn.end(turn.paused(hold))
                    if entry_of(agent.provider).starts_program:
                        return await _play_witnessed(play, turn)
                    return await turn.end(await play(turn))

    def _login(self, dispatch: AgentTask) -> str:
        """Names the account that pays. It is keyed with the home's secret, so it tells nothing of a credential."""
        agent = dispatch.agent
        own = self._shared.environment.of_running(dispatch.capability.authority.delivery)
        with own.in_use():
            secrets = sorted(self._shared.provider(agent.provider).hiding(Environment.empty(), agent).secrets())
        variables = sorted((own.given or {}).items())
        return self._shared.signer.sign(_Login(agent.provider, agent.model, agent.settings, secrets, variables))

    async def _record_intent(
        self, delivery: str, dispatch: AgentTask, position: int | None, progress: AttemptProgress
    ) -> Turn:
        """With no position, the attempt is new."""
        if entry_of(dispatch.agent.provider).starts_program:
            self._shared.environment.of_running(delivery).read_files()
        environment = self._shared.hiding(delivery, dispatch.agent).allowing(dispatch.secrets)
        if environment.secrets():
            dispatch = _without_secrets(dispatch, environment)
        if position is None:
            brief = Brief(dispatch.agent, dispatch.session, dispatch.instructions, dispatch.prompt)
            position = await self._shared.journal.begin(delivery, dispatch.attempt, dispatch.step, brief)
            if position is None:
                raise _AlreadyBegun
        else:
            await self._shared.store.write(*journal.set_progress(delivery, dispatch.attempt, progress))
        return Turn(self._shared, dispatch, position, progress, environment)


def _without_secrets(dispatch: AgentTask, environment: Environment) -> AgentTask:
    instructions, prompt, follow_up = map(
        environment.redact, (dispatch.instructions, dispatch.prompt, dispatch.follow_up or "")
    )
    variables = tuple(environment.without_secrets(dict(dispatch.variables)).items())
    return replace(dispatch, instructions=instructions, prompt=prompt, follow_up=follow_up or None, variables=variables)


async def _play_witnessed(play: PlayTurn, turn: Turn) -> Outcome:
    """A program that was ended by a signal to all children of this process has not failed: its end is unknown."""
    async with witnessed() as witness:
        outcome = await play(turn)
        has_died = isinstance(outcome, Failed) and outcome.code == "agent_failed"
        if not (has_died and await witness.was_signalled(is_likely=True)):
            return await turn.end(outcome)
        ended = await turn.end(Unknown(turn=turn.progress.turn, resumable=True, spent=UNSUMMED))
        return replace(ended, was_signalled=True)
