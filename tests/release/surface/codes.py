"""Error codes and environment variables, which no table lists, so they are read from the source."""

import ast
import functools
import re

from jumar_actors.providers.catalog import ENTRIES
from jumar_actors.providers.claude.access import PASSED
from tests.support.docs import ROOT

CODE_ARGUMENT = {
    **dict.fromkeys(("Refused", "Uncertain", "Unready", "Declined", "Error", "gathering", "failed", "_complain"), 0),
    "AttemptFailed": 1,
    "check_choice": 3,
}
COMPOSED = {"unknown_work", "unknown_execution", "stopped"}
"""Those that no call spells out."""
NEVER_SHOWN = {"killed"}


@functools.cache
def sources():
    return [path.read_text() for top in ("runner", "actors", "schemas") for path in (ROOT / top).rglob("*.py")]


def error_codes():
    nodes = (node for source in sources() for node in ast.walk(ast.parse(source)))
    found = {code for node in nodes for given in _given_as_code(node) for code in _constants(given)}
    return sorted((found | COMPOSED) - NEVER_SHOWN)


def variables():
    text = "\n".join(sources())
    ours = re.findall(r"\b(?:JUMAR|OTEL|TEMPORAL)_(?:[A-Z_]|\{signal\})*[A-Z]\b", text)
    read = re.findall(r'(?:os\.environ|shell\(\))\.get\("([A-Z_]+)"', text)
    read = [name for name in read if name != "COMP_LINE"]  # the shell's, for Tab
    names = {name.format(signal=signal) for name in ours + read for signal in ("TRACES", "METRICS")}
    return sorted(names | set(PASSED) | {name for entry in ENTRIES for name in entry.credentials})


def _given_as_code(node):
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in CODE_ARGUMENT:
            return node.args[CODE_ARGUMENT[name] :][:1]
        case ast.keyword(arg="code") | ast.Assign(targets=[ast.Name(id="code")]) | ast.AnnAssign(ast.Name(id="code")):
            return [node.value]
        case ast.Assign(targets=[ast.Name(id="_CODES")], value=ast.Dict(values=codes)):
            return codes
    return []


def _constants(node):
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.IfExp():
            return _constants(node.body) + _constants(node.orelse)
    return []
