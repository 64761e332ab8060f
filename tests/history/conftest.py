import pytest

from tests.support.history import Shell


@pytest.fixture
def engine():
    """Both engines write the same facts, which is all that is read here."""
    return "native"


@pytest.fixture
def anyio_backend(request):
    return "trio" if len(request.node.name) % 2 else "asyncio"


@pytest.fixture
def shell(capfdbinary, lab, monkeypatch):
    monkeypatch.chdir(lab.repo)
    return Shell(capfdbinary)
