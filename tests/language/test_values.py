"""Globs, durations and types."""

import functools

import pytest

from jumar_actors.language import durations, globs, types


@pytest.mark.parametrize(
    ("patterns", "inside", "outside"),
    [
        ("*.py", "a.py", "src/a.py"),
        ("**/*.py", "src/deep/a.py", "a.pyc"),
        ("./src", "src/deep/a", "lib/src/a"),
        ("src/**", "src/a\nb", "src2/a"),
        (". !tests/**", ".hidden", "tests/a"),
        ("** !tests tests/keep", "tests/keep", "tests/a"),
    ],
)
def test_globs(patterns, inside, outside):
    scope = (tuple(patterns.split()),)
    assert globs.allows(scope, inside)
    assert not globs.allows(scope, outside)


def test_a_scope_is_what_all_its_lists_allow():
    scope = (("src",), ("**/*.py",))
    assert [globs.allows(scope, path) for path in ("src/a.py", "src/a.c", "a.py")] == [True, False, False]
    assert not globs.allows((), "a")


@pytest.mark.parametrize("glob", ["", "!", "/etc", "a/../..", "src\\a", "*.{c,h}", "*a" * 9, "a\nb", "a\\"])
def test_an_unusable_glob(glob):
    assert globs.problem(glob)


@pytest.mark.parametrize(
    ("glob", "scope", "widens"),
    [
        ("src/core/**", "src/**", False),
        ("src", "src/**", False),
        ("src/**", "src", False),
        ("src/**", "**/*.py", False),
        ("**/*.py", "src/**", False),
        ("**", "** !tests/**", False),
        ("docs/a.md", "docs/*.md", False),
        ("docs/a.py", "docs/*.md", True),
        ("**", "src/**", True),
        ("src/**", "src/core/**", True),
        ("tests/**", "** !tests/**", True),
    ],
)
def test_widening(glob, scope, widens):
    assert globs.widens(glob, tuple(scope.split())) is widens


def test_durations():
    assert [durations.parse(text) for text in ("30s", "1h30m", "0.5s", "200ms", "2d")] == [30, 5400, 0.5, 0.2, 172800]
    assert [durations.show(seconds) for seconds in (30, 5400, 172800)] == ["30s", "90m", "2d"]
    for text in ("30", "0s", "-1s", "1 h", "9999d"):
        with pytest.raises(ValueError, match="duration"):
            durations.parse(text)


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (float("nan"), "not a JSON number"),
        ({1: 2}, "keys of an object"),
        ([b"x"], "not a JSON value"),
        ("\ud800", "cannot be written"),
        (functools.reduce(lambda inner, _: [inner], range(65), 1), "limit of 64"),
    ],
    ids=repr,
)
def test_what_cannot_be_stored_has_no_type(value, why):
    assert why in types.problem("{}", value)


def test_true_is_not_one():
    assert types.problem('{"type":"integer"}', True)
    assert not types.same({"a": [True]}, {"a": [1]})
    assert types.same({"a": [1.0]}, {"a": [1]})
