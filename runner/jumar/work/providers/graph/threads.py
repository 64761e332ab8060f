"""One LangGraph thread on the stock SQLite checkpointer. Runs on asyncio, and no LangGraph type leaves it."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command, PregelTask, StateSnapshot

from jumar.work import Observation
from jumar.work.providers.graph.sources import bad_graph
from jumar_schemas.errors import Refused

# A task keeps both its last error and its last interrupt, and only the order of the rows says which came later.
_LATEST_EVENT = """SELECT channel FROM writes WHERE thread_id = ? AND task_id = ?
    AND channel IN ('__error__', '__interrupt__') ORDER BY rowid DESC LIMIT 1"""


class GraphThread:
    def __init__(self, source: str, found: Any, id: str, checkpoints: Path) -> None:
        self.id = id
        self.checkpoints = checkpoints
        self._graph = _compiled(source, found)
        self._config: RunnableConfig = {"configurable": {"thread_id": id}}

    async def exists(self) -> bool:
        async with self._opened() as (_, saver):
            return await saver.aget_tuple(self._config) is not None

    async def observe(self) -> Observation:
        if not self.checkpoints.exists():
            raise FileNotFoundError(f"there is no {self.checkpoints}")
        async with self._opened() as (graph, saver):
            state = await graph.aget_state(self._config)
            failed = [task for task in state.tasks if await self._has_failed(task, saver)]
            saved = await saver.aget_tuple(self._config)
        if state.created_at is None:
            return Observation("unknown", detail="the thread has no checkpoint")
        if failed:
            return Observation("terminal", "failed", True, detail=f"{failed[0].name} raised {failed[0].error}")
        if state.tasks:
            names = ", ".join(dict.fromkeys(task.name for task in state.tasks))
            detail = f"interrupted at {names}; resume it with a VALUE" if state.interrupts else f"stopped at {names}"
            return Observation("active", resumable_now=True, detail=detail)
        # A thread that was about to run a node since renamed has no tasks either, but it has not finished.
        channels = saved.checkpoint["channel_values"] if saved else {}
        due = [name.removeprefix("branch:to:") for name in channels if name.startswith("branch:to:")]
        if missing := [node for node in due if node not in self._graph.nodes]:
            return Observation("unknown", detail=f"it stopped at {', '.join(missing)}, which the graph no longer has")
        return Observation("terminal", "succeeded")

    async def answer(self, value: Any) -> Any:
        """What to invoke the graph with, to give `value` to its interrupt."""
        async with self._opened() as (graph, _):
            asked = [each.id for each in _unanswered(await graph.aget_state(self._config))]
        if isinstance(value, dict) and value and value.keys() <= set(asked):
            return Command(resume=value)
        if len(asked) == 1:
            # By its id, or LangGraph would take None and {} for no answer.
            return Command(resume={asked[0]: value})
        advice = f"Give a map from their ids to values: {', '.join(asked)}" if asked else "Resume it with no value."
        raise Refused("invalid_request", f"The thread {self.id} has {len(asked)} interrupts to answer. {advice}")

    async def invoke(self, given: Any) -> str:
        """Runs until the graph ends, interrupts or fails. Returns a text for a person that says which."""
        async with self._opened() as (graph, _):
            try:
                result = await graph.ainvoke(given, self._config, durability="sync")
            except (Exception, SystemExit, KeyboardInterrupt) as error:  # noqa: BLE001 - the graph's own failure
                return f"{type(error).__name__}: {error}"
            asked = _unanswered(await graph.aget_state(self._config))
        return "\n".join(f"interrupt {each.id}: {_text(each.value)}" for each in asked) or _text(result)

    async def _has_failed(self, task: PregelTask, saver: AsyncSqliteSaver) -> bool:
        # A node that was cancelled is stored as an error too.
        if task.error is None or task.result is not None or "CancelledError(" in f"{task.error}{task.error!r}":
            return False
        async with saver.conn.execute(_LATEST_EVENT, (self.id, task.id)) as cursor:
            return await cursor.fetchone() != ("__interrupt__",)

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[tuple[Pregel[Any, Any, Any, Any], AsyncSqliteSaver]]:
        async with AsyncSqliteSaver.from_conn_string(str(self.checkpoints)) as saver:
            yield self._graph.copy({"checkpointer": saver}), saver


def _compiled(source: str, found: Any) -> Pregel[Any, Any, Any, Any]:
    try:
        if callable(found) and not isinstance(found, Pregel | StateGraph | type):
            found = found()
        if isinstance(found, StateGraph):
            found = found.compile()
    except (Exception, SystemExit) as error:
        raise bad_graph(source, f"{type(error).__name__}: {error}") from error
    if not isinstance(found, Pregel):
        raise bad_graph(source, "it must be a StateGraph, a compiled graph, or a function that gives one.")
    return found


def _unanswered(state: StateSnapshot) -> list[Any]:
    return [each for task in state.tasks if task.result is None for each in task.interrupts]


def _text(value: Any) -> str:
    try:
        return json.dumps(value, default=str, ensure_ascii=False)
    except (TypeError, ValueError):
        return repr(value)
