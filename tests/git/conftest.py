import pytest


@pytest.fixture
def anyio_backend():
    """Git's work is done in a thread, the same on either backend."""
    return "asyncio"
