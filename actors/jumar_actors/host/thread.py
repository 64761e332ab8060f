"""One frame, as an engine sees it: run the visit at its position, then commit that visit."""

from jumar_actors.host.run import Run
from jumar_actors.host.steps.stopping import hold_if_draining
from jumar_actors.host.steps.visit import run_visit
from jumar_actors.kernel import clock
from jumar_actors.language import types
from jumar_actors.language.rules.frame import Frame
from jumar_actors.storage.throttle import WriteThrottle
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import Choice, Step


class FrameThread:
    def __init__(self, run: Run, frame: Frame, cancelled: bool) -> None:
        self.snapshot = run.plan.manifest.snapshot
        self.frame = frame
        self._run = run
        self._cancelled = cancelled
        self._throttle = WriteThrottle.current()
        self._entered = clock.now()

    async def visit(self) -> Commit:
        if not self._cancelled:
            if turn := self._throttle.turn():
                await turn
            if self._run.parts.drain.is_on and self.frame.step.kind.does_work:
                await hold_if_draining(self._run)
        return await run_visit(self._run, self.frame, self._cancelled)

    async def commit(self, commit: Commit, checkpoint: bytes | None) -> None:
        run, frame, step = self._run, self.frame, self.frame.step
        if commit.target not in frame.graph.edges[commit.step]:
            raise Refused("undeclared_target", f"Step {commit.step} may not go to {commit.target!r}.")
        await run.log.commit(commit, checkpoint)
        frame.apply(commit)
        if run.spans:
            run.spans.step(frame, step, commit.key, self._entered, commit.error, commit.target)
            self._entered = clock.now()
        if commit.event and commit.error:
            at = "setup" if commit.error.code == "setup_failed" else commit.step
            run.emit("raised", at, f"{commit.event} -> {commit.target}: {commit.error.message}", commit.key)
        else:
            run.emit("committed", commit.step, f"{_deciding_field(step, commit)}-> {commit.target}", commit.key)

    def checkpoint(self) -> bytes | None:
        return self._run.log.checkpoint(self.frame.key)


def _deciding_field(step: Step, commit: Commit) -> str:
    """The field of the result that chose the next step, if one did."""
    field = step.next.expression.removeprefix("result.") if isinstance(step.next, Choice) else None
    if field is None or not isinstance(commit.result, dict) or field not in commit.result:
        return ""
    value = commit.result[field]
    return f"({field}: {value if isinstance(value, str) else types.to_text(value)}) "
