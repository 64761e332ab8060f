"""Claude Code, through the stream of JSON lines that its Agent SDK drives."""

import importlib.util
import json
import os
import re
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from pathlib import Path

import msgspec

from jumar_actors.providers import servers
from jumar_actors.providers.adapter import TOOL_SERVER, Adapter, Endpoint, Launch, Listener, ProviderSettings, Session
from jumar_actors.providers.claude import access, renewal
from jumar_actors.providers.claude.stream import Stream, applied_model
from jumar_actors.providers.homes import read_login
from jumar_actors.providers.link import decode, open_link
from jumar_actors.system.environment import is_secret_name, shell
from jumar_actors.system.extras import install_command
from jumar_actors.system.sandbox import landlock
from jumar_actors.system.sandbox.policy import Needs
from jumar_schemas.snapshot import Tool

_ISOLATED = (
    *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
    *("--setting-sources=", "--disable-slash-commands", "--strict-mcp-config"),
)
_TOOLS: dict[Tool, tuple[str, ...]] = {
    "read": ("Read", "Grep", "Glob"),
    "edit": ("Read", "Edit", "Write", "NotebookEdit"),  # It refuses to change a file that it has not read.
    "shell": ("Bash",),
    "web": ("WebFetch", "WebSearch"),
}
_ON = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
    *("DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"),
    *("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "CLAUDE_CODE_DISABLE_CLAUDE_MDS", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"),
    # The model that was bound, and no other.
    *("CLAUDE_CODE_NO_MODEL_FALLBACK", "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP"),
    # So that each reply is a stream, and each failed request is announced with its Retry-After, however long.
    *("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "CLAUDE_CODE_RETRY_WATCHDOG"),
)
# At the end of its input it would finish its turn, even with Jumar dead. This passes the input on, then ends it.
_ENDS_WITH_INPUT = 'exec 3<&0; { cat <&3 >"$0"; kill $$; } >/dev/null 2>&1 & exec "$@" <"$0" 3<&-'
# A local model may read its first request for many minutes, and send nothing meanwhile.
_LONG_TIMEOUTS = dict.fromkeys(
    ("API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS"), str(20 * 60 * 1000)
) | {"API_FORCE_IDLE_TIMEOUT": "0"}

_EACH_SERVER = {"alwaysLoad": True, "timeout": servers.CALL_SECONDS * 1000}


class Claude(Adapter):
    program = "claude"
    install = install_command("claude-agent-sdk==0.2.205")
    oldest = "2.1.257"
    login = access.LOGIN
    endpoint = access.VENDOR

    def user_variables(self) -> Mapping[str, str]:
        """The shell's, and over them the `env` of the user's settings.json, which often sets up a gateway or cloud."""
        given = read_login(access.LOGIN.path().with_name("settings.json")).get("env")
        pairs = given.items() if isinstance(given, dict) else ()
        return {**shell(), **{name: str(value) for name, value in pairs if "\0" not in str(value)}}

    def settings_problem(self, settings: ProviderSettings) -> str | None:
        cloud = access.cloud_in(settings.env)
        return f"a login is not for {cloud.endpoint.vendor_host}. Keep one." if cloud and settings.login else None

    def freeze(self, settings: ProviderSettings) -> ProviderSettings:
        users = self.user_variables()
        # What jumar.toml says of the way in comes before a switch in the shell.
        is_open = not (settings.base_url or settings.api_key_env or settings.login)
        cloud = access.cloud_in({**users, **settings.env} if is_open else settings.env)
        if not cloud and (settings.base_url or not users.get(access.VENDOR.variable)):
            return settings
        frozen = {
            name: value
            for name, value in sorted(users.items())
            if access.MODEL_NAMES.fullmatch(name) or (cloud and re.fullmatch(f"{cloud.switch}|{cloud.frozen}", name))
        }
        return msgspec.structs.replace(settings, env=frozen | settings.env)

    def endpoint_for(self, settings: ProviderSettings) -> Endpoint:
        return cloud.endpoint if (cloud := access.cloud_in(settings.env)) else access.VENDOR

    def passed_variables(self, settings: ProviderSettings) -> tuple[str, ...]:
        return (*access.PASSED, *cloud.passed) if (cloud := access.cloud_in(settings.env)) else access.PASSED

    def key_variable(self, settings: ProviderSettings, known: tuple[str, ...]) -> str | None:
        users = self.user_variables()
        order: tuple[str, ...] = access.KEYS
        if access.cloud_in(settings.env):
            # Only a gateway in front of it takes a token.
            return access.BEARER_TOKEN if settings.base_url and users.get(access.BEARER_TOKEN) else None
        if settings.admitted.endpoint_from_shell:
            order = (access.BEARER_TOKEN, *order)  # If both are set, this one is the gateway's.
        elif settings.base_url and users.get(access.VENDOR.variable, settings.base_url) != settings.base_url:
            order = (access.API_KEY,)  # A token is for the shell's own gateway.
        return next((name for name in order if users.get(name, "").strip()), access.API_KEY)

    def needs_key(self, settings: ProviderSettings) -> bool:
        return not access.cloud_in(settings.env)

    def find_login(self) -> str | None:
        return access.find_login()

    def login_files(self, settings: ProviderSettings) -> tuple[Path, ...]:
        return access.login_files() if settings.login else ()

    def own_files(self, settings: ProviderSettings) -> Needs:
        """It renews a login by making a lock and a new file beside it, so all else in that folder is locked."""
        cloud, logins = access.cloud_in(settings.env), self.login_files(settings)
        folders = {file.parent for file in logins}
        if logins and not landlock.has_mounts():  # see `renewal`
            return Needs(writable=folders - {logins[0].parent}, readable=(logins[0].parent, *logins))
        others = {path for folder in folders for path in folder.glob("[!.]*")}.difference(logins)
        if not cloud:
            return Needs(writable=(*folders, *logins), locked=others)
        given = {**self.user_variables(), **settings.env}
        files = [Path(given[name]) for name in cloud.passed if given.get(name, "").startswith("/")]
        # The cloud's tools keep their renewed tokens there.
        return Needs(writable=(Path(given.get("HOME", "/nonexistent"), cloud.folder),), readable=files)

    def login_secrets(self, settings: ProviderSettings) -> tuple[str, ...]:
        return (access.console_key(),) if settings.login else ()

    async def logged_in(self, launch: Launch) -> bool:
        async with launch.spawn((*launch.program, "auth", "status"), launch.home, self._variables(launch)) as child:
            await child.stdin.aclose()
            status = decode(b"".join([chunk async for chunk in child.stdout]))
        return not isinstance(status, dict) or status.get("loggedIn") is not False

    async def default_model(self, launch: Launch) -> str | None:
        argv = (*launch.program, *_ISOLATED, "--tools=")
        async with launch.spawn(argv, launch.home, self._variables(launch)) as child, open_link(child) as link:
            return await applied_model(link)

    def reports_cost(self, settings: ProviderSettings) -> bool:
        """A subscription is not paid by the token."""
        return bool(access.console_key()) if settings.login else settings.api_key_env != access.LOGIN_TOKEN

    def variables(self, launch: Launch) -> dict[str, str]:
        return {
            "CLAUDE_CONFIG_DIR": str(launch.home),
            "CLAUDE_CODE_TMPDIR": str(launch.home),
            "MCP_TIMEOUT": str(servers.START_SECONDS * 1000),
            **dict.fromkeys(_ON, "1"),
        }

    def bundled(self) -> Path | None:
        spec = importlib.util.find_spec("claude_agent_sdk")
        path = Path(spec.origin).with_name("_bundled") / "claude" if spec and spec.origin else None
        return path if path and path.is_file() else None

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        variables, idle = self._variables(launch), (*launch.program, *_ISOLATED, "--tools=")
        may_only_read = launch.logins and not launch.limits_itself and landlock.version() and not landlock.has_mounts()
        async with (
            renewal.kept_fresh(launch, idle, variables) if may_only_read else nullcontext(),
            AsyncExitStack() as running,
        ):
            yield _ClaudeSession(launch, listener, variables, self.reports_cost(launch.settings), running)

    def _variables(self, launch: Launch) -> dict[str, str]:
        settings = launch.settings
        before_commands = launch.home / "jumar-env.sh"
        hidden = (*access.KEYS, *filter(is_secret_name, self.passed_variables(settings)))
        before_commands.write_text(f"unset {' '.join(name for name in hidden if name not in settings.pass_env)}\n")
        variables = self.variables(launch) | {"CLAUDE_ENV_FILE": str(before_commands)}
        if (settings.base_url or "").startswith("http://"):
            given = {*settings.env, *self.user_variables()}
            variables |= {name: value for name, value in _LONG_TIMEOUTS.items() if name not in given}
        return variables | access.access(launch)


def _arguments(launch: Launch) -> list[str]:
    instructions = launch.home / "jumar-instructions.md"
    instructions.write_text(launch.instructions, encoding="utf-8")
    command, *arguments = launch.tool_server()
    own = {TOOL_SERVER: {"command": command, "args": arguments, **_EACH_SERVER}}
    # A rule for Edit covers each tool that edits. With no rule, Bash runs only what it knows to be read-only.
    rules = ["Read", *_TOOLS["web"], f"mcp__{TOOL_SERVER}", *(("Edit(./**)",) if launch.writes else ())]
    rules += ["Bash"] if launch.writes or not launch.limits_itself else []
    rules += (f"mcp__{server.name}" for server in launch.mcp)
    return [
        *(*_ISOLATED, "--include-partial-messages", "--replay-user-messages", "--system-prompt-snapshot=off"),
        # No rule lets it change a file that it protects, such as .npmrc. It must ask.
        f"--permission-mode={'default' if launch.writes else 'dontAsk'}",
        *(("--permission-prompt-tool=stdio",) if launch.writes else ()),
        *((f"--effort={launch.effort}",) if launch.effort else ()),
        f"--model={launch.model}",
        f"--append-system-prompt-file={instructions}",
        f"--mcp-config={json.dumps({'mcpServers': own})}",
        f"--tools={','.join(launch.granted(_TOOLS))}",
        f"--allowedTools={','.join(rules)}",
    ]


class _ClaudeSession:
    """The program takes its session as an argument, so it starts only when that is known."""

    def __init__(
        self, launch: Launch, listener: Listener, variables: dict[str, str], priced: bool, running: AsyncExitStack
    ) -> None:
        self._launch = launch
        self._listener = listener
        self._variables = variables
        self._priced = priced
        self._running = running

    async def create(self) -> str:
        await self._running.aclose()
        session = str(uuid.uuid4())
        await self._running.enter_async_context(self._start(f"--session-id={session}"))
        return session

    async def resume(self, session: str) -> bool:
        return await self._running.enter_async_context(self._start(f"--resume={session}"))

    async def prompt(self, text: str) -> None:
        await self._stream.prompt(text)

    async def steer(self, text: str) -> bool:
        return await self._stream.steer(text)

    @asynccontextmanager
    async def _start(self, session: str) -> AsyncIterator[bool]:
        launch = self._launch
        pipe = launch.home / "jumar-input"
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
        argv = ("/bin/sh", "-c", _ENDS_WITH_INPUT, str(pipe), *launch.program, *_arguments(launch), session)
        async with launch.spawn(argv, launch.root, self._variables) as child, open_link(child) as link:
            self._stream = stream = Stream(link, self._listener, self._priced, launch.root)
            found = await stream.greet(resumes=session.startswith("--resume"))
            try:
                if found and launch.mcp:
                    await stream.add_servers({each.name: servers.described(each) | _EACH_SERVER for each in launch.mcp})
                yield found
            finally:
                await stream.close()
