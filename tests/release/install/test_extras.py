"""Without an extra, Jumar gives a command that gets it. With it, and no other, its part works."""

import functools
import http.client
import http.server
import json
import shlex
import threading
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.docs import ROOT
from tests.support.fleet import TEMPORAL, Daemon, Remote, Server, until
from tests.support.programs import require
from tests.support.repos import git, write

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
WORKFLOW = "{format: 1, name: w, steps: {only: {run: echo 1 > src/a.py, write: [src/a.py], next: success}}}"
GRAPH = """
from langgraph.graph import StateGraph
graph = StateGraph(dict).add_node("only", lambda state: {}).set_entry_point("only")
"""
ASSETS = "runner/jumar/web/assets/"


class Trial:
    """Each extra has a `lacks_` method, which gives the command that Jumar advises, and a `has_` method."""

    def __init__(self, installed, release, repo):
        self.installed, self.release, self.repo = installed, release, repo
        self.workflow = write(repo.parent, {"w.yaml": WORKFLOW}) / "w.yaml"
        for agent in ("dsh", "codex", "claude"):
            setattr(self, f"lacks_{agent}", functools.partial(self._lacks_agent, agent))
            setattr(self, f"has_{agent}", functools.partial(self._has_agent, agent))

    def lacks_web(self):
        return self._refused("serve", "--port", "0")

    def has_web(self):
        server = Daemon(self.installed.program, "serve", "--port", 0, "--json", env=self.installed.env, cwd=self.repo)
        try:
            url = json.loads(server.says(r"\{.*\}")[0])["url"]
            assets = [name for name in self.release.files if name.startswith(ASSETS) and name.endswith((".js", ".css"))]
            assert assets and b"<html" in _get(url, "/")
            for name in assets:
                assert _get(url, f"/assets/{name.removeprefix(ASSETS)}") == (self.release.clone / name).read_bytes()
            assert json.loads(_get(url, "/api/deliveries"))["rows"] == []
        finally:
            server.kill()

    def lacks_fleet(self):
        return self._refused("submit", self.workflow, "--repo", self.repo.as_uri())

    def has_fleet(self):
        require(TEMPORAL, "the temporal program: scripts/install-temporal")
        folder, installed = self.repo.parent, self.installed
        remote, server = Remote(self.repo, folder / "remote.git"), Server(folder)
        fleet, env = ("--address", server.address), installed.env | {"JUMAR_HOME": str(folder / "worker")}
        worker = Daemon(installed.program, "worker", *fleet, env=env, cwd=folder)
        try:
            worker.says("The worker")
            installed.json("submit", self.workflow, "--repo", remote.url, "--id", "d", *fleet)
            until(lambda: installed.json("status", "d", *fleet)["status"] not in ("ready", "running"))
            assert git(remote.folder, "show", "jumar/d:src/a.py") == "1"
        finally:
            worker.kill()
            server.daemon.kill()

    def lacks_langgraph(self):
        write(self.repo.parent, {"g.py": GRAPH})
        self.installed.json("work", "create", "Try a graph", "--id", "w")
        return self._refused("work", "start", "w", "langgraph", f"{self.repo.parent}/g.py:graph")

    def has_langgraph(self):
        started = self.installed.json("work", "start", "w", "langgraph", f"{self.repo.parent}/g.py:graph")
        assert started["execution"]["projection"]["outcome"] == "succeeded"

    def lacks_notify(self):
        self._notify_at(9)
        return self.installed.json("notify", "--test", expect=2)["error"]["message"].partition("Get it with: ")[2]

    def has_notify(self):
        with _receiver() as (port, received):
            self._notify_at(port)
            self.installed.json("notify", "--test")
        assert json.loads(received["/hook"])["message"]

    def _notify_at(self, port):
        write(Path(self.installed.env["JUMAR_HOME"]), {"jumar.toml": f'notify.urls = ["json://127.0.0.1:{port}/hook"]'})

    def lacks_otlp(self):
        said, received = self._traced()
        assert not received
        return said.partition("Get it with: ")[2].splitlines()[0]

    def has_otlp(self):
        _, received = self._traced()
        assert b"jumar" in received["/v1/traces"] and b"jumar" in received["/v1/metrics"]

    def _traced(self):
        with _receiver() as (port, received):
            command = (self.installed.program, "run", self.workflow, "--engine", "native")
            done = self.installed.run(*command, OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{port}")
        return done.stderr, received

    def _lacks_agent(self, name):
        if program := (check := self._doctor(name))["program"]:
            pytest.skip(f"this machine has {program} beside git")
        return check["problems"][0]["mend"]

    def _has_agent(self, name):
        check = self._doctor(name)
        assert check["program"].startswith(str(self.installed.bin.parent)) and check["version"], check

    def _doctor(self, name):
        return next(check for check in self.installed.json("doctor")["checks"] if check["name"] == name)

    def _refused(self, *arguments):
        error = self.installed.json(*arguments, expect=2)["error"]
        assert error["code"] == "extra_missing"
        return error["message"].partition("Get it with: ")[2]


@contextmanager
def _receiver():
    """Gives its port, and the body that was posted to each path."""
    received = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path] = self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, received
        finally:
            server.shutdown()


def _get(url, path):
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port)) as connection:
        connection.request("GET", path, headers={"authorization": f"Bearer {url.partition('token=')[2]}"})
        return connection.getresponse().read()


@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize(("version", "source"), [("3.11", "wheel"), ("3.13", "git")])
def test_an_extra_works_and_the_advice_for_a_missing_one_installs_it(install, release, repo, version, source, extra):
    installed = install(version, source)
    trial = Trial(installed, release, repo)
    advice = getattr(trial, f"lacks_{extra}")()
    # Checked before it runs: on an index, our name may be a stranger's package.
    assert shlex.split(advice) == ["uv", "pip", "install", "--python", str(installed.python), *EXTRAS[extra]]
    ways = [lambda: installed.install(extra), lambda: installed.shell(*shlex.split(advice))]
    first, second = ways if source == "git" else reversed(ways)
    first()
    getattr(trial, f"has_{extra}")()
    packages = installed.packages()
    second()
    assert installed.packages() == packages


def test_the_advice_uses_the_pip_of_an_environment_that_has_one(install, release, repo):
    installed = install("3.11", "wheel")
    installed.shell("uv", "pip", "install", "--python", installed.python, "pip")
    trial = Trial(installed, release, repo)
    advice = shlex.split(trial.lacks_web())
    assert advice == [str(installed.python), "-m", "pip", "install", *EXTRAS["web"]]
    installed.shell(*advice)
    trial.has_web()
