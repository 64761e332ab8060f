"""One turn of an attempt while it runs: its clock, its log and its spending."""

import math
from typing import Self

from msgspec.structs import replace

from jumar_actors.invocation import journal
from jumar_actors.invocation.journal import Journal, Kind, NativeSession, Progress, Sent
from jumar_actors.invocation.spans import TurnSpans
from jumar_actors.kernel import clock, telemetry
from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.store import Statement
from jumar_actors.language import durations
from jumar_schemas.channels.host_invocation import Asked, Completed, Dispatch, Failed, Outcome
from jumar_schemas.events import Emit, Event
from jumar_schemas.reports import Usage

MAX_NOTE = 2000
UNSUMMED = Usage()
"""Stands for an outcome's `spent`, which the actor fills in each time that it replies."""


class Turn:
    """Changes gather here until `save`, so that they commit together."""

    def __init__(
        self, book: Journal, dispatch: Dispatch, position: int, progress: Progress, secrets: Environment, emit: Emit
    ) -> None:
        self.dispatch = dispatch
        self.delivery = dispatch.capability.authority.delivery
        self.position = position
        self.progress = progress
        self.environment = secrets
        self._journal = book
        self._emit = emit
        self._unsaved: list[Statement] = []
        self._uncounted: tuple[str, ...] = ()
        self._has_spent = False
        self._since = clock.monotonic()
        tell, parent = telemetry.port(), dispatch.traceparent
        self._spans = TurnSpans(tell, dispatch, parent, progress.turn) if tell and parent else None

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
        text = self.environment.redact(text)
        return text if len(text) <= MAX_NOTE else f"{text[: MAX_NOTE // 2]} ... {text[-MAX_NOTE // 2 :]}"

    def note(self, text: str, kind: Kind = "note") -> None:
        text = self.clip(text)
        self._unsaved += journal.add_activity(self.delivery, self.dispatch.attempt, kind, text)
        self._emit(Event("activity", self.delivery, self.dispatch.step, text, self.dispatch.attempt))
        if self._spans and kind != "note":
            self._spans.heard(text if kind == "called" else None)

    def send(self, text: str, instructions: str | None) -> None:
        redact = self.environment.redact
        self._unsaved += journal.add_sent(
            self.delivery, self.dispatch.attempt, Sent(redact(text), redact(instructions))
        )

    def spend(self, tokens: int | None, cost: float | None, output_tokens: int | None = None) -> None:
        if self._spans:
            self._spans.spent(tokens, output_tokens)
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
        return replace(outcome, spent=await self.save())

    def completed(self, result: object) -> Completed:
        return Completed(result=result, spent=UNSUMMED)

    def asked(self, question: str) -> Asked:
        return Asked(turn=self.progress.turn, question=self.environment.redact(question), spent=UNSUMMED)

    def failed(self, code: str, why: str, *, retryable: bool, retry_after: float = 0) -> Failed:
        return Failed(code=code, why=self.clip(why), retryable=retryable, retry_after=retry_after, spent=UNSUMMED)

    def timed_out(self) -> Failed:
        why = f"The agent did not finish within the step's timeout of {durations.show(self.dispatch.timeout or 0)}."
        return self.failed("timeout", why, retryable=True)
