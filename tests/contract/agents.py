"""How each real program is set up, and what its model must say to use its tools."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jumar_actors.providers.dsh.provider import Dsh
from tests.support.model_server import Call

KEY = "sk-canary-0123456789"
KEY_VARIABLE = "MY_GATEWAY"


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    version: str
    shell: Callable
    read: Callable
    create: Callable
    """Makes a new file with the program's own tool for that."""
    edit_tools: frozenset
    model: str = "m-1"
    counts_tokens: bool = True

    @property
    def binding(self):
        return f"{self.name}:{self.model}"

    def settings(self, url):
        return {"base_url": url, "api_key_env": KEY_VARIABLE}

    def table(self, url, **changes):
        settings = {name: value for name, value in (self.settings(url) | changes).items() if value is not None}
        return f"[providers.{self.name}]\n" + "".join(f"{name} = {_toml(value)}\n" for name, value in settings.items())


class OverAcp(Agent):
    def settings(self, url):
        # The key must reach it under the name that it knows.
        return {
            "command": [
                str(Dsh().bundled()),
                "--profile",
                "acp",
                "--patch",
                str(Path(__file__).with_name("dsh-over-acp.json")),
            ],
            "api_key_env": "DEEPSEEK_API_KEY",
            "env": {"DEEPSEEK_BASE_URL": url, "DSH_TELEMETRY_DISABLED": "1", "PKG_NATIVE_CACHE_PATH": "{cache}"},
        }


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value)


def _bash(command, **more):
    return Call("bash", command=command, description="Run it", **more)


def _script(tool, arguments):
    """Codex's current models call their tools from JavaScript."""
    return Call("exec", input=f"text(await tools.{tool}({json.dumps(arguments)}))")


def _run(command):
    return _script("exec_command", {"cmd": command, "yield_time_ms": 30_000})


def _patch(path, text):
    return _script("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch")


_DSH = {
    "shell": _bash,
    "read": lambda path: Call("read", file_path=path),
    "create": lambda path, text: Call("write", file_path=str(path), content=f"{text}\n"),
    "edit_tools": frozenset({"write", "edit"}),
}
DSH = Agent(name="dsh", version="0.2.1-rc.2", **_DSH)
CODEX = Agent(
    name="codex",
    version="0.167.0",
    model="gpt-6.1-sol",
    shell=_run,
    read=lambda path: _run(f"cat '{path}'"),
    create=_patch,
    edit_tools=frozenset(),
)
COPILOT = Agent(
    name="copilot",
    version="1.0.102",
    shell=lambda command: _bash(command, initial_wait=120),
    read=lambda path: Call("view", path=path),
    create=lambda path, text: Call("create", path=str(path), file_text=f"{text}\n"),
    edit_tools=frozenset({"create", "edit"}),
)
CLAUDE = Agent(
    name="claude",
    version="2.1.358",
    model="claude-sonnet-4-5",
    shell=lambda command: Call("Bash", command=command),
    read=lambda path: Call("Read", file_path=path),
    create=lambda path, text: Call("Write", file_path=str(path), content=f"{text}\n"),
    edit_tools=frozenset({"Write", "Edit"}),
)
ACP = OverAcp(name="acp", version="0.0.1", model="DeepSeek-V4-Pro", counts_tokens=False, **_DSH)

NATIVE = (DSH, CODEX, COPILOT, CLAUDE)
ALL = (*NATIVE, ACP)
