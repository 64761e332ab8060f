"""A thread of someone's own LangGraph graph as an Execution. Its checkpoints, nodes and retries stay LangGraph's."""

import uuid
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import anyio.to_thread
import msgspec

from jumar.work import Dispatch, Execution, Observation, Provider, Ref
from jumar.work.context import ProviderContext
from jumar.work.providers import requests
from jumar.work.providers.claims import Claims
from jumar.work.providers.graph import loop, sources
from jumar_actors.kernel.threads import import_in_thread
from jumar_actors.system.extras import install_command
from jumar_schemas.errors import Refused

if TYPE_CHECKING:
    from jumar.work.providers.graph.threads import GraphThread

KEY = "langgraph"


class _GraphStart(msgspec.Struct, frozen=True):
    graph: str
    input: Any = msgspec.field(default_factory=dict)
    thread: str | None = None
    checkpoints: Annotated[str, msgspec.Meta(pattern="^[^\0]+$")] | None = None


class _GraphAttach(msgspec.Struct, frozen=True):
    graph: str
    thread: str
    checkpoints: Annotated[str, msgspec.Meta(pattern="^[^\0]+$")] | None = None


class _GraphResume(msgspec.Struct, frozen=True):
    value: Any = msgspec.UNSET


class GraphThreads(Provider):
    supports_resume = True
    observe_timeout = 120.0
    """The first `observe` imports LangGraph and the graph's module, which on a busy machine can take half a minute."""

    def __init__(self, context: ProviderContext) -> None:
        self._folder = context.folder
        self._claims = Claims(context.folder)

    async def locate(self, request: Mapping[str, Any]) -> Ref:
        wanted = requests.parse(KEY, request, _GraphAttach)
        native = self._native(wanted.graph, wanted.thread, wanted.checkpoints)
        if not await self._exists(await self._thread(native)):
            raise requests.invalid(KEY, f"{requests.path_of(native)} has no thread {wanted.thread!r}.")
        return native

    async def start(self, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        wanted = requests.parse(KEY, request, _GraphStart)
        if wanted.input is None:
            raise requests.invalid(KEY, "a new thread needs an input. Give {} for an empty one.")
        native = self._native(wanted.graph, wanted.thread or str(uuid.uuid4()), wanted.checkpoints)
        thread = await self._thread(native)
        async with self._claims.hold(native):
            requests.existing_folder(KEY, str(thread.checkpoints.parent))
            if await self._exists(thread):
                raise requests.invalid(KEY, f"the thread {thread.id!r} exists. Attach it, or name a new one.")
            await dispatch.begin(native)
            await self._advance(thread, wanted.input, dispatch)

    async def resume(self, execution: Execution, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        value = requests.parse(KEY, request, _GraphResume).value
        thread = await self._thread(execution.native)
        async with self._claims.hold(execution.native):
            given = None if value is msgspec.UNSET else await loop.run(lambda: thread.answer(value))
            await dispatch.begin()
            await self._advance(thread, given, dispatch)

    async def observe(self, execution: Execution) -> Observation:
        if self._claims.is_held(execution.native):
            return Observation("active", detail="running")
        thread = await self._thread(execution.native)
        return await loop.run(thread.observe)

    async def _advance(self, thread: "GraphThread", given: Any, dispatch: Dispatch) -> None:
        await dispatch.running()
        dispatch.say(await loop.run(lambda: thread.invoke(given)) + "\n")

    async def _exists(self, thread: "GraphThread") -> bool:
        return thread.checkpoints.exists() and await loop.run(thread.exists)

    async def _thread(self, native: Ref) -> "GraphThread":
        if not find_spec("langgraph.checkpoint.sqlite"):
            command = install_command("langgraph-checkpoint-sqlite>=3.1")
            raise Refused("extra_missing", f"A LangGraph thread needs the langgraph extra. Get it with: {command}")
        # LangGraph takes a second to import, and the graph's own module may take longer.
        await import_in_thread(f"{__name__}.threads")
        from jumar.work.providers.graph.threads import GraphThread

        source = native.metadata["graph"]
        return await anyio.to_thread.run_sync(
            lambda: GraphThread(source, sources.load(source), native.native_id, requests.path_of(native)),
            abandon_on_cancel=True,  # A module that hangs must not hang the observer.
        )

    def _native(self, graph: str, thread: str, checkpoints: str | None) -> Ref:
        source = sources.absolute(graph)
        path = self._folder / "checkpoints.sqlite" if checkpoints is None else requests.real_path(checkpoints)
        metadata = {"title": requests.title(Path(source).name), "graph": source}
        return Ref("WorkflowInstanceRef", KEY, thread, path.as_uri(), metadata)
