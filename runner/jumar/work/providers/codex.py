"""A Codex thread as an Execution. Each prompt is a turn in the same thread, and Codex says how the last ended."""

import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from jumar.work import Dispatch, Execution, Observation, Provider, Ref
from jumar.work.context import ProviderContext
from jumar.work.providers import requests
from jumar.work.providers.claims import Claims
from jumar_actors.kernel.tasks import cleaning_up
from jumar_actors.kernel.threads import in_thread
from jumar_actors.providers.adapter import Launch, Session
from jumar_actors.providers.codex.provider import Codex
from jumar_actors.providers.codex.session import CodexTurn
from jumar_actors.providers.credentials import realm_of
from jumar_actors.providers.errors import AgentError, Unavailable
from jumar_actors.providers.homes import LoginEnvironment, clean_environment, scrub
from jumar_actors.providers.link import Wire, field_of
from jumar_actors.providers.registry import open_realm
from jumar_actors.storage.files import remove_tree
from jumar_actors.storage.store import open_store, statements
from jumar_actors.system import processes
from jumar_schemas.errors import Refused

KEY = "codex"
_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class _StartThread(msgspec.Struct, frozen=True):
    prompt: _Text
    model: _Text
    cwd: str = "."
    write: bool = False


class _AttachThread(msgspec.Struct, frozen=True):
    thread: _Text
    codex_home: str
    write: bool = False


class _ResumeThread(msgspec.Struct, frozen=True):
    prompt: _Text


class _StoredThread(Wire):
    id: str
    cwd: str
    model: str | None = None
    turns: list[CodexTurn] = msgspec.field(default_factory=list)


class CodexThreads(Provider):
    supports_resume = True

    def __init__(self, context: ProviderContext) -> None:
        self._context = context
        self._homes = context.folder / "threads"
        self._claims = Claims(context.folder)

    async def locate(self, request: Mapping[str, Any]) -> Ref:
        order = requests.parse(KEY, request, _AttachThread)
        home = requests.existing_folder(KEY, order.codex_home)
        try:
            thread = await self._read(home, order.thread)
        except AgentError as error:
            raise requests.invalid(
                KEY, f"{home} has no thread {order.thread!r:.80} that can be read. {error}"
            ) from None
        return _native(thread.id, home, thread.model or "", Path(thread.cwd), order.write)

    async def start(self, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        order = requests.parse(KEY, request, _StartThread)
        cwd, home = requests.existing_folder(KEY, order.cwd), self._homes / secrets.token_hex(8)
        is_recorded = False
        try:
            async with self._session(home, home.name, order.model, cwd, order.write, dispatch) as session:
                native = _native(await session.create(), home, order.model, cwd, order.write)
                async with self._claims.hold(native):
                    await dispatch.begin(native, inputs=[requests.file_ref("WorkspaceRef", cwd)])
                    is_recorded = True
                    await self._prompt(session, order.prompt, dispatch)
        finally:
            if not is_recorded:
                remove_tree(home)

    async def resume(self, execution: Execution, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        prompt, native = requests.parse(KEY, request, _ResumeThread).prompt, execution.native
        home, given = requests.path_of(native), native.metadata
        owner = home.name if self._is_ours(home) else native.native_id
        cwd, writes = requests.existing_folder(KEY, given["cwd"]), given["access"] == "write"
        async with (
            self._claims.hold(native),
            self._session(home, owner, given["model"], cwd, writes, dispatch) as session,
        ):
            try:
                if not await session.resume(native.native_id):
                    raise Refused("not_resumable", f"Codex no longer has the thread {native.native_id}.")
            except Unavailable as error:
                raise Refused("not_resumable", f"{error}. Is another Codex using it?") from None
            await dispatch.begin()
            await self._prompt(session, prompt, dispatch)

    async def observe(self, execution: Execution) -> Observation:
        native = execution.native
        if self._claims.is_held(native):
            return Observation("active", detail="in a turn")
        if not (home := requests.path_of(native)).is_dir():
            raise FileNotFoundError(f"there is no {home}")
        match (await self._read(home, native.native_id)).turns:
            case [*_, CodexTurn(status="completed")]:
                return Observation("terminal", "succeeded", True)
            case [*_, CodexTurn(status="failed", error=error)]:
                return Observation("terminal", "failed", True, detail=error.message if error else "")
        return Observation("active", None, True, detail="its last turn has not finished")

    async def _prompt(self, session: Session, prompt: str, dispatch: Dispatch) -> None:
        await dispatch.running()
        try:
            await session.prompt(prompt)
        except AgentError as error:
            dispatch.say(self._context.environment.redact(f"{error}\n"))

    async def _read(self, home: Path, thread: str) -> _StoredThread:
        async with self._launch(home, secrets.token_hex(8)) as launch, Codex().serve(launch) as server:
            reply = await server.peer.request("thread/read", {"threadId": thread, "includeTurns": True})
        return field_of(reply, "thread", _StoredThread)

    @asynccontextmanager
    async def _session(
        self, home: Path, owner: str, model: str, cwd: Path, writes: bool, dispatch: Dispatch
    ) -> AsyncIterator[Session]:
        realm = open_realm(self._context.agents.bind(KEY, model))
        environment = LoginEnvironment(self._context.environment, realm.logins)
        # A user's own CODEX_HOME has their login, which must be neither linked over nor scrubbed.
        is_ours = self._is_ours(home)
        home.mkdir(parents=True, exist_ok=True)
        try:
            async with self._launch(home, owner) as bare:
                launch = replace(
                    bare, model=model, key=realm.key, writes=writes, root=cwd, logins=realm.logins if is_ours else ()
                )
                listener = _OutputListener(lambda text: dispatch.say(environment.redact(text) + "\n"))
                async with realm.adapter.open(launch, listener) as session:
                    yield session
        except AgentError as error:
            raise Refused("provider_unavailable", environment.redact(str(error))) from None
        finally:
            if is_ours:
                with cleaning_up():
                    await in_thread(scrub, home, environment.secrets())

    @asynccontextmanager
    async def _launch(self, home: Path, owner: str) -> AsyncIterator[Launch]:
        """With no credential and no right to write. What an earlier driver of `owner` left running is killed first."""
        adapter, settings = self._context.agents.chosen(KEY)
        program, scratch = adapter.locate(settings), home if self._is_ours(home) else self._context.folder / "user"
        scratch.mkdir(parents=True, exist_ok=True)
        passed = realm_of(adapter, settings, program).variables()
        tables = statements(processes.MIGRATIONS)
        async with open_store(self._context.folder / "children.db", *tables) as store:
            children = processes.Processes(store, 1)

            def spawn(
                argv: Sequence[str], folder: Path, added: Mapping[str, str]
            ) -> AbstractAsyncContextManager[processes.ChildProcess]:
                variables = {**clean_environment(self._context.environment, scratch), **passed, **added}
                return children.spawn(owner, KEY, argv, folder, variables)

            await children.reap(owner)
            yield Launch(program, settings, scratch, home, scratch, spawn, tools=("read", "edit", "shell"))

    def _is_ours(self, home: Path) -> bool:
        return home.parent == self._homes


class _OutputListener:
    """Passes on what the agent says and does. Codex keeps the transcript, and decides what to try again."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say

    def identified(self, *, program_version: str | None = None, model: str | None = None) -> None:
        pass

    async def spent(self, tokens: int | None, cost: float | None, output_tokens: int | None = None) -> None:
        pass

    async def said(self, text: str) -> None:
        self._say(text)

    async def called(self, tool: str, arguments: Any) -> None:
        self._say(f"{tool}: {arguments}" if isinstance(arguments, str) else tool)

    async def retrying(self, error: AgentError) -> None:
        self._say(f"{error} Codex tries again.")


def _native(thread: str, home: Path, model: str, cwd: Path, writes: bool) -> Ref:
    metadata = {
        "title": requests.title(f"{model} thread {thread}"),
        "model": model,
        "cwd": str(cwd),
        "access": "write" if writes else "read",
    }
    return Ref("SessionRef", KEY, thread, home.as_uri(), metadata)
