"""One turn of an attempt while it runs: its clock, its log and its spending."""

import math
from datetime import UTC, datetime
from typing import Any, Self

from msgspec import convert
from msgspec.structs import replace

from jumar_actors.invocation import journal, pauses
from jumar_actors.invocation.journal import Sent
from jumar_actors.invocation.shared import InvocationParts
from jumar_actors.invocation.spans import TurnSpans
from jumar_actors.kernel import clock, telemetry
from jumar_actors.kernel.threads import LARGE, in_thread_if_large
from jumar_actors.language import durations, types
from jumar_actors.language.briefings import as_text
from jumar_actors.providers.errors import InvalidResult, NeedsPerson, Unavailable
from jumar_actors.providers.interface import MAX_REPAIRS, AttemptProgress, LogKind, NativeSession
from jumar_actors.storage.store import Statement
from jumar_actors.system.environment import Environment
from jumar_schemas.base import JsonText
from jumar_schemas.channels.host_invocation import AgentTask, Asked, Completed, Failed, Hold, Outcome, Paused
from jumar_schemas.events import Event
from jumar_schemas.questions import Briefing
from jumar_schemas.reports import Pause, Usage
from jumar_schemas.told import Told

MAX_NOTE = 2000
UNSUMMED = Usage()
"""A placeholder for an outcome's `spent`, which is filled in each time that the outcome is sent."""


class Turn:
    """The Provider's `AgentTurn`. Changes gather here until `save`, so that they commit together."""

    def __init__(
        self,
        parts: InvocationParts,
        dispatch: AgentTask,
        position: int,
        progress: AttemptProgress,
        environment: Environment,
    ) -> None:
        self.dispatch = dispatch
        self.delivery = dispatch.capability.authority.delivery
        self.position = position
        self.progress = progress
        self.environment = environment
        self.was_interrupted = False
        self._journal = parts.journal
        self._emit = parts.emit
        self._messages = parts.messages
        self._unsaved: list[Statement] = []
        self._uncounted: tuple[str, ...] = ()
        self._has_spent = False
        self._since = self._heard_at = clock.monotonic()
        self._lost = 0.0
        self.endpoint: pauses.EndpointHealth | None = None
        """None if the Provider asks no model."""
        tell, parent = telemetry.port(), dispatch.traceparent
        self._spans = TurnSpans(tell, dispatch, parent, progress.turn) if tell and parent else None
        if self._spans:
            self.dispatch = replace(dispatch, variables=(*dispatch.variables, ("TRACEPARENT", self._spans.context)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._spans:
            self._spans.end(self.progress.outcome, self.progress.message, self.environment)

    def time_left(self) -> float:
        timeout = self.dispatch.timeout
        return math.inf if timeout is None else timeout - self.progress.worked

    def clip(self, text: str) -> str:
        """Redacts first, since a credential that was cut in two would no longer be found."""
        return types.clip(self.environment.redact(text), MAX_NOTE)

    def note(self, text: str, kind: LogKind = "note") -> None:
        text = self.clip(text)
        self._unsaved += journal.add_activity(self.delivery, self.dispatch.attempt, kind, text)
        self._emit(Event("activity", self.delivery, self.dispatch.step, text, self.dispatch.attempt))
        if self._spans and kind != "note":
            self._spans.heard(text if kind == "called" else None)

    def warn(self, text: str) -> None:
        """A note that whoever watches the run must see."""
        self._unsaved += journal.add_activity(self.delivery, self.dispatch.attempt, "note", self.clip(text))
        self._emit(Event("notice", self.delivery, self.dispatch.step, self.clip(text)))

    async def messages(self, after: int) -> list[Told]:
        """What a person has told this step, after the message with that number. Each is logged once."""
        step = self.dispatch.step
        # A script that stands in for a command has no Role.
        found = self._messages.read(self.delivery, after) if self.dispatch.role else []
        for each in found:
            if not each.taken_by and each.is_for(step):
                steps = [step] if each.step else self._journal.steps_at_work(self.delivery)
                await self._messages.take(self.delivery, each.number, steps)
        found = found and [each for each in self._messages.read(self.delivery, after) if step in each.taken_by]
        if news := [each for each in found if each.number > self.progress.told_in_log]:
            self.progress.told_in_log = news[-1].number
            for each in news:
                self._unsaved += journal.add_activity(
                    self.delivery, self.dispatch.attempt, "told", self.clip(each.text)
                )
                self._emit(
                    Event("activity", self.delivery, step, self.clip(f"told: {each.text}"), self.dispatch.attempt)
                )
            await self.save()
        return found

    def heard(self) -> None:
        """The model has replied."""
        self._heard_at = clock.monotonic()
        self.progress.has_message = self.progress.has_worked = True
        if self.endpoint:
            self._unsaved += self.endpoint.answered()
            self._unsaved += self.endpoint.release() if self.progress.hold else []
        self.progress.hold = self.progress.login = None

    def discount_wait(self) -> None:
        """A request has failed, so the time since the last reply does not count as work."""
        lost, self._heard_at = clock.monotonic() - self._heard_at, clock.monotonic()
        self.progress.worked -= lost
        self._lost += lost

    def sent(self, text: str, instructions: str | None) -> None:
        message = Sent(self.environment.redact(text), self.environment.redact(instructions))
        self._unsaved += journal.add_sent(self.delivery, self.dispatch.attempt, message)

    def spend(self, tokens: int | None, cost: float | None, output_tokens: int | None = None) -> None:
        if self._spans:
            self._spans.spent(tokens, output_tokens, cost)
        budget = self.dispatch.budget
        for what, limit, amount in (("tokens", budget.tokens, tokens), ("cost", budget.cost, cost)):
            if limit is not None and amount is None and what not in self._uncounted:
                self._uncounted += (what,)
                why = f"The agent of {self.dispatch.step} does not report its {what}, so the budget cannot stop it."
                self._emit(Event("notice", self.delivery, self.dispatch.step, why))
        if tokens != 0 or cost != 0:
            self._has_spent = True
            self._unsaved += journal.add_usage(self.delivery, self.dispatch.attempt, tokens, cost)

    def over_budget(self) -> Failed | None:
        """Counts what is saved, by parallel attempts too."""
        budget, spent = self.dispatch.budget, self._journal.spent(self.delivery)
        for what, limit, used in (
            ("tokens", budget.tokens, spent.counted_tokens),
            ("cost", budget.cost, spent.counted_cost),
        ):
            if limit is not None and used > limit:
                why = f"The agent was stopped: the budget for {what} is {limit}, and {round(used, 6)} is spent."
                return self.failed("budget_exhausted", why, retryable=False)
        return None

    def begin_repair(self, why: str) -> Failed | None:
        """Counts one more request to repair an invalid result. Gives the outcome instead if none may be made."""
        if stopped := self.over_budget():
            return stopped
        if self.progress.repairs == MAX_REPAIRS:
            return self.failed("invalid_result", why, retryable=True)
        self.note(f"{why} Asking for a repair.")
        self.progress.repairs += 1
        return None

    def session(self) -> NativeSession | None:
        return self._journal.session(self.delivery, self.dispatch.session)

    def set_session(self, session: NativeSession | None) -> None:
        self._unsaved += journal.set_session(self.delivery, self.dispatch.session, session)

    async def save(self) -> Usage:
        """Gives what the Delivery has spent by now."""
        now = clock.monotonic()
        self.progress.worked += now - self._since
        self._since = now
        changes, self._unsaved = self._unsaved, []
        changes += journal.set_progress(self.delivery, self.dispatch.attempt, self.progress)
        has_spent, self._has_spent = self._has_spent, False
        spent = await self._journal.record(self.delivery, changes)
        if has_spent:
            self._emit(Event("spent", self.delivery, self.dispatch.step, "", self.dispatch.attempt, spent))
        return spent

    async def end(self, outcome: Outcome) -> Outcome:
        self.progress.end(outcome)
        return replace(outcome, spent=await self.save(), lost=self._lost, typed_into=self.progress.typed_into)

    async def completed(self, result: Any, size: int = LARGE + 1) -> Completed:
        """Raises `InvalidResult`. Give the `size` in bytes if it is known, so that a small result needs no thread."""
        result = await in_thread_if_large(size, checked, self.dispatch.schema, result, self.environment)
        return Completed(result=result, spent=UNSUMMED)

    def asked(self, question: str | Briefing, flaw: str | None = None) -> Asked:
        redact, turn = self.environment.redact, self.progress.turn
        if isinstance(question, str):
            return Asked(turn=turn, question=redact(question), flaw=flaw, spent=UNSUMMED)
        briefing = convert(redact(question.to_dict()), Briefing)
        return Asked(turn=turn, question=as_text(briefing), briefing=briefing, spent=UNSUMMED)

    def pause_for(self, error: Unavailable | NeedsPerson) -> Paused:
        endpoint = self.endpoint
        if endpoint and pauses.names_a_reset(error):
            self._unsaved += endpoint.answered()
        has_answered = not endpoint or endpoint.has_answered
        hold = pauses.next_hold(self.progress.hold, error, self.clip(str(error)), has_answered=has_answered)
        self._unsaved += endpoint.share(hold) if endpoint else []
        return self.paused(hold)

    def paused(self, hold: Hold) -> Paused:
        self.discount_wait()
        self.progress.hold, self.progress.login = hold, self.endpoint.login if self.endpoint else None
        until = hold.until and f"Next try at {datetime.fromtimestamp(hold.until, UTC):%Y-%m-%d %H:%M:%S} UTC."
        text = f"{hold.why} {until or 'It needs a person.'}"
        pause = None
        if hold.until and hold.reason != "refused":
            pause = Pause(self.dispatch.step, hold.reason, datetime.fromtimestamp(hold.until, UTC))
        self._unsaved += journal.add_activity(self.delivery, self.dispatch.attempt, "paused", text, pause)
        return Paused(turn=self.progress.turn, hold=hold, spent=UNSUMMED)

    def failed(self, code: str, why: str, *, retryable: bool) -> Failed:
        return Failed(code=code, why=self.clip(why), retryable=retryable, spent=UNSUMMED)

    def timed_out(self) -> Failed:
        why = f"The agent did not finish within the step's timeout of {durations.show(self.dispatch.timeout or 0)}."
        return self.failed("timeout", why, retryable=True)


def checked(schema: JsonText, value: Any, environment: Environment) -> Any:
    """The value without credentials. That is what gets stored, so that is what must have the type."""
    why = types.json_problem(value)
    if not why:
        given, value = value, environment.redact(value)
        why = types.mismatch(schema, value) if value is given else types.problem(schema, value)
    if why:
        raise InvalidResult(f"The result is not valid: {why}.")
    return value
