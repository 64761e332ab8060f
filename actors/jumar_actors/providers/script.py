"""Plays scripted replies in place of an agent. It needs no process, and no thread unless a reply changes files."""

import errno
import functools
import os
import re
from pathlib import Path

import anyio
import msgspec

from jumar_actors.invocation import results
from jumar_actors.invocation.turn import Turn
from jumar_actors.kernel import clock
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import types
from jumar_actors.providers.errors import Unavailable, usage_limit
from jumar_actors.storage.files import remove_tree
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_invocation import AgentTask, Outcome
from jumar_schemas.errors import Refused
from jumar_schemas.ports import Resolver
from jumar_schemas.script import Reply, Script

CACHED_SCRIPTS = 64
_ARTIFACT_PATH = re.compile(r"\{\{\s*artifacts\.(\w+)\.path\s*\}\}")
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)


class _BadScript(Exception):
    pass


class ScriptProvider:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self.script = functools.lru_cache(CACHED_SCRIPTS)(self._load)

    def check(self, agent: Agent) -> None:
        """Refuses a script that was altered in the store, even if its replies are still cached."""
        self._resolver.resource(agent.resource or "")
        self.script(agent)

    def _load(self, agent: Agent) -> Script:
        try:
            script = msgspec.json.decode(self._resolver.resource(agent.resource or ""), type=Script)
        except msgspec.DecodeError as error:
            raise Refused("invalid_script", f"The frozen script {agent.model} cannot be read: {error}") from error
        # A fork goes on from where the script stood.
        played = types.from_text(agent.settings).get("played", {})
        return {step: replies[played.get(step, 0) :] or replies[-1:] for step, replies in script.items()}

    async def play(self, turn: Turn) -> Outcome:
        try:
            return await self._play(turn)
        except _BadScript as error:
            return turn.failed("agent_failed", f"The script {turn.dispatch.agent.model} {error}", retryable=False)
        except results.Invalid as error:
            return turn.failed("invalid_result", str(error), retryable=True)

    async def _play(self, turn: Turn) -> Outcome:
        dispatch = turn.dispatch
        replies = self.script(dispatch.agent).get(dispatch.step)
        if not replies:
            raise _BadScript(f"has no replies for the step {dispatch.step!r}. Add them under `{dispatch.step}:`.")
        reply = replies[min(turn.position, len(replies) - 1)]
        if not turn.progress.questions and not turn.progress.scripted_ends:
            if reply.write or reply.delete:
                for change in await in_thread(_change_files, reply, dispatch):
                    turn.note(change)
            if reply.sleep:
                left = turn.time_left()
                await anyio.sleep(max(0, min(reply.sleep, left)))
                if reply.sleep > left:
                    return turn.timed_out()
        if not turn.progress.questions:
            if (reply.outage or reply.limit) and (error := _fault(reply, turn)):
                return turn.unreached(error)
            if reply.ask is not None:
                if dispatch.questions:
                    return turn.asked(reply.ask)
                why = f"The script asks a question, which the step {dispatch.step!r} may not. Give it `ask: true`."
                return turn.failed("agent_failed", why, retryable=True)
        turn.spend(reply.tokens, reply.cost)
        if reply.error:
            return turn.failed("agent_failed", f"A scripted {reply.error} error.", retryable=reply.error == "retryable")
        if reply.result is None:
            raise results.Invalid("The agent ended with no result.")
        return turn.completed(results.checked(dispatch.schema, types.from_text(reply.result), turn.environment))


def _fault(reply: Reply, turn: Turn) -> Unavailable | None:
    """The outage or the limit that is in force. The limit begins at the first try after the outage."""
    progress, now = turn.progress, clock.now()
    faults = [(name, length) for name, length in (("outage", reply.outage), ("limit", reply.limit)) if length]
    for place, (name, length) in enumerate(faults):
        if place == len(progress.scripted_ends):
            turn.heard()
            progress.scripted_ends += (now + length,)
        if now < (end := progress.scripted_ends[place]):
            return (
                usage_limit("a scripted limit", end) if name == "limit" else Unavailable("A scripted outage.", "outage")
            )
    turn.heard()
    return None


def _change_files(reply: Reply, dispatch: AgentTask) -> list[str]:
    """Scope is not looked at here: a script stands for an agent that may ignore it, and Custody catches that."""
    root = Path(os.path.realpath(dispatch.capability.authority.root))
    if dispatch.capability.authority.access == "none":
        root.mkdir(parents=True, exist_ok=True)
    changes = []
    for written, text in (*reply.write, *((name, None) for name in reply.delete)):
        name = _with_artifacts(written, dict(dispatch.artifacts))
        verb = "delete" if text is None else "write"
        try:
            path = root / name
            # Deleting a link leaves its target alone, so only the folder that it lies in is resolved.
            is_link_itself = text is None and path.is_symlink()
            path = Path(os.path.realpath(path.parent), path.name) if is_link_itself else Path(os.path.realpath(path))
            if root not in path.parents:
                raise _BadScript(f"may not {verb} {name!r}, which is not inside the working folder.")
            if text is None:
                remove_tree(path)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None) in _DISK_FAULTS:
                raise
            raise _BadScript(f"cannot {verb} {name!r}: {getattr(error, 'strerror', error)}.") from error
        changes.append(f"{verb} {name}")
    return changes


def _with_artifacts(name: str, paths: dict[str, str]) -> str:
    def path_of(match: re.Match[str]) -> str:
        if match[1] not in paths:
            raise _BadScript(f"names the Artifact {match[1]!r}, which this workflow does not declare.")
        return paths[match[1]]

    return _ARTIFACT_PATH.sub(path_of, name)
