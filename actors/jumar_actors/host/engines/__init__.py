"""The closed set of engines."""

from jumar_actors.host.engines.base import Engine
from jumar_actors.host.engines.langgraph import LangGraphEngine
from jumar_actors.host.engines.native import NativeEngine
from jumar_actors.kernel.asyncio_bridge import AsyncioBridge
from jumar_schemas.activation import EngineKey


def create_engine(key: EngineKey, bridge: AsyncioBridge) -> Engine:
    return LangGraphEngine(bridge) if key == "langgraph" else NativeEngine()
