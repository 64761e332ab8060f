import asyncio
import os

import pytest

from jumar.fleet import connection
from jumar.fleet.client import Fleet
from tests.support.fleet import TEMPORAL, Remote, Server, Worker, until
from tests.support.programs import require


class Cluster:
    """The commands that it runs have the lab's home, which is no worker's."""

    def __init__(self, lab, server):
        self.lab, self.server, self.workers = lab, server, []
        self.remote = Remote(lab.repo, lab.folder / "remote.git")

    def worker(self, name="a", slots=2, *options, **more):
        self.workers.append(worker := Worker(self.server.address, self.lab.folder / name, slots, *options, **more))
        return worker

    def cli(self, *arguments, expect=0):
        return self.lab.cli(*arguments, "--address", self.server.address, expect=expect)

    def json(self, *arguments, expect=0):
        return self.lab.json(*arguments, "--address", self.server.address, expect=expect)

    def submit(self, *options, id="d", expect=0):
        agent = ["--agent", f"script:{self.lab.script}"] if self.lab.script.exists() else []
        which = ["--id", id] if id else []
        return self.json("submit", self.lab.package, "--repo", self.remote.url, *which, *agent, *options, expect=expect)

    def ask(self, work):
        async def ask():
            return await work(Fleet(await connection.connect(connection.Server(self.server.address))))

        return asyncio.run(ask())

    def until(self, is_so, id="d"):
        """Asks the server alone."""
        return until(lambda: is_so(standing := self.ask(lambda fleet: fleet.standing(id))) and standing)

    def reaches(self, status, id="d"):
        return self.until(lambda standing: standing.status == status, id)


@pytest.fixture
def engine():
    return "native"


@pytest.fixture
def server_options():
    return ()


@pytest.fixture
def no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def fleet(lab, tmp_path, no_settings, server_options):
    require(TEMPORAL, "the temporal program: scripts/install-temporal")
    cluster = Cluster(lab, Server(tmp_path, *server_options))
    yield cluster
    for worker in cluster.workers:
        worker.process.terminate()
    for worker in cluster.workers:
        worker.stop()
        print(worker.output)
    cluster.server.daemon.kill()
    assert not any("Traceback" in worker.output for worker in cluster.workers)
