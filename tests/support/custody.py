"""A real Custody actor on a real repository, called as the Host and the Coordinator call it."""

import itertools
import os
import secrets
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from jumar.admission.orders import Order
from jumar.admission.workspace import find_root, plan_workspace, prepare_workspace
from jumar_actors.custody.actor import Custody
from jumar_actors.kernel.signing import Signer
from jumar_actors.kernel.supervisor import Supervisor
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.coordinator_custody import CoordinatorToCustody, Preserve, Publish, RetireCustody
from jumar_schemas.channels.host_custody import Baseline, CompareFiles, Grant, HostToCustody, Restore, Save, Saved
from jumar_schemas.workspace import STEP_COMMITTER

ANYTHING = (("**",),)
SOURCES = (("src/**",),)
SIGNER = Signer(b"a key for tests")
_numbers = itertools.count()


def as_a_step():
    """Within it, git runs as it does in a step that works in place."""
    return patch.dict(os.environ, GIT_COMMITTER_NAME=STEP_COMMITTER)


def plan(home, repo, delivery="d1", scratch=(), **options):
    package = SimpleNamespace(definition=SimpleNamespace(workflows=[SimpleNamespace(scratch=scratch, keep=())]))
    order = Order(package, {}, repo, {}, **options)
    return plan_workspace(order, find_root(repo), delivery, home / "worktrees" / delivery)


def manifest_of(workspace, delivery="d1"):
    return Manifest(
        delivery=delivery,
        nonce=secrets.token_hex(8),
        admitted_ms=0,
        snapshot="",
        engine="native",
        configuration="",
        inputs="{}",
        bindings=(),
        workspace=workspace,
    )


def admit(home, repo, delivery="d1", **options):
    home.mkdir(parents=True, exist_ok=True)
    manifest = manifest_of(repo and plan(home, repo, delivery, **options)[0], delivery)
    if repo:
        prepare_workspace(home, manifest)
    return manifest


class Caller:
    def __init__(self, mailbox, manifest, events):
        self._mailbox = mailbox
        self.host = mailbox.channel(HostToCustody)
        self.coordinator = mailbox.channel(CoordinatorToCustody)
        self.manifest = manifest
        self.events = events
        self.root = manifest.workspace and Path(manifest.workspace.worktree)
        self.savepoint = None
        self.capability = None

    @property
    def notices(self):
        return "\n".join(event.text for event in self.events)

    async def call(self, kind, /, *fields, **named):
        channel = self.host if issubclass(kind, HostToCustody) else self.coordinator
        return await channel.call(kind(self.manifest.delivery, self.manifest, *fields, **named))

    def for_another(self, manifest):
        return Caller(self._mailbox, manifest, self.events)

    async def start(self):
        self.savepoint = await self.call(Baseline)

    async def grant(self, scope=ANYTHING, attempt=None):
        self.capability = await self.call(Grant, attempt or f"attempt-{next(_numbers)}", self.savepoint, scope)
        return self.capability

    async def diff(self, scope=()):
        return await self.call(CompareFiles, self.savepoint, scope)

    async def save(self, scope=ANYTHING, message="Step", **options):
        """Under the capability that was granted last, or else a new one."""
        capability, self.capability = self.capability or await self.grant(scope), None
        reply = await self.call(Save, capability, message, **options)
        if isinstance(reply, Saved):
            self.savepoint = reply.savepoint
        return reply

    async def restore(self, key=None, cause="rejected"):
        self.capability = None
        reply = await self.call(Restore, key or f"key-{next(_numbers)}", self.savepoint, "Rejected", cause)
        self.savepoint = reply.savepoint or self.savepoint
        return reply

    async def publish(self, success=True):
        await self.call(Preserve, self.savepoint)
        return await self.call(Publish, success)

    async def retire(self):
        return await self.call(RetireCustody, "authorization")


@asynccontextmanager
async def custody(home, manifest, *, baseline=True, environment=None):
    events = []
    supervisor = Supervisor(events.append)
    mailbox = supervisor.add("custody", lambda: Custody(home, SIGNER, events.append, environment))
    async with supervisor.running():
        caller = Caller(mailbox, manifest, events)
        if baseline and manifest.workspace:
            await caller.start()
        yield caller


def delivery(home, repo, **options):
    return custody(home, admit(home, repo, **options))
