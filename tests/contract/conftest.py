"""The contract that every Provider keeps, shown on the real programs. Only the model's replies are scripted.

`scripts/install-agents` installs them. Tests of the API run under trio, and those of the command under asyncio.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest

from jumar_actors.providers.registry import Providers
from tests.contract import agents
from tests.contract.stage import Stage
from tests.support.model_server import ModelServer
from tests.support.programs import require


@pytest.fixture
def anyio_backend():
    return "trio"


@pytest.fixture
def home(isolated, tmp_path, monkeypatch):
    """With a space in its name, as the default on macOS has."""
    monkeypatch.setenv("JUMAR_HOME", str(home := tmp_path / "my hôme"))
    return home


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    return tmp_path_factory.mktemp("unpacked")


@pytest.fixture
def server(monkeypatch):
    """It is the proxy too, so a request for any other host ends here, and fails the test."""
    with ModelServer() as server:
        for name, value in {"http_proxy": server.url, "https_proxy": server.url, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        yield server
    assert not server.strays


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in list(os.environ):
        if name.startswith(("CODEX_", "CLAUDE", "COPILOT_", "ANTHROPIC_", "GH_", "GITHUB_")):
            monkeypatch.delenv(name)

    def check(agent):
        provider, _ = Providers({}, "").chosen("dsh" if agent is agents.ACP else agent.name)
        program = getattr(agent, "program", provider.program)
        require(provider.bundled() or shutil.which(program), f"{program}: scripts/install-agents")
        require(provider.program != "dsh" or sys.platform == "darwin" or shutil.which("bwrap"), "bubblewrap")
        monkeypatch.setenv(agent.settings("")["api_key_env"], agents.KEY)
        return agent

    return check


@pytest.fixture(params=agents.ALL, ids=lambda agent: agent.name)
def agent(request, installed):
    return installed(request.param)


@pytest.fixture
def stage(tmp_path, home, repo, agent, server, unpacked):
    (home / "invocation").mkdir(parents=True)
    (home / "invocation/cache").symlink_to(unpacked)
    stage = Stage(tmp_path, home, repo, agent, server)
    stage.configure()
    yield stage
    stage.close()
    left = stage.processes()
    for process in left:
        process.kill()
    assert not left
