"""A timeline as a log that only grows: each piece is printed once, under the heading of what it belongs to.

All that a user, an agent or a program wrote stands behind a margin, so it cannot pass for a line of Jumar's own.
"""

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple, TextIO

from jumar.cli.text.output import inert, one_line, paint
from jumar.cli.text.quantities import elapsed, exact_usage
from jumar_actors.language import types
from jumar_schemas.history import OPEN, Attempt, Exchange, ProgramRecord, Transcript, Visit
from jumar_schemas.questions import asked_back
from jumar_schemas.reports import Usage

_LABEL_WIDTH = 12
_PROGRAMS = {"command": "run", "call": "call", "gate": "gate", "setup": "run"}


class _Piece(NamedTuple):
    id: Hashable
    at: datetime | None
    label: str
    text: str
    colour: str = "dim"


class LogPrinter:
    def __init__(self, delivery: str, stream: TextIO, follows: bool) -> None:
        self._delivery = delivery
        self._paint = functools.partial(paint, stream=stream)
        self._follows = follows
        self._outputs: dict[str, int] = {}
        """How much of each program's output has been printed."""
        self._printed: set[Hashable] = set()
        self._heading = ""
        self._instructed: dict[str, str] = {}
        """The heading under which each system prompt was printed."""

    def lines(self, visits: Iterable[Visit], transcripts: Mapping[str, Transcript]) -> Iterator[str]:
        """Those that earlier calls have not given. An attempt with no transcript has nothing new to tell."""
        inner: dict[str | None, list[Visit]] = {}
        known: set[str | None] = set()
        for visit in visits:
            inner.setdefault(visit.parent if visit.parent in known else None, []).append(visit)
            known.update(attempt.key for attempt in visit.attempts)
        for visit in inner.get(None, ()):
            yield from self._visit(visit, inner, transcripts)

    def _visit(
        self, visit: Visit, inner: Mapping[str | None, list[Visit]], transcripts: Mapping[str, Transcript]
    ) -> Iterator[str]:
        heading = visit.name
        yield from self._print(visit.key, heading, _exchanges(visit.exchanges))
        for attempt in visit.attempts:
            for part in inner.get(attempt.key, ()):
                yield from self._visit(part, inner, transcripts)
            heading = _heading(visit, attempt)
            if (transcript := transcripts.get(attempt.key)) and not _lacks_its_agent(attempt, transcript):
                yield from self._print(attempt.key, heading, self._attempt(visit, attempt, transcript))
        # With --attempt, the one that is shown may not be the one that ended the visit.
        if visit.outcome not in OPEN and (
            visit.outcome != "committed" or not visit.attempts or visit.attempts[-1].outcome == "accepted"
        ):
            yield from self._print(visit.key, heading, _ending(visit))

    def _attempt(self, visit: Visit, attempt: Attempt, transcript: Transcript) -> Iterator[_Piece]:
        if transcript.is_cut:
            yield _Piece("cut", None, "note", "Its oldest activity is left out.")
        pieces, seen = list(_exchanges(attempt.exchanges)), Counter[Hashable]()
        for entry in transcript.entries:
            if entry.kind != "output":
                # Activity is told apart by its time, since the oldest is dropped. A script's prompt has no sure time.
                mark = hash((entry.kind, entry.text, entry.kind in ("instructions", "prompt") or entry.at))
                seen[mark] += 1
                colour = "yellow" if entry.kind in ("paused", "told") else "dim"
                pieces.append(_Piece((mark, seen[mark]), entry.at, entry.kind, entry.text, colour))
        outputs = {entry.program: entry.text for entry in transcript.entries}
        will_grow = self._follows and attempt.outcome == "running"
        programs = [
            piece for each in attempt.programs for piece in self._program(each, outputs.get(each.key), will_grow)
        ]
        first = attempt.programs[0].started_at if attempt.programs else None
        pieces.sort(key=lambda piece: piece.at or attempt.started_at)
        yield from (piece for piece in pieces if not first or (piece.at or first) <= first)
        if attempt.result is not None:
            yield _Piece("result", None, "result", types.to_text(attempt.result))
        later = (piece for piece in pieces if first and (piece.at or first) > first)
        yield from sorted([*programs, *later], key=lambda piece: piece.at or attempt.started_at)
        if attempt.outcome not in OPEN and attempt.usage and attempt.usage != Usage():
            yield _Piece("usage", None, "usage", exact_usage(attempt.usage.tokens, attempt.usage.cost))
        if rejection := attempt.rejection:
            yield _Piece("rejected", attempt.ended_at, "rejected", f"{rejection.code}: {rejection.message}", "red")
        if attempt.kept:
            command = f"jumar diff {self._delivery} --step {visit.step} --attempt {attempt.number}"
            yield _Piece("kept", None, "rolled back", f"see: {command}", "yellow")

    def _program(self, program: ProgramRecord, output: str | None, will_grow: bool) -> Iterator[_Piece]:
        yield _Piece(program.key, program.started_at, _PROGRAMS[program.kind], program.command)
        if output is None:
            return
        if will_grow and not program.ended_at:
            output = output[: output.rfind("\n") + 1]
        shown = self._outputs.get(program.key, 0)
        if (news := output[shown:]).strip():
            self._outputs[program.key] = len(output)
            at = program.ended_at or (datetime.now(UTC) if will_grow or shown else program.started_at)
            yield _Piece(object(), at, "output", news)
        if program.ended_at:
            how = "timed out" if program.timed_out else program.exit_code
            if program.kind == "call" and not program.timed_out:
                how = "failed" if program.exit_code else "returned"
            end = f"{how} after {_span(program.started_at, program.ended_at)}"
            yield _Piece((program.key, "exit"), program.ended_at, "exit", end, "red" if program.exit_code else "dim")

    def _print(self, owner: str, heading: str, pieces: Iterable[_Piece]) -> Iterator[str]:
        for piece in pieces:
            if (owner, piece.id) in self._printed:
                continue
            if heading != self._heading:
                yield from [""] if self._printed else []
                self._heading = heading
                yield self._paint(heading, "bold")
            self._printed.add((owner, piece.id))
            text = piece.text
            if piece.label == "instructions" and (first := self._instructed.setdefault(text, heading)) != heading:
                text = f"(as for {first.partition('  ')[0]})"
            time = f"{piece.at.astimezone():%H:%M:%S}" if piece.at else ""
            margin = self._paint(time.ljust(9), "dim") + self._paint(piece.label.rjust(_LABEL_WIDTH), piece.colour)
            for line in inert(text).strip("\n").split("\n"):
                yield f"{margin} {self._paint('|', 'dim')} {line}".rstrip()
                margin = " " * (9 + _LABEL_WIDTH)


def _heading(visit: Visit, attempt: Attempt) -> str:
    agent = f"  {one_line(f'{attempt.agent.provider}:{attempt.agent.model}', 80)}" if attempt.agent else ""
    return f"{visit.name}, attempt {attempt.number}{agent}"


def _lacks_its_agent(attempt: Attempt, transcript: Transcript) -> bool:
    """Its agent started between the two reads. The next look has the whole heading, which is printed only once."""
    is_unnamed = attempt.outcome == "running" and not attempt.agent
    return is_unnamed and any(each.kind == "prompt" for each in transcript.entries)


def _exchanges(exchanges: Iterable[Exchange]) -> Iterator[_Piece]:
    for each in exchanges:
        request = each.request
        yield _Piece(request.request, each.asked_at, request.kind, request.prompt, "yellow")
        if answer := each.answer:
            text = "none came in time" if answer.expired else answer.value
            back = asked_back(text) if request.briefing else None
            label, shown = (
                "ask back" if back else "answer",
                back or (text if isinstance(text, str) else types.to_text(text)),
            )
            yield _Piece((request.request, "answer"), each.answered_at or each.asked_at, label, shown, "yellow")


def _has_run(attempt: Attempt) -> bool:
    """A test fails without running if its build or a service does."""
    return bool(attempt.agent) or any(program.kind == "command" for program in attempt.programs)


def _ending(visit: Visit) -> Iterator[_Piece]:
    if visit.result and (visit.kind in ("parallel", "workflow", "call", "merge") or visit.inherited):
        yield _Piece("result", None, "result", types.to_text(visit.result))
    elif visit.kind == "command" and visit.result and visit.attempts and not _has_run(visit.attempts[-1]):
        yield _Piece("result", None, "result", visit.result.get("output", ""))
    parts = ["before the fork"] if visit.inherited else []
    if visit.ended_at and not visit.inherited:
        parts.append(f"after {_span(visit.started_at, visit.ended_at)}")
    parts += [f"as {visit.commit[:12]}"] if visit.commit else []
    parts += [f"-> {visit.target}"] if visit.target else []
    parts += ["(undone afterwards)"] if visit.undone else []
    text = " ".join(parts)
    if visit.error and not any(
        each.rejection and each.rejection.message in visit.error.message for each in visit.attempts
    ):
        text += f"\n{visit.error.message}"
    yield _Piece("end", visit.ended_at, visit.outcome, text, "green" if visit.outcome == "committed" else "red")


def _span(start: datetime, end: datetime) -> str:
    return elapsed(max(0.0, (end - start).total_seconds()))
