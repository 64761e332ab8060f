"""Gemini CLI and opencode, with the settings that docs/reference/acp.md gives."""

import re
import tomllib

from tests.contract.agents import Agent
from tests.support.docs import ROOT
from tests.support.model_server import Call


class Documented(Agent):
    def settings(self, url):
        """With the line for a gateway, which leads to the scripted model."""
        blocks = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/reference/acp.md").read_text(), re.S)
        [block] = (block for block in blocks if f'["{self.program}"' in block)
        return tomllib.loads(block.replace("# env", "env").replace("http://127.0.0.1:8080", url))["providers"]["acp"]


class Gemini(Documented):
    program = "gemini"


class Opencode(Documented):
    program = "opencode"


GEMINI = Gemini(
    name="acp",
    version="0.72.0",
    model="gemini-2.5-pro",
    shell=lambda command: Call("run_shell_command", command=command),
    read=lambda path: Call("read_file", file_path=path),
    create=lambda path, text: Call("write_file", file_path=str(path), content=f"{text}\n"),
    edit_tools=frozenset({"write_file", "replace"}),
)
OPENCODE = Opencode(
    name="acp",
    version="1.19.5",
    model="anthropic/claude-sonnet-4-5",
    shell=lambda command: Call("bash", command=command, description="Run it"),
    read=lambda path: Call("read", filePath=path),
    create=lambda path, text: Call("write", filePath=str(path), content=f"{text}\n"),
    edit_tools=frozenset({"write", "edit"}),
)
