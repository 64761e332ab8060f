"""One real agent, its scripted model, and a workflow that runs through the public API or the installed command."""

import json
import re
from pathlib import Path

import psutil
import pytest

from tests.support.lab import Lab
from tests.support.model_server import Call

SUBMIT = (Call("submit_result", summary="ok"), "Done.")
PATIENCE = 200
"""Seconds to wait for what must happen. Only a failing test spends them."""


def on(*agents):
    return pytest.mark.parametrize("agent", agents, ids=lambda agent: agent.name, indirect=True)


def one_step(more="", role="engineer", attempts=1):
    return f"steps:\n  work: {{role: {role}, prompt: Do the task., attempts: {attempts}, next: success, {more}}}\n"


class Stage(Lab):
    def __init__(self, folder, home, repo, agent, server):
        super().__init__(folder, home, repo, "native")
        self.agent, self.server = agent, server

    def configure(self, **changes):
        (self.home / "jumar.toml").write_text(self.agent.table(self.server.url, **changes))

    async def admit(self, system, **options):
        activation = await super().admit(system, **{"agent": self.agent.binding, **options})
        self.worktree = Path(activation.manifest.workspace.worktree)
        return activation

    def run_arguments(self, id="d"):
        return [*super().run_arguments(id), "--agent", self.agent.binding]

    def create(self, name, text):
        """Some tools take only an absolute path, and the worktree's is not known before admission."""
        return lambda _: self.agent.create(Path(self.worktree, name), text)

    def attempts(self):
        rows = self.rows("invocation", "SELECT progress FROM attempts ORDER BY rowid")
        return [json.loads(progress) for (progress,) in rows]

    def log(self, kind):
        return [text for (text,) in self.rows("invocation", "SELECT text FROM activity WHERE kind = ?", kind)]

    def sent(self):
        """A large text is stored apart, by its digest."""
        rows = self.rows("invocation", "SELECT digest, text FROM texts")
        texts = {f"\0text:{digest}": text.decode() for digest, text in rows}
        messages = (json.loads(message) for (message,) in self.rows("invocation", "SELECT message FROM sent"))
        return [{key: texts.get(text, text) for key, text in message.items()} for message in messages]

    def processes(self):
        """Found by their HOME, which is independent of how the product tracks them."""
        everyone = psutil.process_iter(["environ"])
        homes = f"{self.home}/invocation/"
        return [each for each in everyone if (each.info["environ"] or {}).get("HOME", "").startswith(homes)]

    def files_holding(self, text, folder=None, pattern="*"):
        folders = [folder] if folder else [self.home, self.repo]
        files = (path for folder in folders for path in folder.rglob(pattern) if path.is_file())
        return [path for path in files if not path.is_symlink() and text.encode() in path.read_bytes()]

    def all_requests_lack(self, text):
        return not any(re.search(text, json.dumps(request.body)) for request in self.server.requests)
