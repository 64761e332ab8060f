import pytest

from tests.invocation.rig import Rig


@pytest.fixture
def rig(home, tmp_path):
    return Rig(home, tmp_path / "work")
