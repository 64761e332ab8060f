import pytest

from tests.support.web import Served


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def engine():
    return "native"


@pytest.fixture
def served(isolated):
    with Served() as served:
        yield served
