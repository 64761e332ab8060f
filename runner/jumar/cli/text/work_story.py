"""A Work as a person reads it: the goal, what happened in order, and what to type next."""

import sys
import textwrap
from datetime import datetime

from jumar.cli.text.output import coloured, inert, one_line, paint
from jumar.work import Execution, Fact, Projection, Ref, Work

_WORD = len("succeeded")
_TIME = len("2000-01-01 00:00")


def table(works: list[Work]) -> str:
    ids = max(len("WORK"), *(len(work.id) for work in works))
    lines = [f"{'WORK':{ids}}  {'STATE':{_WORD}}  EXECUTIONS  {'CREATED':{_TIME}}  OBJECTIVE"]
    lines += (
        f"{work.id:{ids}}  {coloured(work.state, _WORD)}  {len(work.executions):<10}  {_time(work.created_at)}  "
        f"{one_line(work.objective, 60)}"
        for work in works
    )
    return "\n".join(lines)


def heading(work: Work) -> str:
    return f"{coloured(work.state)}  {work.id}\n{textwrap.indent(inert(work.objective), '  ')}"


def story(work: Work, executions: list[Execution], facts: list[Fact]) -> str:
    by_id = {each.id: each for each in executions}
    widths = (
        max((len(each.id) for each in executions), default=0),
        max((len(each.provider) for each in executions), default=0),
    )
    lines = [heading(work), ""]
    for fact in facts:
        if fact.execution is None:
            reason = f": {one_line(fact.note, 300)}" if fact.note else ""
            told = [fact.kind.removeprefix("work_") + reason]
        elif fact.kind == "execution_created" and fact.execution in by_id:
            told = _execution(
                by_id[fact.execution], [each for each in facts if each.execution == fact.execution], widths
            )
        else:
            continue
        lines += [f"  {_dim(_time(fact.at))}  {told[0]}", *(" " * (_TIME + 4) + line for line in told[1:])]
    if work.state == "open" and not executions:
        lines += ["", f"  {_dim('next')}  jumar run PACKAGE --work {work.id}, or: jumar work start {work.id} --help"]
    elif work.state == "open" and all(each.projection.phase == "terminal" for each in executions):
        lines += ["", f"  {_dim('next')}  if that achieved it: jumar work close {work.id}"]
    return "\n".join(lines)


def standing(execution: Execution) -> str:
    return "\n".join(_execution(execution, [], (0, 0)))


def ledger(facts: list[Fact]) -> str:
    def line(fact: Fact) -> str:
        ref = f"{fact.ref.type} {fact.ref.provider} {fact.ref.native_id}" if fact.ref else None
        parts = (fact.execution, fact.kind, fact.note, _projection(fact.projection), ref)
        return f"  {_dim(_time(fact.at, ':%S'))}  {one_line(' '.join(filter(None, parts)), 300)}"

    return "\n".join(map(line, facts))


def _execution(execution: Execution, facts: list[Fact], widths: tuple[int, int]) -> list[str]:
    projection = execution.projection
    word = coloured(projection.outcome or projection.phase, _WORD)
    name = _name(execution.native) if execution.native_refs else ""
    first = f"{execution.id:{widths[0]}}  {word}  {execution.provider:{widths[1]}}  {name}"
    notes = [execution.detail, *_history(execution, facts)]
    rest = ["; ".join(one_line(note, 300) for note in notes if note)]
    rest += (f"{_dim('made')} {_name(ref)}" for ref in execution.outputs)
    if projection.resumable_now and projection.outcome != "succeeded":
        rest.append(f"{_dim('next')} jumar work resume {execution.id}")
    indent = " " * (max(widths[0], len(execution.id)) + 2)
    return [first.rstrip(), *(indent + line for line in rest if line)]


def _history(execution: Execution, facts: list[Fact]) -> list[str]:
    projection, notes = execution.projection, []
    if execution.parent:
        notes.append(f"follows {execution.parent}")
    if resumes := sum(fact.kind == "execution_dispatched" and fact.note == "resume" for fact in facts):
        notes.append("resumed once" if resumes == 1 else f"resumed {resumes} times")
    if projection.resumable_now and projection.outcome == "succeeded":
        notes.append("can go on")
    if projection.freshness != "observed":
        known = [fact.projection for fact in facts if fact.projection and fact.projection.phase != "unknown"]
        was = f" {known[-1].outcome or known[-1].phase}" if known and projection.phase == "unknown" else ""
        seen = f", last seen{was} {_time(execution.observed_at)}" if execution.observed_at else ""
        notes.append(projection.freshness + seen)
    return notes


def _projection(projection: Projection | None) -> str:
    if projection is None:
        return ""
    flags = ["resumable"] * projection.resumable_now + ["unreachable"] * (projection.freshness == "unreachable")
    return ", ".join([projection.outcome or projection.phase, *flags])


def _name(ref: Ref) -> str:
    return inert(ref.metadata.get("title") or (ref.uri if ref.provider != "file" else None) or ref.native_id)


def _dim(text: str) -> str:
    return paint(text, "dim", sys.stdout)


def _time(at: datetime, more: str = "") -> str:
    return at.astimezone().strftime(f"%Y-%m-%d %H:%M{more}")
