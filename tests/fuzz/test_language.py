"""Templates, durations and globs give a value or their one kind of error."""

import copy

import pytest

from jumar_actors.language import durations, globs, templates
from jumar_actors.language.sandbox import environment
from tests.fuzz.chance import garbled, noting, rounds, soup

CONTEXT = {"inputs": {"n": 3, "text": "a b", "items": [1, "two", {"x": None}]}, "steps": {"a": {"passed": True}}}
ATOMS = [
    *("inputs", "inputs.n", "inputs.text", "inputs.items", "steps.a", "steps.b.c", "none", "true", "0", "-1", "2.5"),
    *("1e999", "99999999999", "''", "'%s{0}'", "'\\ud800'", "[]", "{}", "(1, 2)", "{1: 2}", "range(3)", "self", "loop"),
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "~", "==", "<", "in", "and", "or", "if", "if x else"]
MEMBERS = ["items()", "keys", "split()", "upper()", "format(1)", "zfill(9)", "encode()", "__class__", "pop()", "x", "0"]
FRAMES = [
    "{{ @ }}",
    "{{ @ }}",
    "a {{ @ }} b",
    "{% if @ %}{% set y = @ %}{% endif %}{{ y }}",
    "{% for x in @ %}{{ loop.index }}{{ x.x }}{{ @ }}{% endfor %}",
    "{% macro m(a) %}{{ a }}{% endmacro %}{{ m(@) }}",
    "{% filter upper %}{{ @ }}{% endfilter %}",
]
FILTERS = sorted(environment.filters)


def expression(chance, depth):
    if depth == 0:
        return chance.choice(ATOMS)
    one, other = expression(chance, depth - 1), expression(chance, chance.randrange(depth))
    return chance.choice(
        [
            f"({one} {chance.choice(OPERATORS)} {other})",
            f"({one} | {chance.choice(FILTERS)})",
            f"({one} | {chance.choice(FILTERS)}({other}))",
            f"({one}).{chance.choice(MEMBERS)}",
            f"({one})[{other}{chance.choice(['', ':'])}]",
            f"[{one}, {other}]",
        ]
    )


def test_a_template():
    outcomes = set()
    for seed, chance in rounds(300):
        first, *rest = chance.choice(FRAMES).split("@")
        source = first + "".join(expression(chance, chance.randrange(4)) + part for part in rest)
        source = garbled(chance, source, [*"{}%#()[]'|.-", "{{", "}}", "{%", "%}"]) if seed % 4 == 0 else source
        context = copy.deepcopy(CONTEXT)
        with noting(seed, source):
            try:
                templates.references(source)
                templates.is_condition(source), templates.lone_reference(source)
                text = templates.render(source, context)
                templates.evaluate(source, context)
            except templates.TemplateError as error:
                assert str(error)
                outcomes.add("refused")
            else:
                # It must be fit to store, and the same when a resumed run renders it again.
                assert text.encode() == templates.render(source, context).encode() and " at 0x" not in text
                outcomes.add("rendered")
            assert context == CONTEXT
    assert outcomes == {"refused", "rendered"}


def test_a_duration():
    """What messages show of one can be written in a workflow again."""
    accepted = 0
    for seed, chance in rounds(3000):
        text = soup(chance, [*"0159", "1000000", "999999999", ".", ".000", "d", "h", "m", "s", "ms", "-", "e", " "], 5)
        with noting(seed, text):
            try:
                seconds = durations.parse(text)
            except ValueError as error:
                assert "duration" in str(error)
                continue
            assert durations.parse(durations.show(seconds)) == pytest.approx(seconds, rel=0.01)
            accepted += 1
    assert accepted


def test_a_glob():
    parts, accepted = [*"ab/*?[]!^-.\\ #{},&~|", "**", "/**/", "[a-c]", "[[:alpha:]]", "src/"], 0
    for seed, chance in rounds(1000):
        glob, other, path = soup(chance, parts, 7), soup(chance, parts, 4), soup(chance, [*"ab/. #", "src/"], 6)
        with noting(seed, (glob, other, path)):
            if globs.problem(glob) or globs.problem(other):
                continue
            globs.widens(glob, (other,))
            is_path = all(name not in ("", ".", "..") for name in path.split("/"))
            if is_path and globs.allows(((glob,), (other,)), path):
                assert globs.overlap(glob, other)
            accepted += 1
    assert accepted
