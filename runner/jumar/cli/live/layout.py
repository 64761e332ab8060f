"""The lines of the live view. Every text becomes a `Text` by way of `one_line`, and none is read as markup."""

import functools
import time
from typing import NamedTuple

from rich.text import Text

from jumar.cli.live.board import RECENT, Board, BoardRow
from jumar.cli.text.output import inert, one_line
from jumar.cli.text.quantities import elapsed, paused, spending
from jumar_actors.language.places import step_at
from jumar_schemas.activation import Activation
from jumar_schemas.events import Event
from jumar_schemas.snapshot import CommandStep, Definition, WorkflowStep

MAX_DETAIL = 400
NARROW = 60
_TIME_WIDTH = 6
_WAY_WIDTH = 36


class Marks(NamedTuple):
    spinner: str
    done: str
    failed: str
    again: str
    waiting: str
    stopped: str
    arrow: str
    dot: str
    bar: str
    more: str
    paused: str


UNICODE = Marks("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", "✓", "✗", "↺", "?", "■", "→", "·", "│", "…", "‖")
ASCII = Marks("|/-\\", "+", "x", "!", "?", "#", "->", "-", "|", "...", "=")


class ScreenLayout:
    def __init__(self, marks: Marks, activation: Activation) -> None:
        self._marks = marks
        self._names = _widest_label(activation.definition)
        self._agents = _agents(activation)
        self._definition = activation.definition

    def record(self, event: Event, row: BoardRow, now: float, width: int) -> list[Text]:
        """The lines that stay on the screen, for an event that ends something."""
        marks, text = self._marks, event.text
        match event.kind:
            case "committed":
                has_failed = "(passed: false)" in text and not self._is_meant_to_fail(event.place)
                mark = Text(marks.failed, "yellow") if has_failed else Text(marks.done, "green")
                ground, arrow, target = text.removesuffix("at the barrier").rpartition("-> ")
                way = f"{ground}{marks.arrow} {target}" if arrow else target
                return [self._finished(mark, row, now, Text(one_line(way, MAX_DETAIL)), width)]
            case "raised":
                way, _, why = text.partition(": ")
                detail = Text(one_line(way.replace("->", marks.arrow), MAX_DETAIL), "red")
                line = self._finished(Text(marks.failed, "red"), row, now, detail, width)
                is_told = row.rejection and why.startswith(row.rejection)
                return [line] if is_told else [line, _remark(why, "red")]
            case "rejected":
                detail = Text(f"attempt {row.attempt} rejected", "yellow")
                line = self._line(Text(marks.again, "yellow"), row.label, now - row.began, detail, width)
                return [line, _remark(text, "")]
            case "paused" if event.paused and row.is_newly_paused:
                detail = Text(paused(event.paused), "yellow")
                line = self._line(Text(marks.paused, "yellow"), row.label, now - row.began, detail, width)
                return [line, _remark(text, "")]
            case "restored":
                return [_remark(text, "dim")]
        return []

    def left(self, row: BoardRow, now: float, width: int) -> Text:
        """For a step that is still open when the command ends."""
        mark, word = (self._marks.waiting, "waiting") if row.is_waiting else (self._marks.stopped, "stopped")
        return self._finished(Text(mark, "yellow"), row, now, Text(word, "yellow"), width)

    def running(self, board: Board, now: float, width: int, height: int) -> list[Text]:
        """At most `height` lines: each step's latest activity gives way first, and then the last steps."""
        rows = board.rows
        depth = next((n for n in range(RECENT, 0, -1) if sum(1 + len(_recent(row, n)) for row in rows) <= height), 0)
        shown = rows if len(rows) <= height else rows[: max(height - 1, 0)]
        lines = []
        for row in shown:
            indent = "  " * (len(row.lineage) - 1)
            lines.append(self._running(row, indent, now, width, [] if depth else _recent(row, 1)))
            lines += (
                Text(f"{indent}  {self._marks.bar} {one_line(text, MAX_DETAIL)}", "dim") for text in _recent(row, depth)
            )
        if len(shown) < len(rows):
            lines.append(Text(f"  and {len(rows) - len(shown)} more", "dim"))
        return [self._fit(line, width) for line in lines[:height]]

    def footer(self, board: Board, seconds: float, ctrl_c: str | None, width: int) -> Text:
        """`ctrl_c` says what that key does, and is None once it has been pressed."""
        usage = board.usage
        facts = [elapsed(seconds), *spending(usage.counted_tokens, usage.counted_cost, usage)]
        line = Text(f"  {self._joined(facts)} {self._marks.dot} ", "dim")
        advice = Text(ctrl_c) if ctrl_c else Text("stopping its processes", "not dim yellow")
        if not ctrl_c or line.cell_len + advice.cell_len <= width:
            return self._fit(line + advice, width)
        return self._fit(line[:-3], width)

    def _is_meant_to_fail(self, place: str) -> bool:
        return isinstance(step := step_at(self._definition, place), CommandStep) and step.meant_to_fail

    def _running(self, row: BoardRow, indent: str, now: float, width: int, activity: list[str]) -> Text:
        marks = self._marks
        if row.pause and row.pause.until.timestamp() > time.time():
            mark, detail = Text(indent) + Text(marks.paused, "yellow"), Text(paused(row.pause), "yellow")
            return self._line(mark, row.name, now - row.began, detail, width, "bold")
        spinner = Text(marks.spinner[int(now * 10) % len(marks.spinner)], "cyan")
        mark = Text(indent) + (Text(marks.waiting, "yellow") if row.is_waiting else spinner)
        agent = "" if width < NARROW or activity else self._agents.get(row.level.step, "")
        facts = [agent, *spending(row.tokens, row.cost), *(one_line(text, MAX_DETAIL) for text in activity)]
        detail = Text.assemble(
            (f"attempt {row.attempt}  " if row.attempt > 1 else "", "yellow"), (self._joined(facts), "dim")
        )
        return self._line(mark, row.name, now - row.began, detail, width, "bold")

    def _finished(self, mark: Text, row: BoardRow, now: float, detail: Text, width: int) -> Text:
        facts = Text(self._joined(spending(row.tokens, row.cost)), "dim")
        line = self._line(mark, row.label, now - row.began, detail, width)
        if facts:
            # In a column of its own, where there is room for one.
            column = min(self._names + _TIME_WIDTH + _WAY_WIDTH, width - facts.cell_len)
            line.append(" " * max(column - line.cell_len, 2)).append(facts)
        return line

    def _line(self, mark: Text, name: str, seconds: float, detail: Text, width: int, style: str = "") -> Text:
        column = min(self._names, width // 3) + 1 - mark.cell_len
        line = Text.assemble(
            mark, " ", (f"{name:{max(column, 1)}}", style), (f" {elapsed(seconds):>{_TIME_WIDTH}}  ", "dim"), detail
        )
        line.rstrip()
        return line

    def _joined(self, facts: list[str]) -> str:
        return f" {self._marks.dot} ".join(filter(None, facts))

    def _fit(self, line: Text, width: int) -> Text:
        if line.cell_len > width:
            line.truncate(max(width - len(self._marks.more), 0))
            line.append(self._marks.more, "dim")
        return line


def announcement(event: Event) -> list[Text]:
    """For an event that is about no step."""
    match event.kind:
        case "started":
            return [Text(f"Delivery {event.delivery} of {inert(event.text)}", "bold")]
        case "notice" | "restarted":
            return [Text.assemble(("note: ", "yellow"), inert(event.text))]
    return []


def _remark(text: str, style: str) -> Text:
    return Text(f"    {one_line(text, MAX_DETAIL)}", style)


def _recent(row: BoardRow, count: int) -> list[str]:
    return list(row.recent)[-count:] if count and not row.lanes else []


def _widest_label(definition: Definition) -> int:
    @functools.cache
    def widest(index: int) -> int:
        steps = definition.workflows[index].steps
        widths = {step.id: len(step.id) for step in steps}
        for step in steps:
            if isinstance(step, WorkflowStep):
                widths[step.id] += len("[1]/" if step.each else "/") + widest(step.workflow)
        for step in steps:
            if step.branches:
                widths[step.id] += 1 + max(widths[branch] for branch in step.branches)
        return max(widths.values())

    return max(widest(0), len("setup"))


def _agents(activation: Activation) -> dict[str, str]:
    """For each step that can have only one."""
    names = {
        (each.role, each.route): "script" if each.agent.resource else f"{each.agent.provider}:{each.agent.model}"
        for each in activation.manifest.bindings
    }
    found: dict[str, set[str]] = {}
    for workflow in activation.definition.workflows:
        for step in workflow.steps:
            mine = {names.get((step.role, route), "") for route in step.routes} if step.role else {""}
            found.setdefault(step.id, set()).update(mine)
    return {step: one_line(min(agents), 40) for step, agents in found.items() if len(agents) == 1}
