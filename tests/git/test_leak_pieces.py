"""A file is searched for secrets piece by piece, so that its size does not matter."""

import pytest

from jumar_actors.custody import leaks
from jumar_actors.git.disk import PIECE

SECRET = "a-made-up-value"


@pytest.mark.parametrize("before", [0, PIECE - len(SECRET), PIECE - len(SECRET) + 1, PIECE - 1, 2 * PIECE - 5])
def test_a_secret_is_found_once_wherever_the_pieces_meet(tmp_path, before):
    (tmp_path / "once").write_text("x" * before + SECRET)
    (tmp_path / "twice").write_text("x" * before + SECRET + "x" * PIECE + SECRET)
    for name in (b"once", b"twice"):
        assert list(leaks._held_in(tmp_path, name, [SECRET, "absent"])) == [SECRET]
