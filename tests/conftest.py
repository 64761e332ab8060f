import itertools
import os
import signal
import zlib

import pytest

from tests.support.lab import Lab
from tests.support.repos import make_repo

PAIRS = list(itertools.product(["asyncio", "trio"], ["langgraph", "native"]))


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="run the slow tests too, and each engine on each backend")


def pytest_configure():
    """A shell's background job ignores SIGINT, and so would every process that a test interrupts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    """By default a test that varies both runs on one pair, which its name picks."""
    if not config.getoption("--whole"):
        items[:] = [item for item in items if not _is_spare(item) and not item.get_closest_marker("slow")]


def _is_spare(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    is_chosen = any(mark.args[0] in ("engine", "anyio_backend") for mark in item.iter_markers("parametrize"))
    pair = (given.get("anyio_backend"), given.get("engine"))
    return not is_chosen and pair in PAIRS and pair != PAIRS[zlib.crc32(item.originalname.encode()) % len(PAIRS)]


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees this machine's git configuration, Jumar home or keys."""
    user = tmp_path / "user"
    user.mkdir()
    for name in list(os.environ):
        if name.startswith(("GIT_", "XDG_", "JUMAR_", "OTEL_")) or name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("JUMAR_HOME", str(tmp_path / "home"))


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo")


@pytest.fixture(params=["langgraph", "native"])
def engine(request):
    return request.param


@pytest.fixture
def lab(tmp_path, home, repo, engine):
    lab = Lab(tmp_path, home, repo, engine)
    yield lab
    lab.close()
