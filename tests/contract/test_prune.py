"""A closed Work whose Execution is a thread of the real Codex program."""

import anyio

import jumar
from jumar.work.providers.requests import path_of
from tests.contract.agents import CODEX
from tests.support.lab import once
from tests.support.repos import write


@once
def test_a_pruned_work_takes_its_own_codex_thread_and_no_other(installed, server, lab):
    installed(CODEX)
    write(lab.home, {"jumar.toml": CODEX.table(server.url)})
    server.add("One.", "Two.")

    async def start(work):
        async with jumar.open() as system:
            await system.work.create("Find the cause", id=work)
            request = {"prompt": "Why?", "model": CODEX.model, "cwd": lab.repo}
            return path_of((await system.work.start(work, "codex", request)).native)

    closed, still_open = anyio.run(start, "closed"), anyio.run(start, "open")
    lab.cli("work", "close", "closed", expect=0)
    assert [each["work"] for each in lab.json("prune", "--works", "--all")["works"]] == ["closed"]
    assert (closed.exists(), still_open.exists()) == (False, True)
