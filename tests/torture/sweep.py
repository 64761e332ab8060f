"""Turns the census of a clean run into trials."""

import functools
import itertools
import random
from collections import Counter
from typing import NamedTuple

from tests.torture.scenarios import SCENARIOS
from tests.torture.trial import Trial, clean_run, run
from tests.torture.victim import Fault

ENGINES = ("native", "langgraph")
RECOVERY_POINTS = 70
"""A second kill comes within this many points of the resume: about as far as the end of the step that was cut short."""


class Point(NamedTuple):
    label: str
    nth: int
    is_new: bool = True
    """A kill here leaves something else behind than one at the point before."""
    route: str = ""


@functools.cache
def census(scenario):
    """Every fault point of a clean run."""
    lines = run(Trial(scenario), census=True).lines
    found = [line.text.split(":") for line in lines if line.kind == "point"]
    disks = [None, *(disk for _, _, disk, _ in found), None]
    points = [
        # A program that was just started goes on by itself, and a step's processes are no part of the disk.
        Point(label, int(nth), disk != before or (label.startswith("after start") and disk != after), route)
        if label not in ("after start step", "before os.kill")
        else Point(label, int(nth))
        for (label, nth, disk, route), before, after in zip(found, disks, disks[2:], strict=False)
    ]
    ended = Counter(line.text for line in lines if line.kind == "end")
    commands = [name for name in ended if name.endswith(".gate") or f"{name.partition('.')[0]}.fresh" not in ended]
    return points + [Point(f"inside {name}", nth + 1) for name in commands for nth in range(ended[name])]


def following(scenario, how, label, mark=None, skip=0):
    """The fault at the first point with this label, after the first line of a clean run's log that starts so."""
    lines = [f"{line.kind} {line.text}" for line in clean_run(scenario).lines]
    start = next(place for place, line in enumerate(lines) if line.startswith(mark or ""))
    points = [line for line in lines[start:] if line.startswith(f"point {label}:")]
    return Fault(how, label, int(points[skip].rpartition(":")[2]))


def chosen(scenarios, exhaustive):
    """(scenario, engine, point) for each point that leaves something new behind.

    Unless `exhaustive`, the engines take turns, and a file operation or git command is struck once for each chain of
    calls that leads to it. Every commit and every step's process is struck in each scenario that has it.
    """
    seen, turns = set(), itertools.cycle(ENGINES)
    for scenario in scenarios:
        for point in (point for point in census(scenario) if point.is_new):
            key = (point.label, point.route, "in_place" in SCENARIOS[scenario].options)
            if exhaustive:
                yield from ((scenario, engine, point) for engine in ENGINES)
            elif key not in seen or " commit " in point.label or not point.route:
                seen.add(key)
                yield scenario, next(turns), point


def kills(scenarios, exhaustive=False):
    return [
        Trial(scenario, engine, (Fault("kill", point.label, point.nth),), seed)
        for seed, (scenario, engine, point) in enumerate(chosen(scenarios, exhaustive))
    ]


def second_kills(scenarios, exhaustive=False):
    """The same kills on the other engine, each with one more during the recovery."""
    return [
        Trial(
            first.scenario,
            ENGINES[first.engine == ENGINES[0]],
            (*first.faults, Fault("kill", "", random.Random(first.seed).randint(14, RECOVERY_POINTS))),
            first.seed + 1,
        )
        for first in kills(scenarios, exhaustive)
    ]


def power_cuts(scenarios, exhaustive=False):
    """A cut after each commit, which is when something has been acknowledged, and before each rename.

    The seeds count up, so the trials go round the combinations of losses.
    """
    # Nobody syncs what a person edits, so after a cut no outcome is the right one.
    points = chosen([scenario for scenario in scenarios if not SCENARIOS[scenario].edits], exhaustive)
    points = [each for each in points if each[2].label.startswith(("after commit", "before os.rename"))]
    return [
        Trial(scenario, engine, (Fault("power", point.label, point.nth),), seed)
        for seed, (scenario, engine, point) in enumerate(points)
    ]


def mishaps(scenarios, exhaustive=False):
    """The process lives on: at each commit, either the write fails or an actor crashes."""
    hows = itertools.cycle(("error", "crash", "crash", "error"))
    points = [each for each in chosen(scenarios, exhaustive) if each[2].label.startswith("after commit")]
    return [
        Trial(scenario, engine, (Fault(next(hows), point.label.replace("after", "before"), point.nth),), seed)
        for seed, (scenario, engine, point) in enumerate(points)
    ]
