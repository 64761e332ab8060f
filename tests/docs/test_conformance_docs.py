"""The table of guarantees, against the tests that it names."""

import ast
import re

import pytest

from tests.support.docs import ROOT

SKIPS = re.compile(r"\b(skip|xfail)\b|\bskipif\((True|1)\b")


def problems(page, sources):
    """`sources` maps each test file's path to its text."""
    cited = re.findall(r"`(test_\w+)`( †)?", page)
    for name, dagger in cited:
        paths = [path for path, text in sources.items() if f"def {name}(" in text]
        tests = [(path, skips) for path in paths for skips in definitions(sources[path], name)]
        if len(tests) != 1:
            yield f"{name} is defined {len(tests)} times"
        elif tests[0][1]:
            yield f"{name} is skipped"
        elif bool(dagger) != tests[0][0].startswith("tests/contract/"):
            yield f"{name} has the wrong mark"
    numbers = set(re.findall(r"^(?:async )?def test_invariant_(\d+)_", "\n".join(sources.values()), re.M))
    for number in sorted(numbers.difference(re.findall(r"`test_invariant_(\d+)_", page))):
        yield f"invariant {number} has no row"


def definitions(source, name):
    """For each function of this name, whether it is skipped under all conditions."""
    module = ast.parse(source).body
    assigned = {ast.unparse(node.targets[0]): node.value for node in module if isinstance(node, ast.Assign)}
    for node in module:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
            marks = [assigned.get(ast.unparse(mark), mark) for mark in (*node.decorator_list, ast.Name("pytestmark"))]
            calls = [each.value for each in (*module, *node.body) if isinstance(each, ast.Expr)]
            called = [call.func for call in calls if isinstance(call, ast.Call)]
            yield any(SKIPS.search(ast.unparse(each)) for each in (*marks, *called))


def test_each_guarantee_names_a_test_that_runs_and_each_invariant_has_a_row():
    page = (ROOT / "docs/internals/conformance.md").read_text()
    sources = {path.relative_to(ROOT).as_posix(): path.read_text() for path in ROOT.glob("tests/**/test_*.py")}
    rows = re.findall(r"^\|.*", page, re.M)[2:]
    assert rows and [row for row in rows if "| `test_" not in row] == []
    assert list(problems(page, sources)) == []


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def test_renamed(): ...", "test_it is defined 0 times"),
        ("# def test_it(): ...", "test_it is defined 0 times"),
        ("def test_it(): ...\ndef test_it(): ...", "test_it is defined 2 times"),
        ("@pytest.mark.skip\ndef test_it(): ...", "test_it is skipped"),
        ("@pytest.mark.skipif(True, reason='')\nasync def test_it(): ...", "test_it is skipped"),
        ("later = pytest.mark.xfail()\n@later\ndef test_it(): ...", "test_it is skipped"),
        ("pytestmark = [pytest.mark.anyio, pytest.mark.skip]\ndef test_it(): ...", "test_it is skipped"),
        ("pytest.skip(allow_module_level=True)\ndef test_it(): ...", "test_it is skipped"),
        ("def test_it():\n    pytest.skip()", "test_it is skipped"),
        ("def test_it(): ...\ndef test_invariant_16_new(): ...", "invariant 16 has no row"),
        ("def test_it():\n    if on_a_mac:\n        pytest.skip()", None),
    ],
)
def test_a_table_that_has_rotted_is_noticed(source, said):
    assert list(problems("| A promise. | `test_it` |", {"tests/test_a.py": source})) == [said] * bool(said)
