"""Advice fits its reader: a Python program is never told to type a command or a flag."""

import ast
import re

import pytest

from jumar.cli.grammar.parser import build_parser
from tests.support.docs import ROOT
from tests.support.lab import once, refusal

FOR_THE_COMMAND_LINE = ("jumar/cli/", "jumar/web/", "jumar/fleet/", "system/doctor.py", "package/keys.py", "wording.py")
FOR_A_PERSON = (
    "rules/interventions.py",
    "steps/command.py",
    "coordinator/drive.py",
    "/notify/",
    "examples.py",
    "providers/delivery.py",
)
"""An Intervention, a notification or an Execution's detail, which is the same wherever a person reads it."""


def unworded(tree):
    """Texts that are no docstring, and no argument of a function of `wording`."""
    if isinstance(tree, ast.Expr) and isinstance(tree.value, ast.Constant):
        return
    if isinstance(tree, ast.Call) and getattr(tree.func, "id", None) in ("either", "option"):
        return
    if isinstance(tree, ast.Constant) and isinstance(tree.value, str):
        yield tree
    for child in ast.iter_child_nodes(tree):
        yield from unworded(child)


@pytest.mark.slow
def test_no_message_of_the_library_has_a_command_or_a_flag_unless_it_is_worded_for_its_reader():
    # `jumar doctor` checks the machine, and the library has nothing in its place.
    verbs = "|".join(verb for verb in build_parser().commands if verb != "doctor")
    advice = re.compile(rf"\bjumar ({verbs})\b|(?<= )--[a-z]|^--[a-z-]+:? ")
    found = [
        f"{path.relative_to(ROOT)}:{text.lineno}"
        for top in ("runner", "actors", "schemas")
        for path in (ROOT / top).rglob("*.py")
        if not any(part in str(path.relative_to(ROOT)) for part in (*FOR_THE_COMMAND_LINE, *FOR_A_PERSON))
        for text in unworded(ast.parse(path.read_text()))
        if advice.search(text.value) and not re.search(r"\bgit [a-z-]+ [^.]*--", text.value)
    ]
    assert found == []


@once
@pytest.mark.anyio
@pytest.mark.slow
async def test_one_mistake_gets_advice_in_each_callers_own_terms(lab):
    lab.given("inputs: {task: string}\nsteps: {a: {role: reviewer, prompt: Look., next: success}}")
    async with lab.open() as system:
        told = (await refusal(lab.admit(system))).message
    shown = lab.cli(*lab.run_arguments(), expect=2).stderr
    assert "inputs={'task': VALUE}" in told and "agent='PROVIDER:MODEL'" in told and "--" not in told
    assert "--input task=VALUE" in shown and "--agent PROVIDER:MODEL" in shown and "inputs=" not in shown
