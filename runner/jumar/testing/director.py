"""Plays all that lies outside a case's Delivery: the person, the host's functions, and bad luck.

It outlives every process that drives the Delivery, so it knows what was answered and called before a crash.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jumar.package.cases import Case
from jumar_actors.language import types
from jumar_schemas.questions import asked_back
from jumar_schemas.reports import RequestKind


class Response(NamedTuple):
    value: Any
    """None leaves the request open."""
    lets_it_expire: bool = False


class Director:
    def __init__(self, case: Case, functions: Mapping[str, Callable[..., object]]) -> None:
        self.functions = functions
        self.unscripted: dict[str, None] = {}
        """The `call` steps that ran with neither a reply nor a function."""
        self.crashes, self._cancels = set(case.crash), set(case.cancel)
        self._answers = {step: list(values) for step, values in case.answers.items()}
        self._rulings = {step: list(values) for step, values in case.recover.items()}
        self._edits = {step: list(values) for step, values in case.edits.items()}
        self.artifact_folder = Path()
        """Set once the Delivery is admitted."""
        self._expects_waiting = case.status == "waiting"
        self._times = Counter[str]()

    def reach(self, step: str) -> Literal["crash", "cancel"] | None:
        self._times[step] += 1
        moment = (step, self._times[step])
        fate: Literal["crash", "cancel"] | None = (
            "crash" if moment in self.crashes else "cancel" if moment in self._cancels else None
        )
        (self.crashes if fate == "crash" else self._cancels).discard(moment)
        return fate

    def respond(self, kind: RequestKind, step: str | None, can_expire: bool) -> Response:
        if left := (self._rulings if kind == "intervention" else self._answers).get(step or ""):
            value = left.pop(0)
            if kind == "wait" and (edits := self._edits.get(step or "")):
                self.artifact_folder.mkdir(parents=True, exist_ok=True)
                for name, text in edits.pop(0).items():
                    (self.artifact_folder / name).write_bytes(text.encode())
            is_text = kind == "question" and not isinstance(value, str) and asked_back(value) is None
            return Response(types.to_text(value) if is_text else value)
        return Response(None, can_expire and not self._expects_waiting)

    def unused(self) -> list[str]:
        """What the case planned, and never happened."""
        problems = [
            f"{key}.{step}: {len(left)} never asked for"
            for key, given in (("answers", self._answers), ("edits", self._edits), ("recover", self._rulings))
            for step, left in given.items()
            if left
        ]
        for key, moments in (("crash", self.crashes), ("cancel", self._cancels)):
            for step, _ in sorted(moments):
                times = self._times[step]
                how_often = "never ran" if not times else "ran only once" if times == 1 else f"ran only {times} times"
                problems.append(f"{key}.{step}: it did not happen, since the step {how_often}")
        # Otherwise a case that expects a failure would pass because a reply is missing.
        return problems + [f"replies.{step}: the step ran, and has no reply" for step in self.unscripted]
