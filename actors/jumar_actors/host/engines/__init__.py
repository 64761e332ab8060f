"""The closed set of engines."""

from typing import assert_never

from jumar_actors.host.engines.base import Engine
from jumar_actors.host.engines.langgraph import LangGraphEngine
from jumar_actors.host.engines.native import NativeEngine
from jumar_actors.kernel.asyncio_bridge import AsyncioBridge
from jumar_schemas.activation import EngineKey


def create_engine(key: EngineKey, bridge: AsyncioBridge) -> Engine:
    match key:
        case "langgraph":
            return LangGraphEngine(bridge)
        case "native":
            return NativeEngine()
        case _:
            assert_never(key)
