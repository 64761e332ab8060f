"""What is running now, as far as the events tell. Pure.

Events may be dropped, and a resumed run starts in the middle. So each event's `place` alone is enough to put up its
step and those that enclose it, and a later visit takes down an earlier one whose end was never heard of.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jumar_schemas import address
from jumar_schemas.events import Event
from jumar_schemas.reports import Pause, Usage

RECENT = 3
_SETUP = "/setup"


class _Level(NamedTuple):
    lane: str
    """A run of a workflow, or a branch: a lane has one step at a time."""
    visit: str
    step: str
    item: str = ""
    attempt: int = 0


@dataclass(eq=False)
class BoardRow:
    level: _Level
    began: float
    parent: "BoardRow | None" = None
    attempt: int = 1
    tokens: int = 0
    cost: float = 0.0
    is_waiting: bool = False
    pause: Pause | None = None
    is_newly_paused: bool = False
    """The latest pause is not just one more try after the same fault."""
    rejection: str = ""
    recent: deque[str] = field(default_factory=lambda: deque(maxlen=RECENT))
    lanes: dict[str, "BoardRow"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"[{self.level.item}] {self.level.step}" if self.level.item else self.level.step

    @property
    def lineage(self) -> list["BoardRow"]:
        """From the outermost step to this one."""
        return [*self.parent.lineage, self] if self.parent else []

    @property
    def label(self) -> str:
        levels = (row.level for row in self.lineage)
        return "".join(f"[{each.item}]/{each.step}" if each.item else f"/{each.step}" for each in levels)[1:]

    def below(self) -> Iterator["BoardRow"]:
        for row in self.lanes.values():
            yield row
            yield from row.below()


class Board:
    def __init__(self) -> None:
        self.usage = Usage()
        self._root = BoardRow(_Level("", "", ""), 0)

    @property
    def rows(self) -> list[BoardRow]:
        return list(self._root.below())

    def end_setup(self, event: Event) -> BoardRow | None:
        """No event says that `setup` is over, but that a step starts or waits does."""
        return self._root.lanes.pop(_SETUP, None) if event.kind in ("attempt", "suspended") else None

    def take(self, event: Event, now: float) -> BoardRow | None:
        """Gives the row that the event is about."""
        if event.kind == "suspended":
            for row in self.rows:
                row.is_waiting |= row.level.step == event.step
        if event.step is None or event.kind in ("notice", "suspended"):
            return None
        row = self._reach(_levels(event.place, event.step), now)
        row.is_waiting = False
        if event.paused:
            row.is_newly_paused = not row.pause or row.pause.reason != event.paused.reason
            row.pause = event.paused
            row.recent.clear()
        elif event.kind != "activity":  # a try that fails has activity too
            row.pause = None
        if event.kind in ("activity", "gate"):
            row.recent.append(f"gate {event.text}" if event.kind == "gate" else event.text)
        elif event.kind == "rejected":
            row.rejection = event.text
            row.recent.clear()
        elif event.usage:
            self._charge(row, event.usage)
        elif event.kind in ("committed", "raised") and row.parent:
            del row.parent.lanes[row.level.lane]
        return row

    def _reach(self, levels: list[_Level], now: float) -> BoardRow:
        row = self._root
        for level in levels:
            inner = row.lanes.get(level.lane)
            if inner is None or inner.level.visit != level.visit:
                inner = row.lanes[level.lane] = BoardRow(level, now, row)
            if level.attempt > inner.attempt:
                inner.attempt = level.attempt
                inner.lanes.clear()
                inner.recent.clear()
            row = inner
        return row

    def _charge(self, row: BoardRow, total: Usage) -> None:
        tokens, cost = total.counted_tokens - self.usage.counted_tokens, total.counted_cost - self.usage.counted_cost
        if tokens >= 0 and cost >= 0:
            self.usage = total
            for each in row.lineage:
                each.tokens += tokens
                each.cost += cost


def _levels(place: str, step: str) -> list[_Level]:
    """Those that lead to the step. A place may go on beyond it, and one of `setup` does not name it."""
    levels = [
        _Level(f"item {item}" if number else f"branch {name}", str(number), name, str(item or ""), attempt)
        for _, name, attempt, number, item in address.levels(place)
    ]
    if levels and address.setup_level(place):  # an isolated workspace's: its first step takes over the lane
        own = address.place_of_setup(place)
        levels = levels[: len(list(address.levels(address.parent(own))))]
        if address.is_frame_of(own, address.parent(own)):
            return [*levels, _Level(f"item {(item := address.item_number(own))}", _SETUP, step, str(item))]
        branch = [*address.levels(own)][-1].step
        return [*levels, _Level(f"branch {branch}", _SETUP, f"{branch}/{step}")]
    while levels and levels[-1].step != step:
        levels.pop()
    return levels or [_Level(_SETUP, step, step)]
