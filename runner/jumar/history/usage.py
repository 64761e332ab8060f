"""Adds up the time, tokens and money of Deliveries, by workflow, step and agent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypeAlias

from jumar.history.timeline import moment
from jumar.history.tree import AttemptNode, HistoryTree, with_inner
from jumar_schemas.history import AgentUse, Attempt, Timeline, Visit
from jumar_schemas.reports import Usage
from jumar_schemas.usage import UsageReport, UsageRow

_ITEM = re.compile(r"\[\d+]")
_SUMMED = ("attempts", "rejected", "working", "waiting", "paused", "counted_tokens", "counted_cost")

Counted: TypeAlias = tuple[int, UsageRow]
"""A row, after a number that stands for its Delivery."""


def of_delivery(workflow: str, timeline: Timeline, tree: HistoryTree, now: float) -> list[UsageRow]:
    """One row for each step and agent."""
    visits = with_inner([*tree.setups.values(), *tree.outermost.values()])
    nodes = {attempt.key: attempt for visit in visits for attempt in visit.attempts.values()}
    own = (visit for visit in timeline.visits if not visit.inherited)
    rows = [(0, row) for visit in own for row in _of_visit(workflow, visit, nodes, moment(now))]
    return _grouped(rows, "workflow", "step", "agent")


def _of_visit(workflow: str, visit: Visit, nodes: dict[str, AttemptNode], now: datetime) -> Iterator[UsageRow]:
    step, end = _ITEM.sub("", visit.name), visit.ended_at or now
    exchanges = (*visit.exchanges, *(each for attempt in visit.attempts for each in attempt.exchanges))
    if exchanges or visit.kind == "sleep":
        waiting = sum(_seconds(each.asked_at, each.answered_at or end) for each in exchanges)
        slept = _seconds(visit.started_at, end) if visit.kind == "sleep" else 0
        yield UsageRow(workflow=workflow, step=step, waiting=waiting, paused=slept)
    for attempt in visit.attempts:
        node, agent = nodes[attempt.key], attempt.agent
        # A step with steps inside has neither, unless it has Gates. So its inner steps are not counted twice.
        if agent or attempt.programs:
            pauses = (_seconds(moment(at), moment(until) if until else end) for at, until in node.pauses.values())
            usage = attempt.usage or Usage()
            yield UsageRow(
                workflow=workflow,
                step=step,
                agent=_name(agent) if agent else None,
                attempts=1,
                rejected=int(attempt.outcome == "rejected"),
                working=node.episode.worked if node.episode else 0,
                paused=sum(pauses),
                tokens=usage.tokens,
                cost=usage.cost,
                counted_tokens=usage.counted_tokens,
                counted_cost=usage.counted_cost,
            )
            yield UsageRow(workflow=workflow, step=step, working=_program_time(attempt, now))


def _name(agent: AgentUse) -> str:
    return "script" if agent.provider == "script" else f"{agent.provider}:{agent.model}"


def _program_time(attempt: Attempt, now: datetime) -> float:
    """A program whose end was never seen adds nothing: the time until a resume was no work."""
    open_end = now if attempt.outcome == "running" else None
    return sum(_seconds(each.started_at, each.ended_at or open_end or each.started_at) for each in attempt.programs)


def _seconds(start: datetime, end: datetime) -> float:
    return max(0.0, (end - start).total_seconds())


def report(deliveries: Sequence[Sequence[UsageRow]]) -> UsageReport:
    rows = [(number, row) for number, own in enumerate(deliveries) for row in own]
    return UsageReport(
        total=_sum(rows, {}),
        workflows=_grouped(rows, "workflow"),
        steps=_grouped(rows, "workflow", "step"),
        agents=_grouped((each for each in rows if each[1].agent), "agent"),
    )


def _grouped(rows: Iterable[Counted], *by: str) -> list[UsageRow]:
    groups: dict[tuple[str, ...], list[Counted]] = defaultdict(list)
    for each in rows:
        groups[tuple(getattr(each[1], name) for name in by)].append(each)
    sums = (_sum(group, dict(zip(by, key, strict=True))) for key, group in groups.items())
    return sorted(sums, key=lambda row: (-row.counted_cost, -row.counted_tokens, -row.working))


def _sum(rows: Sequence[Counted], names: dict[str, Any]) -> UsageRow:
    sums: dict[str, Any] = {name: sum(getattr(row, name) for _, row in rows) for name in _SUMMED}
    return UsageRow(
        **names,
        **sums,
        deliveries=len({number for number, _ in rows}),
        tokens=None if any(row.tokens is None for _, row in rows) else sums["counted_tokens"],
        cost=None if any(row.cost is None for _, row in rows) else sums["counted_cost"],
    )
