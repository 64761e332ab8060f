"""Whatever an agent's program prints, a request gives a result or an `AgentError`."""

import json
import os

import pytest

from jumar_actors.providers import rpc
from jumar_actors.providers.errors import AgentError
from jumar_actors.storage.store import open_store
from jumar_actors.system import processes
from tests.fuzz.chance import garbled, noting, rounds

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]
VALUES = [None, True, 1, 1.0, 2, -1, 10**40, "", "1", "update", "\ud83d", [], [1], {}, {"message": []}, {"code": {}}]
NOISE = [b"", b"\xff\xfe", b"null", b"[{}]", b"NaN", b"1e999", b"[" * 5000, b'{"id":%b}' % (b"9" * 5000), b"\r"]


def printed(chance, framed):
    def message():
        keys = chance.sample(["id", "id", "method", "params", "result", "error"], chance.randint(1, 3))
        text = json.dumps({key: chance.choice(VALUES) for key in keys})
        text = garbled(chance, text, [*'{}[]":,\\', "\\u", "\\ud800"]) if chance.random() < 0.2 else text
        return text.encode() if chance.random() < 0.9 else chance.choice(NOISE)

    def wrapped(data):
        length = len(data) if chance.random() < 0.98 else chance.choice([0, -1, len(data) + 1, 10**30])
        return b"Content-Length: %d\r\n\r\n%b" % (length, data) if framed else data + b"\n"

    last = [b'{"id": 1, "result": "done"}'] * chance.randint(0, 1)
    return b"".join(map(wrapped, [*(message() for _ in range(chance.randint(0, 20))), *last]))


async def test_a_request(tmp_path):
    async def handle(method, params):
        assert isinstance(method, str)
        return params

    outcomes = set()
    async with open_store(tmp_path / "test.db", processes.TABLE) as store:
        children = processes.Processes(store, 1)
        for seed, chance in rounds(40):
            (tmp_path / "output").write_bytes(data := printed(chance, framed := seed % 2 == 1))
            with noting(seed, data):
                try:
                    async with (
                        children.spawn("d", str(seed), ["cat", "output"], tmp_path, os.environ) as child,
                        rpc.connect(child, handle, framed=framed) as peer,
                    ):
                        json.dumps(await peer.request("go"), ensure_ascii=False).encode()
                    outcomes.add("result")
                except AgentError as error:
                    assert str(error).encode().startswith(b"The agent's program")
                    outcomes.add("error")
    assert outcomes == {"result", "error"}
