import pytest

import jumar
from tests.support.lab import once

pytestmark = [pytest.mark.anyio, once]


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"functions": [len]}, "functions= takes a mapping"),
        ({"functions": {"a b": len}}, "'a b' cannot name a function"),
        ({"tools": {"a@": len}}, "'a@' cannot name a tool"),
        ({"functions": {"a": 1}}, r"functions\['a'\] cannot be called"),
    ],
)
async def test_code_that_is_given_wrongly_is_refused_before_a_home_is_opened(lab, given, why):
    with pytest.raises(jumar.Refused, match=why):
        async with lab.open(**given):
            pass
    assert not (lab.home / "host.db").exists()
