import pytest

from jumar.cli.text.log_printer import overlap


@pytest.mark.parametrize(
    ("earlier", "later", "shared"),
    [("", "a", 0), ("a\n", "a\nb\n", 2), ("abcabc", "cabcd", 4), ("abab", "abab", 4), ("abc", "xyz", 0), ("ab", "", 0)],
)
def test_the_overlap_of_two_tails_is_the_longest(earlier, later, shared):
    assert overlap(earlier, later) == shared
