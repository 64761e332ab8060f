"""The Host's part of a Delivery's trace. A span that began in an earlier run starts at the first fact under its key."""

from jumar_actors.host.log import Log
from jumar_actors.kernel import clock, telemetry
from jumar_actors.language.rules.frame import Frame
from jumar_schemas import address
from jumar_schemas.activation import Manifest
from jumar_schemas.ending import Ending
from jumar_schemas.reports import Error, Pause
from jumar_schemas.snapshot import Step
from jumar_schemas.telemetry import Attributes, Measure, Span, below, root_of, workflow_attributes


class Spans:
    def __init__(self, send: telemetry.Port, manifest: Manifest, log: Log) -> None:
        self._send = send
        self._delivery = manifest.delivery
        self._root = root_of(manifest)
        self._log = log

    def context(self, key: str) -> str:
        return below(self._root, key) if key else self._root

    def step(self, frame: Frame, step: Step, key: str, started: float, error: Error | None, target: str = "") -> None:
        kind = step.kind.name
        names = {"gen_ai.workflow.name": frame.graph.workflow.name, "jumar.step": step.id, "jumar.step.kind": kind}
        code = error.code if error else None
        span = self.part(f"step {step.id}", key, started, code, names | {"jumar.next": target or None})
        self._send(Measure("jumar.step.duration", span.ended - span.started, names | {"error.type": span.error}))

    def attempt(self, step: str, key: str, started: float, error: str | None) -> None:
        number = address.split_attempt(key)[1]
        self.part(f"attempt {step}", key, started, error, {"jumar.step": step, "jumar.attempt": number})

    def subworkflow(self, frame: Frame, started: float, ending: Ending) -> None:
        name = frame.graph.workflow.name
        error = None if ending.status == "success" else ending.error.code if ending.error else ending.status
        about = workflow_attributes(name)
        span = self.part(f"invoke_workflow {name}", frame.key, started, error, {**about, "jumar.status": ending.status})
        self._send(Measure("gen_ai.invoke_agent.duration", span.ended - span.started, {**about, "error.type": error}))

    def pause(self, pause: Pause, key: str, started: float) -> None:
        about = {"jumar.pause.reason": pause.reason, "jumar.step": pause.step}
        self.part(f"pause {pause.step}", key, started, None, {**about, "jumar.pause.until": pause.until.isoformat()})
        self._send(Measure("jumar.pause.duration", clock.now() - started, about))

    def part(
        self, name: str, key: str, started: float, error: str | None, attributes: Attributes, parent: str | None = None
    ) -> Span:
        """Its parent is the span of the enclosing address, unless another is given."""
        span = Span(
            name,
            self.context(key),
            self.context(address.parent(key) if parent is None else parent),
            self._log.first_recorded(key, started),
            clock.now(),
            {"jumar.delivery": self._delivery, **attributes},
            error,
        )
        self._send(span)
        return span
