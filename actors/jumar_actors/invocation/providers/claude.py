"""Claude Code, through the stream of JSON lines that its Agent SDK drives."""

import importlib.util
import json
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from jumar_actors.invocation.providers.base import TOOL_SERVER, Launch, Listener, Login, Provider, Session, Settings
from jumar_actors.invocation.providers.claude_stream import Stream
from jumar_actors.invocation.providers.link import open_link
from jumar_actors.kernel.extras import install_command
from jumar_schemas.snapshot import Tool

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_TOOLS: dict[Tool, tuple[str, ...]] = {
    "read": ("Read", "Grep", "Glob"),
    "edit": ("Read", "Edit", "Write", "NotebookEdit"),  # It refuses to change a file that it has not read.
    "shell": ("Bash",),
    "web": ("WebFetch", "WebSearch"),
}
_ON = (
    *(
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_AUTOUPDATER",
    ),
    *("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "CLAUDE_CODE_DISABLE_CLAUDE_MDS", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"),
    # The model that was bound, and no other.
    *("CLAUDE_CODE_NO_MODEL_FALLBACK", "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP"),
    # So that each reply is a stream, and each failed request is announced with its Retry-After, however long.
    *("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "CLAUDE_CODE_RETRY_WATCHDOG"),
)
# At the end of its input it would finish its turn, even with Jumar dead. This passes the input on, then ends it.
_TETHER = 'exec 3<&0; { cat <&3 >"$0"; kill $$; } >/dev/null 2>&1 & exec "$@" <"$0" 3<&-'


class Claude(Provider):
    program = "claude"
    install = install_command("claude-agent-sdk==0.2.205")
    login = Login("claude auth login", "CLAUDE_CONFIG_DIR", "~/.claude", ".credentials.json")

    def reports_cost(self, settings: Settings) -> bool:
        """A subscription is not paid by the token."""
        return not settings.login and settings.api_key_env != "CLAUDE_CODE_OAUTH_TOKEN"

    def variables(self, home: Path, cache: Path) -> dict[str, str]:
        return {"CLAUDE_CONFIG_DIR": str(home), "CLAUDE_CODE_TMPDIR": str(home), **dict.fromkeys(_ON, "1")}

    def bundled(self) -> Path | None:
        spec = importlib.util.find_spec("claude_agent_sdk")
        path = Path(spec.origin).with_name("_bundled") / "claude" if spec and spec.origin else None
        return path if path and path.is_file() else None

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        variables = self.variables(launch.home, launch.cache) | _access(launch)
        async with AsyncExitStack() as running:
            yield _Session(launch, listener, variables, self.reports_cost(launch.settings), running)


def _access(launch: Launch) -> dict[str, str]:
    before_commands = launch.home / "jumar-env.sh"
    before_commands.write_text(f"unset {' '.join(_KEYS)}\n")
    variables = {"CLAUDE_ENV_FILE": str(before_commands)}
    if launch.key:
        variables[next((name for name in _KEYS if name == launch.settings.api_key_env), _KEYS[0])] = launch.key
    for file in launch.logins:
        # It takes only the login from this folder, and renews it there under its own lock.
        variables["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = str(file.parent)
    if launch.settings.base_url:
        variables["ANTHROPIC_BASE_URL"] = launch.settings.base_url.rstrip("/").removesuffix("/v1")
    # At its limit the program advises setting this.
    if limit := os.environ.get("CLAUDE_CODE_MAX_OUTPUT_TOKENS"):
        variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = limit
    return variables


def _arguments(launch: Launch) -> list[str]:
    instructions = launch.home / "jumar-instructions.md"
    instructions.write_text(launch.instructions, encoding="utf-8")
    command, *arguments = launch.tool_server()
    servers = {TOOL_SERVER: {"command": command, "args": arguments, "alwaysLoad": True}}
    offered = dict.fromkeys(name for tool in launch.tools if tool != "edit" or launch.writes for name in _TOOLS[tool])
    # A rule for Edit covers each tool that edits. With no rule, Bash runs only what it knows to be read-only.
    rules = ["Read", *_TOOLS["web"], f"mcp__{TOOL_SERVER}", *(("Bash", "Edit(./**)") if launch.writes else ())]
    return [
        *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
        *("--include-partial-messages", "--setting-sources=", "--disable-slash-commands", "--strict-mcp-config"),
        *("--permission-mode=dontAsk", "--system-prompt-snapshot=off"),
        f"--model={launch.model}",
        f"--append-system-prompt-file={instructions}",
        f"--mcp-config={json.dumps({'mcpServers': servers})}",
        f"--tools={','.join(offered)}",
        f"--allowedTools={','.join(rules)}",
    ]


class _Session:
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

    @asynccontextmanager
    async def _start(self, session: str) -> AsyncIterator[bool]:
        launch = self._launch
        pipe = launch.home / "jumar-input"
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
        argv = ("/bin/sh", "-c", _TETHER, str(pipe), *launch.program, *_arguments(launch), session)
        async with launch.spawn(argv, launch.root, self._variables) as child, open_link(child) as link:
            self._stream = stream = Stream(link, self._listener, self._priced)
            found = await stream.greet()
            try:
                yield found
            finally:
                await stream.part()
