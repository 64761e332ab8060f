"""A checkpointer that keeps only what recovery needs: each thread's latest checkpoint, written with its commit.

A node's pending writes are not kept. LangGraph runs such a node again, and the node replays the Host's facts.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import msgspec
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from jumar_actors.host.engines.base import Thread
from jumar_actors.kernel.asyncio_bridge import BridgeCall
from jumar_actors.language.rules.signals import Suspended
from jumar_schemas.facts import Commit


@dataclass(slots=True)
class GraphCall:
    """One invocation of a graph. Graphs are shared, so nodes and the checkpointer find theirs in `current_call`."""

    thread: Thread
    bridge: BridgeCall
    stored: bytes | None
    uncommitted: Commit | None = None
    suspended: Suspended | None = None


current_call: ContextVar[GraphCall] = ContextVar("lane")


class Checkpointer(BaseCheckpointSaver[int]):
    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if (stored := current_call.get().stored) is None:
            return None
        step, checkpoint = msgspec.json.decode(stored)
        metadata = CheckpointMetadata(source="loop", step=step, parents={})
        return CheckpointTuple(_address(config, checkpoint), checkpoint, metadata, None, [])

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        current = current_call.get()
        commit = current.uncommitted
        # Those from before the first node hold nothing that the plan does not.
        if commit and checkpoint["channel_values"].get("visit") == commit.key:
            current.uncommitted = None
            data = msgspec.json.encode((metadata["step"], checkpoint))
            await current.bridge.back(lambda: current.thread.commit(commit, data))
        return _address(config, checkpoint)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        return None


def _address(config: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    thread_id = config["configurable"]["thread_id"]
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}}
