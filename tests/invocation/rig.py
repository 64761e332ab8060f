"""A real Invocation actor under a supervisor, and the messages that a Host would send it."""

import sqlite3
from contextlib import asynccontextmanager, closing

import msgspec

from jumar_actors.invocation.actor import Invocation
from jumar_actors.kernel.signing import Signer, digest
from jumar_actors.kernel.supervisor import Supervisor
from jumar_actors.system.environment import Environment
from jumar_actors.system.host_code import HostCode
from jumar_schemas.activation import Agent
from jumar_schemas.base import Message
from jumar_schemas.channels.host_invocation import AgentTask, ContinueAction, StartAction
from jumar_schemas.workspace import Authority, Capability, Savepoint

SUMMARY = '{"type":"object","properties":{"summary":{"type":"string"}},"required":["summary"]}'
SAVEPOINT = Savepoint("s", "head", "tree", "files")
SIGNER = Signer(b"key")


class Rig:
    def __init__(self, home, root):
        self.home, self.root = home, root
        self.events = []
        self.resources = {}
        home.mkdir(exist_ok=True)
        root.mkdir(exist_ok=True)

    def read(self, delivery, after=0):
        """Nobody has told its agents anything."""
        return []

    def resource(self, name):
        return self.resources[name]

    @asynccontextmanager
    async def running(self, max_agents=4, credentials=()):
        self.supervisor = Supervisor(self.events.append)
        mailbox = self.supervisor.add(
            "invocation",
            lambda: Invocation(
                self.home, SIGNER, self, Environment(credentials), max_agents, self.events.append, self, HostCode()
            ),
        )
        self.call = mailbox.channel(Message).call
        async with self.supervisor.running():
            yield self

    def script(self, *replies):
        data = msgspec.json.encode({"work": replies})
        self.resources[digest(data)] = data
        return Agent("script", "replies.yaml", resource=digest(data))

    def dispatch(self, agent, attempt="/1.work/1", access="write", **changes):
        authority = Authority("d", attempt, SAVEPOINT, str(self.root), access, (("**",),))
        fields = {
            "attempt": attempt,
            "step": "work",
            "agent": agent,
            "capability": Capability(authority, SIGNER.sign(authority)),
            "savepoint": SAVEPOINT,
            "instructions": "You are the engineer.",
            "prompt": "Do the task.",
            "schema": SUMMARY,
            "tools": ("read", "edit", "shell"),
            "session": attempt,
        }
        return AgentTask(**fields | changes)

    async def start(self, dispatch):
        return await self.call(StartAction("d", dispatch))

    async def go_on(self, dispatch, turn, answer=None):
        return await self.call(ContinueAction("d", dispatch, turn, answer))

    def rows(self, sql):
        with closing(sqlite3.connect(self.home / "invocation.db")) as db:
            return db.execute(sql).fetchall()

    def files_holding(self, text):
        files = (path for path in self.home.rglob("*") if path.is_file())
        return [path for path in files if text.encode() in path.read_bytes()]
