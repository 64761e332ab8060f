"""One turn of an agent in the GenAI semantic conventions: `invoke_agent`, with an `execute_tool` for each call."""

from datetime import UTC, datetime
from typing import Any

from jumar_actors.kernel import clock, telemetry
from jumar_actors.language import types
from jumar_actors.providers.catalog import entry_of
from jumar_actors.system.environment import Environment
from jumar_schemas.channels.host_invocation import AgentTask, Asked, Completed, Failed, Outcome, Paused
from jumar_schemas.telemetry import Instrument, Measure, Span, below

_COUNTERS: dict[str, Instrument] = {
    "input": "gen_ai.client.inference.usage.input_tokens",
    "output": "gen_ai.client.inference.usage.output_tokens",
}


class TurnSpans:
    def __init__(self, tell: telemetry.Port, dispatch: AgentTask, parent: str, turn: int) -> None:
        self._tell = tell
        self._dispatch = dispatch
        self._parent = parent
        self.context = below(parent, f"turn{turn}")
        self._started = clock.now()
        self._tokens: dict[str, int] | None = {}
        self._call: tuple[str, float] | None = None
        self._calls = 0
        self._cost = 0.0

    def heard(self, call: str | None = None) -> None:
        """Not every agent says when a tool is done, so a call lasts until the agent is next heard from."""
        if self._call:
            text, started = self._call
            tool, _, arguments = text.partition(" ")
            self._calls += 1
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": tool,
                "gen_ai.agent.name": self._dispatch.role,
            }
            context = below(self.context, str(self._calls))
            name, content = f"execute_tool {tool}", {"gen_ai.tool.call.arguments": arguments}
            self._tell(Span(name, context, self.context, started, clock.now(), attributes, None, content))
            self._tell(Measure("gen_ai.execute_tool.duration", clock.now() - started, attributes))
        self._call = (call, clock.now()) if call else None

    def spent(self, tokens: int | None, output_tokens: int | None, cost: float | None = None) -> None:
        """One unknown part makes the turn's tokens unknown."""
        self._cost += cost or 0
        if tokens is None or (tokens and output_tokens is None):
            self._tokens = None
        elif self._tokens is not None and tokens and output_tokens is not None:
            for kind, count in (("input", tokens - output_tokens), ("output", output_tokens)):
                self._tokens[kind] = self._tokens.get(kind, 0) + count

    def end(self, outcome: Outcome | None, message: str | None, secrets: Environment) -> None:
        self.heard()
        dispatch, agent = self._dispatch, self._dispatch.agent
        model = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": entry_of(agent.provider).vendor or agent.provider,
            "gen_ai.request.model": agent.model,
        }
        attributes: dict[str, Any] = model | {"gen_ai.agent.name": dispatch.role, "jumar.provider": agent.provider}
        for kind, count in (self._tokens or {}).items():
            attributes[f"gen_ai.usage.{kind}_tokens"] = count
            self._tell(Measure("gen_ai.client.token.usage", count, model | {"gen_ai.token.type": kind}))
            if count > 0:
                self._tell(Measure(_COUNTERS[kind], count, model | {"gen_ai.token.modality": "unknown"}))
        content: dict[str, Any] = {
            "gen_ai.system_instructions": _parts(dispatch.instructions),
            "gen_ai.input.messages": [{"role": "user", "parts": _parts(message or dispatch.prompt)}],
        }
        error: str | None = None
        if isinstance(outcome, Completed | Asked):
            said = outcome.question if isinstance(outcome, Asked) else types.to_text(outcome.result)
            content["gen_ai.output.messages"] = [{"role": "assistant", "parts": _parts(said), "finish_reason": "stop"}]
        elif isinstance(outcome, Paused):
            error, until = outcome.hold.reason, outcome.hold.until
            attributes["jumar.pause.until"] = until and datetime.fromtimestamp(until, UTC).isoformat()
        else:
            error = outcome.code if isinstance(outcome, Failed) else "interrupted"
        name, content = f"invoke_agent {dispatch.role}", secrets.redact(content)
        self._tell(
            Span(name, self.context, self._parent, self._started, ended := clock.now(), attributes, error, content)
        )
        lasted, named = ended - self._started, {**model, "gen_ai.agent.name": dispatch.role}
        self._tell(Measure("gen_ai.invoke_agent.duration", lasted, {**named, "error.type": error}))
        self._tell(Measure("jumar.work.duration", lasted, {"jumar.work.kind": "agent", "jumar.step": dispatch.step}))
        if self._cost > 0:
            self._tell(Measure("jumar.cost", self._cost, named))


def _parts(text: str) -> list[dict[str, str]]:
    return [{"type": "text", "content": text}]
