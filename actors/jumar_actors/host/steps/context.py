"""What a kind of step is given (its visit, and each attempt), and what it gives back."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jumar_actors.host.run import Run
from jumar_actors.language.rules import decide
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas import address
from jumar_schemas.address import AttemptAddress, VisitAddress
from jumar_schemas.base import JsonText
from jumar_schemas.channels.host_custody import Builder
from jumar_schemas.snapshot import Step
from jumar_schemas.workspace import Capability, TypedInto


@dataclass(slots=True)
class StepContext:
    run: Run
    frame: Frame
    step: Step
    key: VisitAddress
    shared: bool
    """Other steps use the worktree at the same time, so only their barrier saves or restores it."""
    rejection: str | None = None
    """For a branch: why the last attempt of its parallel step was rejected."""

    @property
    def is_budgeted(self) -> bool:
        frames = (self.frame, self.run.root)
        return decide.is_budgeted(self.step, any(frame.over_budget or frame.cancelled for frame in frames))

    def lasting_key(self) -> str:
        """For the host's code: the same on every try of this visit, and different for any other."""
        manifest = self.run.plan.manifest
        # A branch's address has the number of its parallel step's attempt, which changes when that is tried again.
        place = self.key if self.step.next else f"{address.parent(address.parent(self.key))}/{self.step.id}"
        return f"{manifest.delivery}-{hashlib.sha256((manifest.nonce + place).encode()).hexdigest()[:24]}"


@dataclass(slots=True)
class AttemptContext:
    visit: StepContext
    key: AttemptAddress
    capability: Capability
    rejection: str | None
    """Why the attempt before it was rejected."""
    label: str | None = None
    """"setup" for an attempt of the workflow's setup, which belongs to no step."""
    undone: str | None = None
    """The ref that keeps the files of the latest attempt that was rolled back."""
    is_resumed: bool = False
    """An earlier run noted its start."""
    typed_into: TypedInto = ()
    """By its agent, so far."""
    builder: Builder | None = None
    """Whose the build output is that it leaves, once its first program is about to run."""
    removed: tuple[str, ...] = ()
    """The old build output that was removed for it."""
    withheld: tuple[str, ...] = ()
    """That which was set aside while it runs, since it could not be built again."""
    is_building: bool = False
    """The program is a build that runs again for it."""
    is_offline: bool = False
    """That build may do more than build, so it gets no network."""

    @property
    def root(self) -> Path:
        return Path(self.capability.authority.root)

    @property
    def name(self) -> str:
        return self.label or self.visit.step.id

    async def recover(
        self, key: str, *, known: str, unknown: str, options: Mapping[str, str], result: JsonText | None = None
    ) -> tuple[str, Any]:
        """After an interruption: the person's order, with their result. A restart is raised as `AttemptFailed`."""
        requests = self.visit.run.requests
        if self.label or self.visit.step.recovery != "restart" or requests.must_ask(key):
            order = await requests.order(key, self.name, known=known, unknown=unknown, options=options, result=result)
            if order[0] != "restart":
                return order
        raise AttemptFailed("restart", "restarted", "it was interrupted, and starts again from the last savepoint")


class StepWork(NamedTuple):
    """How the attempts of one visit are run."""

    propose: Callable[[AttemptContext], Awaitable[Draft]]
    """Does the work of one attempt, and gives the result to be checked."""
    tries: int = 1
    checked: bool = True
    """False if it runs no program of its own, so that Custody need not check the files."""
