"""Jumar's own tools as plain functions, for a model that Codex does not know.

Codex wraps the tools of an MCP server in a `namespace` tool, which llama-server, Ollama and their like skip or garble.
Its dynamic tools are plain, but no request changes them once the thread is there: it reads them back from the first
line of the thread's file. A later step in the same session may have another result type, so that line is rewritten.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jumar_actors.kernel.syncing import sync_path
from jumar_actors.providers.adapter import OwnTool
from jumar_actors.providers.link import decode


def at_start(tools: Sequence[OwnTool]) -> dict[str, Any]:
    # The other mode of history keeps offsets into the file, which a longer first line would break.
    return {"dynamicTools": _described(tools), "historyMode": "legacy"}


def renew(home: Path, thread: str, tools: Sequence[OwnTool]) -> bool:
    """Whether the thread has dynamic tools. If so, they are these from now on. Blocking."""
    for path in home.glob(f"sessions/*/*/*/rollout-*-{thread}.jsonl"):
        first, _, rest = path.read_bytes().partition(b"\n")
        match record := decode(first):
            case {"payload": {"dynamic_tools": [_, *_] as stored} as about}:
                if stored != (wanted := _described(tools)):
                    about["dynamic_tools"] = wanted
                    draft = path.with_suffix(".new")
                    draft.write_bytes(json.dumps(record).encode() + b"\n" + rest)
                    sync_path(draft)
                    draft.replace(path)
                return True
    return False


def _described(tools: Sequence[OwnTool]) -> list[dict[str, Any]]:
    return [
        {"type": "function", "name": tool.name, "description": tool.description, "inputSchema": tool.schema}
        for tool in tools
    ]
