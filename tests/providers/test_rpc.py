"""The JSON-RPC peer, against small programs that misbehave as an agent's might."""

import os
import sys
from contextlib import asynccontextmanager

import msgspec
import pytest

from jumar_actors.providers import link, rpc
from jumar_actors.providers.errors import AgentError
from jumar_actors.storage.store import open_store
from jumar_actors.system import processes

pytestmark = pytest.mark.anyio
PRELUDE = """
import json, os, subprocess, sys
def send(**message): print(json.dumps(message), flush=True)
def read(): return json.loads(sys.stdin.readline())
"""


@asynccontextmanager
async def talking_to(code, folder, handler=None, framed=False):
    argv = [sys.executable, "-S", "-c", PRELUDE + code]
    async with (
        open_store(folder / "test.db", processes.TABLE) as store,
        processes.Processes(store, 1).spawn("d", "peer", argv, folder, os.environ) as child,
        rpc.connect(child, handler, framed=framed) as peer,
    ):
        yield peer


async def test_long_lines_cross_noise_is_skipped_and_requests_are_answered(tmp_path):
    code = r"""
print("a banner\n[1]")
send(method="long", params="x" * 5_000_000)
asked = read()
send(method="cut", params="\ud83d \U0001f9d7 \\ud83d")
send(id="a", method="known"); send(id="b", method="other"); send(id=99, result="stray")
send(id=asked["id"], result=[len(asked["params"]), read()["result"], read()["error"]["code"]])
send(id=read()["id"], error={"message": "never"})
read()
"""
    heard = {}

    async def handle(method, params):
        heard[method] = params
        return "yes" if method == "known" else None

    async with talking_to(code, tmp_path, handle) as peer:
        assert await peer.request("go", "y" * 5_000_000) == [5_000_000, "yes", rpc.METHOD_NOT_FOUND]
        with pytest.raises(rpc.RpcError, match="refused again: never"):
            await peer.request("again")
    assert len(heard["long"]) == 5_000_000 and heard["cut"] == "\ufffd 🧗 \\ud83d"


@pytest.mark.parametrize(
    ("code", "why", "retryable"),
    [
        ("subprocess.Popen(['sleep', '600']); os.kill(os.getpid(), 9)", "got signal 9", True),
        ("sys.exit('sk-secret' * 1000 + ' at last')", r"exited with 1 before it finished\. at last$", True),
        ("print('x' * 3_000_000); read(); read()", "more than 1 MiB", True),
        ("send(method='count', params='one'); read(); read()", "sent a message that Jumar cannot read", False),
    ],
    ids=["a descendant holds the output", "long last words", "an endless line", "another protocol"],
)
async def test_a_broken_program_fails_the_request(tmp_path, monkeypatch, code, why, retryable):
    async def handle(method, params):
        msgspec.convert(params, int)

    monkeypatch.setattr(link, "MAX_MESSAGE_BYTES", 1 << 20)
    with pytest.raises(AgentError, match=why) as raised:
        async with talking_to(code, tmp_path, handle) as peer:
            await peer.request("go")
    assert raised.value.retryable == retryable


async def test_framed_messages_are_measured_in_bytes_and_have_a_ceiling(tmp_path):
    code = r"""
size = int(sys.stdin.buffer.readline().split()[1])
asked = json.loads(sys.stdin.buffer.read(size + 2))
data = json.dumps({"id": asked["id"], "result": asked["params"]}, ensure_ascii=False, indent=1).encode()
sys.stdout.buffer.write(b"a banner\ncontent-length: %d\r\nContent-Type: json\r\n\r\n%b" % (len(data), data))
print("Content-Length: 999999999999\r\n\r", flush=True)
sys.stdin.read()
"""
    async with talking_to(code, tmp_path, framed=True) as peer:
        assert await peer.request("echo", "é\r\n\r\n🧗") == "é\r\n\r\n🧗"
        with pytest.raises(AgentError, match="more than 256 MiB"):
            await peer.request("again")
