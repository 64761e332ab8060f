"""Where a step runs, and one try at it."""

from dataclasses import dataclass
from pathlib import Path

from jumar_actors.host.run import Run
from jumar_actors.language.rules import decide
from jumar_actors.language.rules.frame import Frame
from jumar_schemas.address import AttemptAddress, VisitAddress
from jumar_schemas.snapshot import Step
from jumar_schemas.workspace import Capability


@dataclass(slots=True)
class StepContext:
    run: Run
    frame: Frame
    step: Step
    key: VisitAddress
    shared: bool
    """Others are in the worktree too, so this neither saves nor restores: their barrier does."""
    rejection: str | None = None
    """Why the barrier sent its branches round again."""

    @property
    def is_budgeted(self) -> bool:
        frames = (self.frame, self.run.root)
        return decide.is_budgeted(self.step, any(frame.over_budget or frame.cancelled for frame in frames))


@dataclass(slots=True)
class AttemptContext:
    visit: StepContext
    key: AttemptAddress
    capability: Capability
    rejection: str | None
    """Why the one before it did not commit."""
    label: str | None = None
    """What it is shown as, when it is not its step's own."""
    undone: str | None = None
    """The ref that keeps the files of the latest attempt that was rolled back."""

    @property
    def root(self) -> Path:
        return Path(self.capability.authority.root)
