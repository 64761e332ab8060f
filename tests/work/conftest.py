import pytest

import jumar


@pytest.fixture
async def system():
    async with jumar.open(jumar.Config(engine="native")) as system:
        await system.work.create("Make login work", id="login")
        yield system


@pytest.fixture
def core(system):
    return system.work
