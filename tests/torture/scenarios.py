"""The workflows that are tortured, and what is known of each without asking Jumar."""

import os
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

WORKFLOWS = Path(__file__).parent / "workflows"
DELIVERY = "d"


@dataclass(frozen=True)
class Scenario:
    """Effects are named STEP or STEP.PART. An agent's are STEP for any turn, and STEP.fresh for an attempt's first."""

    path: str
    """Of a clean run."""
    status: str = "success"
    repeatable: str = ""
    """Effects that are declared safe to run again, if a fault left their end unknown."""
    intervenes: str = ""
    """Steps at which a fault may call for a person."""
    branches: str = ""
    """Steps that overlap."""
    keeps: tuple[str, ...] = ()
    """Lines that are rolled back, and must be found under a ref."""
    edits: dict[str, str] = field(default_factory=dict)
    """The waits at which a person edits a file, and what they then order."""
    stops: str | None = None
    """The code of an error at which a clean run stops, until the person resumes it."""
    turns: int = 1
    """The most that one attempt takes, all of which a restart repeats."""
    options: dict = field(default_factory=dict)

    @property
    def has_workspace(self):
        return "repo" not in self.options


SCENARIOS = {
    "agents": Scenario(
        "draft redo careful",
        repeatable="draft draft.answered draft.gate redo redo.fresh",
        intervenes="careful",
        keeps=("out of scope", "refused by the gate"),
    ),
    "commands": Scenario(
        "build build deploy announce",
        repeatable="build",
        intervenes="setup deploy announce",
        options={"publish": "release", "copy": [".env"]},
    ),
    "builds": Scenario(
        "generate rename test pack", repeatable="rename test pack", intervenes="setup", options={"sandbox": "agent"}
    ),
    "calls": Scenario("note charge", repeatable="note charge.gate", intervenes="charge", options={"agent": None}),
    "bare_calls": Scenario(
        "look charge both",
        repeatable="look throw read",
        intervenes="charge send",
        branches="read send",
        options={"repo": None, "agent": None},
    ),
    "artifacts": Scenario("plan approve finish", repeatable="plan plan.answered finish.gate"),
    "edits": Scenario("adopt discard", keeps=("edited at discard",), edits={"adopt": "continue", "discard": "restart"}),
    "branches": Scenario(
        "review",
        repeatable="opinion opinion.answered lint probe",
        intervenes="audit",
        branches="opinion lint audit probe",
    ),
    "each": Scenario("divide parts", repeatable="divide make"),
    "isolated": Scenario(
        "tries",
        repeatable="racer racer.answered loser",
        intervenes="patch",
        branches="racer patch loser",
        keeps=("lost the race", "raced", "patched"),
    ),
    "isolated_items": Scenario("parts", repeatable="make", intervenes="setup", keeps=("left part", "right part")),
    "merges": Scenario("tries take resolve", repeatable="upper lower resolve", branches="upper lower"),
    "merged_ref": Scenario("edit sync", repeatable="edit sync.gate", intervenes="sync", options={"in_place": True}),
    "cancel": Scenario("tidy", "cancelled", repeatable="early hang release", intervenes="tidy", keeps=("half done",)),
    "in_place": Scenario("stray commit", repeatable="stray commit", keeps=("clobbered",), options={"in_place": True}),
    "conflict": Scenario("edit", repeatable="edit", options={"publish": "main"}),
    "pauses": Scenario("night week", repeatable="night week", keeps=("out of scope",), stops="usage_limit", turns=3),
}


@contextmanager
def scratch():
    """In memory where there is such a place, since nothing here depends on a real sync."""
    memory = "/dev/shm" if os.path.isdir("/dev/shm") else None
    with tempfile.TemporaryDirectory(prefix="torture-", dir=memory) as folder:
        yield Path(folder).resolve()
