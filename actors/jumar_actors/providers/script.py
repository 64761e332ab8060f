"""Plays scripted replies in place of an agent. It needs no process, and no thread unless a reply changes files."""

import errno
import functools
import os
import re
from pathlib import Path

import anyio
import msgspec

from jumar_actors.kernel import clock, fault_points
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import types
from jumar_actors.providers import asking
from jumar_actors.providers.errors import InvalidResult, Unavailable, usage_limit
from jumar_actors.providers.interface import AgentProvider, AgentTurn, PlayTurn, ProviderServices
from jumar_actors.storage.files import remove_tree
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_invocation import AgentTask, Outcome
from jumar_schemas.errors import Refused
from jumar_schemas.questions import Briefing
from jumar_schemas.script import Reply, Script

CACHED_SCRIPTS = 64
_ARTIFACT_PATH = re.compile(r"\{\{\s*artifacts\.(\w+)\.path\s*\}\}")
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)


class _BadScript(Exception):
    pass


class ScriptProvider(AgentProvider):
    def __init__(self, services: ProviderServices) -> None:
        super().__init__(services)
        self._script = functools.lru_cache(CACHED_SCRIPTS)(self._load)

    def open(self, agent: Agent) -> PlayTurn:
        self._script(agent)
        return self.play

    def check(self, agent: Agent) -> None:
        """Refuses a script that was altered in the store, even if its replies are still cached."""
        self._services.resolver.resource(agent.resource or "")
        self._script(agent)

    def _load(self, agent: Agent) -> Script:
        try:
            script = msgspec.json.decode(self._services.resolver.resource(agent.resource or ""), type=Script)
        except msgspec.DecodeError as error:
            raise Refused("invalid_script", f"The frozen script {agent.model} cannot be read: {error}") from error
        # A fork goes on from where the script stood.
        played = types.from_text(agent.settings).get("played", {})
        return {step: replies[played.get(step, 0) :] or replies[-1:] for step, replies in script.items()}

    async def play(self, turn: AgentTurn) -> Outcome:
        try:
            return await self._play(turn)
        except _BadScript as error:
            return turn.failed("agent_failed", f"The script {turn.dispatch.agent.model} {error}", retryable=False)
        except InvalidResult as error:
            return turn.failed("invalid_result", str(error), retryable=True)

    async def _play(self, turn: AgentTurn) -> Outcome:
        dispatch = turn.dispatch
        replies = self._script(dispatch.agent).get(dispatch.step)
        if not replies:
            raise _BadScript(f"has no replies for the step {dispatch.step!r}. Add them under `{dispatch.step}:`.")
        reply = replies[min(turn.position, len(replies) - 1)]
        await turn.messages(0)  # It cannot act on one, but the log shows what an agent would have been told.
        if undecided := turn.progress.undecided:
            said = reply.explanations[: len(undecided.dialogue)] or ("The script has no reply to that.",)
            return asking.briefed(turn, undecided, said[-1])
        if not turn.progress.questions and not turn.progress.times:
            if reply.write or reply.delete:
                for change in await in_thread(_change_files, reply, dispatch):
                    turn.note(change)
                turn.progress.typed(turn.environment.redact([name for name, _ in reply.write]))
            await fault_points.reach(dispatch.step)
            if reply.sleep:
                left = turn.time_left()
                await anyio.sleep(max(0, min(reply.sleep, left)))
                await turn.messages(0)
                if reply.sleep > left:
                    return turn.timed_out()
        if not turn.progress.questions:
            if (reply.outage or reply.limit) and (error := _fault(reply, turn)):
                return turn.pause_for(error)
            if reply.ask is not None:
                if dispatch.needs_evidence:
                    return turn.asked(reply.briefing or Briefing(reply.ask))
                if dispatch.questions and not reply.briefing:
                    return turn.asked(reply.ask)
                key = "{evidence: true}" if reply.briefing else "true"
                why = f"The script asks a question, which the step {dispatch.step!r} may not. Give it `ask: {key}`."
                return turn.failed("agent_failed", why, retryable=True)
        turn.spend(reply.tokens, reply.cost)
        if reply.error:
            return turn.failed("agent_failed", f"A scripted {reply.error} error.", retryable=reply.error == "retryable")
        if reply.result is None:
            raise InvalidResult("The agent ended with no result.")
        return await turn.completed(types.from_text(reply.result), len(reply.result))


def _fault(reply: Reply, turn: AgentTurn) -> Unavailable | None:
    """The outage or the limit that is in force. It begins at its first try, and its end is kept in `times`."""
    progress, now = turn.progress, clock.now()
    faults = [(is_limit, length) for is_limit, length in ((False, reply.outage), (True, reply.limit)) if length]
    for place, (is_limit, length) in enumerate(faults):
        if place == len(progress.times):
            turn.heard()
            progress.times += (now + length,)
        if now < (end := progress.times[place]):
            return usage_limit("a scripted limit", end) if is_limit else Unavailable("A scripted outage.", "outage")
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
