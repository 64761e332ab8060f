"""What is remembered of the user's folders never hides a change in them."""

import os

import pytest

from jumar_actors.kernel.stamps import Remembered
from jumar_actors.system.sandbox import places
from tests.support.repos import write


@pytest.fixture
def settled(monkeypatch):
    """Every file counts as old. A change still shows, as its folder is given a time of long ago first."""
    monkeypatch.setattr("jumar_actors.kernel.stamps.settled_before", lambda: 2**63)

    def age(top):
        for folder, _, _ in os.walk(top):
            os.utime(folder, (1, 1))

    return age


def test_an_answer_is_kept_only_while_its_file_is_old_and_unchanged(tmp_path, monkeypatch):
    file, answers, reads = write(tmp_path, {"a": "1"}) / "a", Remembered(4), []

    def read(stamps):
        stamps.note(str(file))
        reads.append(file.read_text())
        return reads[-1]

    monkeypatch.setattr("jumar_actors.kernel.stamps.settled_before", lambda: 0)
    assert [answers.get("a", read), answers.get("a", read)] == reads == ["1", "1"]
    monkeypatch.setattr("jumar_actors.kernel.stamps.settled_before", lambda: 2**63)
    assert [answers.get("a", read), answers.get("a", read), len(reads)] == ["1", "1", 3]
    file.write_text("22")
    assert answers.get("a", read) == "22"


def test_a_secret_that_appears_or_moves_is_found_by_the_next_launch(tmp_path, settled):
    top = tmp_path.resolve()
    user = write(top / "user", {".cache/huggingface/x": "", ".local/x": ""})
    write(top, {"one/key": "", "two/key": ""})
    (user / ".kube").symlink_to(top / "later")
    (user / ".ssh").symlink_to(top / "keys")
    (top / "keys").symlink_to("one")
    expected = {"one"}

    def found():
        now = places.existing(places.SECRETS, {"HOME": str(user)})
        settled(top)
        assert places.existing(places.SECRETS, {"HOME": str(user)}) is places.existing(
            places.SECRETS, {"HOME": str(user)}
        )
        return {os.path.relpath(path, top) for path in now}

    assert found() == expected
    for name in (
        "user/.pgpass",
        "user/.cache/huggingface/token",
        "user/.local/share/keyrings",
        "user/.a_history",
        "later",
    ):
        write(top, {name: ""})
        assert found() == (expected := expected | {name})
    (top / "keys").unlink()
    (top / "keys").symlink_to("two")
    assert found() == expected ^ {"one", "two"}


def test_a_secret_is_followed_when_a_folder_above_it_moves_and_leaves_a_link(tmp_path, settled):
    top = write(tmp_path.resolve(), {"user/x": "", "dot/ssh/key": "", "dot/gem/credentials": ""})
    for name in ("ssh", "gem"):
        (top / f"user/.{name}").symlink_to(top / "dot" / name)
    variables = {"HOME": str(top / "user")}
    assert places.existing(places.SECRETS, variables) == {f"{top}/dot/ssh", f"{top}/dot/gem/credentials"}
    (top / "dot").rename(top / "moved")
    (top / "dot").symlink_to("moved")
    assert places.existing(places.SECRETS, variables) == {f"{top}/moved/ssh", f"{top}/moved/gem/credentials"}
