import pytest

from jumar_schemas import address
from jumar_schemas.address import OUTERMOST, Level

BUILD = address.attempt(address.visit(OUTERMOST, 3, "build"), 1)


def test_addresses_keep_the_text_that_the_release_stored():
    inner = address.attempt(address.visit(address.frame(BUILD, 2), 1, "test"), 12)
    assert inner == "/3.build/1/item2/1.test/12"
    assert address.split_attempt(inner) == ("/3.build/1/item2/1.test", 12)
    assert (address.frame(BUILD), address.branch(BUILD, "lint")) == ("/3.build/1/run", "/3.build/1/lint")
    assert address.attempt(address.setup(2, 0), 1) == "setup/2.0/1"
    assert address.outermost_number(inner) == 3


@pytest.mark.parametrize(
    ("rest", "inner"),
    [
        ("", []),
        ("/item2/4.test/2", [Level("/3.build/1/item2/4.test", "test", 2, number=4, item=2)]),
        ("/run/1.test/edits/5/1", [Level("/3.build/1/run/1.test", "test", 0, number=1)]),
        ("/run/1", [Level("/3.build/1/run", "run", 1)]),  # a branch may have the name of a frame
        ("/item2/1", [Level("/3.build/1/item2", "item2", 1)]),
        ("/2", []),
    ],
)
def test_a_key_is_read_as_the_visits_that_it_lies_in(rest, inner):
    assert list(address.levels(BUILD + rest)) == [Level("/3.build", "build", 1, number=3), *inner]


def test_a_key_of_setup_names_its_workflow_and_lies_in_no_visit():
    assert address.setup_level("setup/2.0/1/3") == (Level("setup/2.0", "setup", 1), 2)
    assert list(address.levels("setup/2.0/1/3")) == []
    assert address.setup_level("setup.shell") is address.setup_level("/1.setup/1") is None


def test_attempt_ten_is_not_within_attempt_one():
    low, high = address.bounds(BUILD)
    keys = [BUILD, f"{BUILD}/gate1+", f"{BUILD}/item2", f"{BUILD}0", f"{BUILD}0/gate1"]
    assert [key for key in keys if address.is_within(key, BUILD)] == keys[:3]
    assert [key for key in keys if low <= key < high] == keys[:3]
    assert [key for key in keys if address.is_program_of(key, BUILD)] == keys[:2]
    assert [key for key in keys if address.is_frame_of(key, BUILD)] == keys[2:3]
