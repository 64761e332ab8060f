"""The Provider of an agent that is a function of the embedding program. It has no process, and no session."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio

from jumar_actors.kernel.time_limits import time_limit
from jumar_actors.language import models, types
from jumar_actors.providers import registry
from jumar_actors.providers.conversation import IN_NEW_SESSION
from jumar_actors.providers.errors import InvalidResult
from jumar_actors.providers.hand_edits import HandEdits
from jumar_actors.providers.host_tools import HostTools, storable
from jumar_actors.providers.interface import AgentProvider, AgentTurn, PlayTurn
from jumar_actors.providers.steering import worded
from jumar_actors.system import functions, host_errors
from jumar_schemas.activation import Agent, Manifest
from jumar_schemas.agents import HostAgent, HostTool
from jumar_schemas.channels.host_invocation import Completed, Outcome

AGAIN = "You have done this work once, and the files are as you left them."
REPAIR = AGAIN + " {why} Give a result that fits its schema."


class InProcessProvider(AgentProvider):
    def open(self, agent: Agent) -> PlayTurn:
        """The Coordinator and the Host have checked that this process has the version that the Delivery froze."""
        if agent.settings != registry.IN_PROCESS:
            registry.own_entry(agent.provider)  # It was a Provider of the Jumar that admitted it, so this refuses.
        return self._play

    async def _play(self, turn: AgentTurn) -> Outcome:
        manifest = self._services.resolver.activation(turn.delivery).manifest
        provider = self._services.code.get(manifest, "provider", turn.dispatch.agent.provider)
        tools, remark = HostTools(turn, self._services), IN_NEW_SESSION if turn.was_interrupted else None
        if turn.dispatch.capability.authority.access == "none":
            Path(turn.dispatch.capability.authority.root).mkdir(parents=True, exist_ok=True)
        while True:
            told = await turn.messages(0)
            added = "\n\n".join(filter(None, (remark, worded(told) if told else None)))
            try:
                outcome = await _Given(turn, manifest, tools, added).play(provider)
                # A function can be neither told nor resumed, so it is called again for a message that came meanwhile.
                if not isinstance(outcome, Completed) or turn.over_budget() or await turn.messages(0) == told:
                    return outcome
                remark = AGAIN
                continue
            except InvalidResult as invalid:
                why = turn.clip(str(invalid))
            if stopped := turn.begin_repair(why):
                return stopped
            remark = REPAIR.format(why=why)


class _Given:
    """The `HostTurn` of one call of the agent."""

    def __init__(self, turn: AgentTurn, manifest: Manifest, tools: HostTools, remark: str | None) -> None:
        dispatch, authority = turn.dispatch, turn.dispatch.capability.authority
        self._turn, self._host_tools = turn, tools
        self._scope = anyio.CancelScope()
        self._stopped: Outcome | None = None
        self._has_spent = self._has_ended = False
        self.delivery, self.step, self.model = turn.delivery, dispatch.step, dispatch.agent.model
        self.labels: Mapping[str, str] = dict(manifest.labels)
        self.effort: str | None = dispatch.agent.effort
        self.instructions = dispatch.instructions
        self.prompt = f"{dispatch.prompt}\n\n{turn.environment.redact(remark)}" if remark else dispatch.prompt
        self.schema: dict[str, Any] = types.from_text(dispatch.schema)
        self.workspace, self.may_write = Path(authority.root), authority.agent_may_write
        self.allowed: Sequence[str] = dispatch.tools
        self.tools: Sequence[HostTool] = [
            self._offer(each.name, each.description, each.schema) for each in tools.offered()
        ]

    async def play(self, provider: HostAgent) -> Outcome:
        turn = self._turn
        turn.sent(self.prompt, self.instructions)
        await turn.save()
        try:
            async with time_limit(turn.time_left()) as limit:
                with self._scope, functions.under_span(turn.dispatch.traceparent):
                    value, error = await functions.invoke(functools.partial(provider, self), waits=True)
        finally:
            self._has_ended = True
            if not self._has_spent:
                turn.spend(None, None)
        if self._stopped or limit.has_passed:
            return self._stopped or turn.timed_out()
        if error is not None:
            turn.note(host_errors.with_traceback(error, turn.environment))
            said = host_errors.summary(error, turn.environment)
            return turn.failed("agent_failed", f"The agent raised {said}", retryable=True)
        return await turn.completed(models.plain(value, types.from_text(turn.dispatch.schema)))

    async def said(self, text: str) -> None:
        self._check_open()
        self._turn.note(storable(text), "said")
        await self._turn.save()

    async def called(self, tool: str, arguments: object) -> None:
        self._check_open()
        text = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True)
        self._turn.note(storable(f"{tool} {text}"), "called")
        self._turn.progress.typed(self._turn.environment.redact(HandEdits(str(self.workspace)).of_call(text)))
        await self._turn.save()
        await self._stop_with(self._turn.over_budget())

    async def spent(self, input_tokens: int, output_tokens: int, cost: float | None = None) -> None:
        self._check_open()
        if not all(0 <= amount < math.inf for amount in (input_tokens, output_tokens, cost or 0)):
            raise ValueError("spent takes amounts of zero or more")
        # The report that passes the budget does not stop it, since its result may be next.
        stopped, self._has_spent = self._turn.over_budget(), True
        self._turn.spend(int(input_tokens + output_tokens), None if cost is None else float(cost), int(output_tokens))
        await self._turn.save()
        await self._stop_with(stopped)

    def _offer(self, name: str, description: str, schema: dict[str, Any]) -> HostTool:
        async def call(**arguments: Any) -> str:
            self._check_open()
            await self._stop_with(self._turn.over_budget())
            reply = await self._host_tools.call(name, models.builtins(arguments))
            return f"Error: {reply.text}" if reply.failed else reply.text

        return HostTool(name, description, schema, call)

    async def _stop_with(self, outcome: Outcome | None) -> None:
        """By a cancellation, since agent libraries catch an error and show it to the model."""
        if outcome:
            self._stopped = outcome
            self._scope.cancel()
            await anyio.sleep_forever()

    def _check_open(self) -> None:
        if self._has_ended:
            raise RuntimeError("This turn has ended. An agent must leave nothing running when it returns.")
