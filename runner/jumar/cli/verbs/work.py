import os
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, NamedTuple

import anyio

from jumar.cli.driving import opened, stop_signals, unless_signalled
from jumar.cli.grammar.parser import UsageError
from jumar.cli.text import work_story
from jumar.cli.text.output import inert, note, print_json, show
from jumar.work import Execution, Ref, Work, WorkCore
from jumar_actors.language import types
from jumar_schemas.errors import Refused

INTERRUPTED = 130
_NOT_OF_THE_REQUEST = ("verb", "action", "json", "work", "provider", "parent")


class Told(NamedTuple):
    value: Any
    text: Callable[[], str]


def main(arguments: Namespace) -> int:
    try:
        with _stdout_kept_clear():
            told = anyio.run(_act, arguments)
    except Refused as refusal:
        if refusal.code != "interrupted":
            raise
        if arguments.json:
            print_json({"error": {"code": refusal.code, "message": refusal.message}})
        note(refusal.message)
        return INTERRUPTED
    print_json(told.value) if arguments.json else show(told.text())
    return 0


async def _act(arguments: Namespace) -> Told:
    with stop_signals() as signals:
        async with opened() as home:
            told = await unless_signalled(signals, lambda: _ACTIONS[arguments.action](home.work, arguments))
    if told is None:
        work = getattr(arguments, "work", None) or getattr(arguments, "execution", "").partition(".")[0]
        raise Refused(
            "interrupted", f"Interrupted. See where it stands: jumar work {f'show {work}' if work else 'list'}"
        )
    return told


@contextmanager
def _stdout_kept_clear() -> Iterator[None]:
    """A user's graph runs in this process, and what it or its children print must not land in the JSON."""
    kept = os.dup(1)
    try:
        with suppress(OSError):
            os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


async def _create(core: WorkCore, arguments: Namespace) -> Told:
    return _work(await core.create(arguments.objective, id=arguments.id))


async def _list(core: WorkCore, arguments: Namespace) -> Told:
    works = await core.list(arguments.state)
    none = f"No Work is {arguments.state}." if arguments.state else 'No Works yet. Make one: jumar work create "GOAL"'
    return Told({"works": works}, lambda: work_story.table(works) if works else none)


async def _show(core: WorkCore, arguments: Namespace) -> Told:
    executions = await core.executions(arguments.work, observe=not arguments.stored)
    work, facts = await core.get(arguments.work), await core.facts(arguments.work)

    def text() -> str:
        story = work_story.story(work, executions, facts)
        return f"{story}\n\n{work_story.ledger(facts)}" if arguments.facts else story

    return Told({"work": work, "executions": executions, "facts": facts}, text)


async def _close(core: WorkCore, arguments: Namespace) -> Told:
    work = await core.close(arguments.work, arguments.state, reason=arguments.reason)
    if active := [each.id for each in await core.executions(work.id) if each.projection.phase == "active"]:
        note(f"note: closing stops nothing. Active when last seen: {', '.join(active)}")
    return _work(work)


async def _reopen(core: WorkCore, arguments: Namespace) -> Told:
    return _work(await core.reopen(arguments.work, reason=arguments.reason))


async def _start(core: WorkCore, arguments: Namespace) -> Told:
    request = _request(arguments)
    if "input" in request:
        try:
            request["input"] = types.parse(request["input"])
        except ValueError as error:
            raise UsageError(f"--input is not JSON: {error}") from None
    return _execution(
        await core.start(arguments.work, arguments.provider, request, parent=arguments.parent, on_output=_relay)
    )


async def _attach(core: WorkCore, arguments: Namespace) -> Told:
    return _execution(
        await core.attach(arguments.work, arguments.provider, _request(arguments), parent=arguments.parent)
    )


async def _resume(core: WorkCore, arguments: Namespace) -> Told:
    request: dict[str, Any] = {}
    if (await core.execution(arguments.execution)).provider == "codex":
        if arguments.value is None:
            raise UsageError(f'A Codex thread goes on with a prompt: jumar work resume {arguments.execution} "PROMPT"')
        request["prompt"] = arguments.value
    elif arguments.value is not None:
        request["value"] = arguments.value
        with suppress(ValueError):
            request["value"] = types.parse(arguments.value)
    return _execution(await core.resume(arguments.execution, request, on_output=_relay))


async def _observe(core: WorkCore, arguments: Namespace) -> Told:
    return _execution(await core.observe(arguments.execution))


async def _cancel(core: WorkCore, arguments: Namespace) -> Told:
    return _execution(await core.cancel(arguments.execution))


async def _abandon(core: WorkCore, arguments: Namespace) -> Told:
    return _execution(await core.abandon(arguments.execution, reason=arguments.reason))


async def _link(core: WorkCore, arguments: Namespace) -> Told:
    refs = [Ref(arguments.type, arguments.owner, arguments.native_id, arguments.uri)]
    return _execution(await core.link(arguments.execution, **{"inputs" if arguments.input else "outputs": refs}))


_ACTIONS: dict[str, Callable[[WorkCore, Namespace], Awaitable[Told]]] = {
    action.__name__.removeprefix("_"): action
    for action in (_create, _list, _show, _close, _reopen, _start, _attach, _resume, _observe, _cancel, _abandon, _link)
}


def _request(arguments: Namespace) -> dict[str, Any]:
    """A provider's options are spelled as its request's keys."""
    return {
        name: value for name, value in vars(arguments).items() if name not in _NOT_OF_THE_REQUEST and value is not None
    }


def _relay(text: str) -> None:
    note(inert(text), end="")


def _work(work: Work) -> Told:
    return Told({"work": work}, lambda: work_story.heading(work))


def _execution(execution: Execution) -> Told:
    return Told({"execution": execution}, lambda: work_story.standing(execution))
