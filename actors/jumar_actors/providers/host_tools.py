"""Runs the embedding program's tools for one turn of an agent, and journals each call before it runs.

A program's calls come from `tool_server.py`, which is its child and inside its sandbox. That connects to a port on
loopback, which is open for the turn, and proves with a token that it belongs to this agent.
"""

import functools
import hmac
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.abc import ByteStream, SocketAttribute
from anyio.streams.buffered import BufferedByteReceiveStream

from jumar_actors.kernel import signing
from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.language import models, types
from jumar_actors.providers.adapter import OwnTool, Relay, ToolReply
from jumar_actors.providers.interface import AgentTurn, ProviderServices
from jumar_actors.providers.link import decode
from jumar_actors.providers.signatures import Signature
from jumar_actors.system import functions, host_errors
from jumar_schemas.calls import Call

_HUNG_UP = (OSError, anyio.BrokenResourceError, anyio.IncompleteRead, anyio.DelimiterNotFound)


def storable(text: object) -> str:
    """The host's code may give any value, or half of a surrogate pair."""
    return str(text).encode(errors="backslashreplace").decode()


class HostTools:
    def __init__(self, turn: AgentTurn, services: ProviderServices) -> None:
        self._turn = turn
        self._tools: dict[str, tuple[Callable[..., object], Signature]] = {}
        self._relay: Relay | None = None
        if turn.dispatch.host_tools:
            self._manifest = services.resolver.activation(turn.delivery).manifest
        for name in turn.dispatch.host_tools:
            function = services.code.get(self._manifest, "tool", name)
            self._tools[name] = function, Signature(function)

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def offered(self) -> list[OwnTool]:
        return [
            OwnTool(name, signature.description or name, signature.schema, "", self._relay)
            for name, (_, signature) in self._tools.items()
        ]

    async def call(self, name: str, arguments: Any) -> ToolReply:
        """Whatever goes wrong with the call is told to the agent, which may go on."""
        turn = self._turn
        turn.note(f"{name} {types.to_text(turn.environment.redact(arguments))}", "called")
        await turn.save()
        text, failed = await self._run(name, arguments)
        text = turn.environment.redact(storable(text))
        turn.note(f"{name} {'failed' if failed else 'returned'}: {text}")
        with committing():
            await turn.save()
        return ToolReply(text, failed)

    async def _run(self, name: str, arguments: Any) -> ToolReply:
        function, signature = self._tools[name]
        if self._turn.over_budget():
            return ToolReply("The budget is spent, so nothing was run.", failed=True)
        try:
            given = signature.converted(arguments)
        except Exception as wrong:  # noqa: BLE001 - a validator of the host's may raise anything
            return ToolReply(f"The arguments are wrong, so nothing was run: {wrong}", failed=True)
        given |= dict.fromkeys(signature.call_parameters, self._describe(name, arguments))
        # A thread that knows the workspace is waited for, or it could write there after a rollback.
        waits = bool(signature.call_parameters) and self._turn.dispatch.capability.authority.agent_may_write
        async with functions.slot_for(function):
            with functions.under_span(self._turn.dispatch.traceparent):
                value, error = await functions.invoke(functools.partial(function, **given), waits=waits)
        if error is not None:
            return ToolReply(host_errors.summary(error, self._turn.environment), failed=True)
        try:
            # Blanked first, since JSON may write a secret in another way.
            value = self._turn.environment.redact(value if isinstance(value, str) else models.builtins(value))
            text = value if isinstance(value, str) else types.to_text(value)
        except (TypeError, ValueError, RecursionError) as wrong:
            return ToolReply(f"The tool has run, but what it returned is not JSON: {wrong}", failed=True)
        if len(text) > types.MAX_VALUE_BYTES:
            why = f"what it returned is too large: {len(text):,} characters"
            return ToolReply(f"The tool has run, but {why}. Ask for less.", failed=True)
        return ToolReply(text, failed=False)

    def _describe(self, name: str, arguments: Any) -> Call:
        dispatch, manifest = self._turn.dispatch, self._manifest
        digest = signing.digest(msgspec.json.encode((name, arguments), order="sorted"))
        return Call(
            key=f"{dispatch.visit_key}-{digest[:16]}",
            delivery=manifest.delivery,
            step=dispatch.step,
            inputs=arguments,
            labels=dict(manifest.labels),
            workspace=Path(dispatch.capability.authority.root) if manifest.workspace else None,
        )

    @asynccontextmanager
    async def relaying(self) -> AsyncIterator[None]:
        """Leaving the block cancels the calls that still run."""
        if not self._tools:
            yield
            return
        async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener, task_group() as tasks:
            self._relay = Relay(listener.extra(SocketAttribute.local_port), secrets.token_hex(16))
            tasks.start_soon(listener.serve, functools.partial(self._answer, self._relay.token.encode()), tasks)
            yield
            tasks.cancel_scope.cancel()

    async def _answer(self, token: bytes, connection: ByteStream) -> None:
        async with connection:
            incoming, request = BufferedByteReceiveStream(connection), None
            with suppress(*_HUNG_UP):
                if hmac.compare_digest(await incoming.receive_exactly(len(token)), token):
                    request = decode(await incoming.receive_until(b"\n", types.MAX_VALUE_BYTES))
            match request:
                case [str(name), arguments] if name in self:
                    reply = await self.call(name, arguments)
                    with suppress(*_HUNG_UP):
                        await connection.send(msgspec.json.encode(reply))
