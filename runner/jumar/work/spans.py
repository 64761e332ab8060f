"""One span for each call that drives an Execution, under the caller's span or in a trace of its own."""

import secrets

from jumar.observation.switch import current_traceparent
from jumar.work.model import Execution
from jumar_actors.kernel import clock, telemetry
from jumar_schemas.telemetry import Attributes, Span, below


class DriveSpan:
    def __init__(self, tell: telemetry.Port, work: str, provider: str) -> None:
        self._tell = tell
        self._provider = provider
        self._about: Attributes = {"jumar.work": work, "jumar.work.provider": provider}
        self._parent = current_traceparent()
        self._context = below(self._parent or f"00-{secrets.token_hex(16)}-{'0' * 16}-01", secrets.token_hex(8))
        self._started = clock.now()

    def begun(self, execution: str) -> None:
        self._about = {**self._about, "jumar.execution": execution}
        name, now = f"started {self._provider}", clock.now()
        self._tell(Span(name, below(self._context, name), self._context, now, now, self._about))

    def ended(self, execution: Execution | None, error: str | None = None) -> None:
        about = dict(self._about)
        if execution:
            phase, outcome = execution.projection.phase, execution.projection.outcome
            about |= {"jumar.execution.phase": phase, "jumar.execution.outcome": outcome}
            about["jumar.execution.native_id"] = execution.native.native_id if execution.native_refs else None
            error = "failed" if outcome == "failed" else None
        name = f"execution {self._provider}"
        self._tell(Span(name, self._context, self._parent, self._started, clock.now(), about, error))
