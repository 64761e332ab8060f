"""Reaching a Temporal server, by Temporal's own conventions: a flag, then `TEMPORAL_*`, then its `temporal.toml`."""

import functools
import logging
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import (
    BinaryNullPayloadConverter,
    CompositePayloadConverter,
    DataConverter,
    EncodingPayloadConverter,
)
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from jumar.fleet.messages import workflow_id
from jumar_actors.system.environment import Environment
from jumar_schemas.errors import Refused

RPC_TIMEOUT = timedelta(seconds=20)
"""For one call to the server."""
SECRETS = ("TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_CODEC_AUTH")

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):\d{1,5}")
_COMMAND = re.compile(r"\bjumar (list\b|(status|answer|resume|cancel) [\w.-]*\w)")
_CHECK = "Check that it runs, and --address, TEMPORAL_ADDRESS and the settings for TLS."

logging.getLogger("temporalio").addHandler(logging.NullHandler())


class Server(NamedTuple):
    """As far as the caller has named it."""

    address: str | None = None
    namespace: str | None = None
    profile: str | None = None

    @property
    def flags(self) -> str:
        """What a command needs to reach the same fleet."""
        return (
            "".join(f" --{name} {shlex.quote(value)}" for name, value in self._asdict().items() if value) or " --fleet"
        )

    def pointed(self, text: str) -> str:
        """A worker words its advice as for its own home. This adds the flags to each command in it."""
        return _COMMAND.sub(lambda found: found[0] + self.flags, text)


class _StructConverter(EncodingPayloadConverter):
    """Plain JSON, which Temporal's own tools can show."""

    @property
    def encoding(self) -> str:
        return "json/plain"

    def to_payload(self, value: Any) -> Payload:
        return Payload(metadata={"encoding": self.encoding.encode()}, data=msgspec.json.encode(value))

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        return msgspec.json.decode(payload.data, type=type_hint or Any)


class _Converter(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(BinaryNullPayloadConverter(), _StructConverter())


CONVERTER = DataConverter(payload_converter_class=_Converter)


def settings_for(server: Server) -> ClientConnectConfig:
    try:
        settings = ClientConfig.load_client_connect_config(server.profile)
    except (RuntimeError, OSError, ValueError) as error:
        # The parser quotes the line at fault, which may be the key's.
        why = str(error).partition("\n")[0]
        raise Refused("invalid_config", f"Temporal's client settings cannot be read: {why}") from None
    settings["target_host"] = server.address or settings.get("target_host") or "localhost:7233"
    settings["namespace"] = server.namespace or settings.get("namespace") or "default"
    if not _ADDRESS.fullmatch(settings["target_host"]):
        raise Refused("invalid_config", "The address of the Temporal server must be HOST:PORT, as in 127.0.0.1:7233.")
    return settings


async def connect(server: Server) -> Client:
    settings = settings_for(server)
    try:
        return await Client.connect(
            **settings, data_converter=CONVERTER, runtime=_runtime(), connect_timeout=RPC_TIMEOUT
        )
    except (RuntimeError, ValueError) as error:
        causes = re.findall(r'"([^"]+)"', Environment(SECRETS).redact(str(error))) or [str(error)]
        why = f"Cannot reach the Temporal server at {settings['target_host']}: {causes[-1]}. {_CHECK}"
        raise Refused("server_unreachable", why) from None


def address_of(client: Client) -> str:
    return client.service_client.config.target_host


@contextmanager
def reaching(client: Client) -> Iterator[None]:
    """Turns a failed call to the server into a refusal."""
    try:
        yield
    except RPCError as error:
        where, why = f"Temporal server at {address_of(client)}", error.message.rstrip(".")
        if error.status in (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED):
            raise Refused("server_refused", f"The {where} refused: {why}. Check TEMPORAL_API_KEY.") from None
        if error.status in (RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT):
            raise Refused("server_refused", f"The {where} refused: {why}.") from None
        raise Refused("server_unreachable", f"The {where} did not answer: {why}. {_CHECK}") from None


async def signal(client: Client, delivery: str, name: Any, *arguments: Any) -> None:
    """One that has ended needs none."""
    with reaching(client):
        try:
            await client.get_workflow_handle(workflow_id(delivery)).signal(
                name, args=arguments, rpc_timeout=RPC_TIMEOUT
            )
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise


def forget_settings() -> None:
    """Once connected. No step may inherit the key, or take the fleet's server for its own."""
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        del os.environ[name]


@functools.cache
def _runtime() -> Runtime:
    """With no log of its own, which would print each failed poll."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)
