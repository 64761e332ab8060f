"""The keys of each `--json` output. Each verb is run, and a struct that it prints is spelled out from its type."""

import ast
import contextlib
import inspect
import os
import pkgutil
import sys
import tempfile
import types
import typing
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import msgspec

from jumar.cli import fleet, main, verbs
from jumar.cli.text import output
from jumar.fleet.messages import FleetStanding
from jumar_schemas.history import Entry, Visit
from jumar_schemas.reports import Error, Report
from tests.support.docs import ROOT
from tests.support.repos import make_repo, write

FILES = {
    "w/workflow.yaml": """
format: 1
name: w
roles: {engineer: {prompt: {file: p.md}, write: ["src/**"]}}
steps:
  build: {role: engineer, prompt: Build., next: check}
  check: {run: "true", next: approve}
  approve: {wait: Ship it., next: {approved: {true: success, false: failure}}}
""",
    "w/p.md": "You build.",
    "w/tests/a.yaml": "{replies: {build: [{result: {summary: a}}]}, expect: {status: waiting}}",
    "replies.yaml": "build: [{write: {src/a.py: changed}, result: {summary: a}}]",
}
CALLS = [
    "run ../w --id d --engine native --agent script:../replies.yaml",
    'answer d {"approved":true}',
    "tell d Hello",
    "resume d",
    "attach d",
    "attach d",
    "fork d --from approve --id f",
    "list",
    "fork d --from approve --id g",
    *(f"{verb} d" for verb in ("status", "logs", "diff", "graph", "usage")),
    "validate ../w",
    "test ../w",
    "init ../new",
    "doctor",
    "completion bash",
    "work create Ship --id w",
    "work attach w delivery f",
    "work attach w delivery g",
    "work observe w.1",
    "work resume w.1",
    "work abandon w.1",
    "work cancel w.2",
    "cancel f",
    "work link w.1 ArtifactRef github 12",
    "work start w subprocess -- true",
    "work show w",
    "work list",
    "work close w",
    "work reopen w",
    "prune d",
    "notify --test",
]
NEED_A_SERVER = ("serve", "submit", "worker")
USERS_OWN = {"validate": ("inputs", "defaults"), "logs": ("schema", "result")}
"""What lies under these keys depends on the workflow."""


def lines():
    shapes = {**_run_verbs(), **_fleet(), **{verb: _literal_keys(verb) for verb in NEED_A_SERVER}}
    unseen = {each.name for each in pkgutil.iter_modules(verbs.__path__)} - {name.split()[0] for name in shapes}
    assert unseen == {"schema"}, (
        "Add a call of each new verb to CALLS. What `schema` prints is pinned as workflow keys."
    )
    first = {}
    for name, shape in shapes.items():
        if (same := first.setdefault(shape, name)) != name:
            yield f"{name}: as {same}"
        else:
            yield from (f"{name} {line}" for line in shape)


def _run_verbs():
    """For a process of its own: the verbs keep the `print_json` that they import."""
    shapes = {}
    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(output, "print_json") as printed:
        folder = write(Path(scratch), FILES)
        os.environ.update(HOME=scratch, JUMAR_HOME=str(folder / "home"))
        for name, module in list(sys.modules.items()):
            if name.startswith("jumar.cli.") and hasattr(module, "print_json"):
                module.print_json = printed
        with contextlib.chdir(make_repo(folder / "repo")):
            for call in [*CALLS, "status unknown"]:
                verb, *rest = call.split()
                name = f"work {rest[0]}" if verb == "work" else "(refused)" if "unknown" in rest else verb
                if verb == "notify":
                    write(folder, {"home/jumar.toml": '[notify]\ncommand = ["true"]'})
                printed.reset_mock()
                with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):
                    code = main.run([verb, "--json", *rest])
                assert (code == main.REFUSED) == (name == "(refused)"), (call, printed.call_args)
                shapes[name] = _shape(printed.call_args.args[0], USERS_OWN.get(verb, ()))
    # It prints these as maps, whose empty values do not show what they may hold.
    visits = (line for line in _of_type(Visit, ".visits[]") if ".usage." not in line)
    entries = _of_type(Entry, ".visits[].attempts[].entries[]")
    shapes["logs"] = tuple(sorted({*shapes["logs"], *visits, *entries}))
    return shapes


def _fleet():
    texts = dict.fromkeys(("delivery", "workflow", "repo", "base", "fingerprint"), "")
    standing = FleetStanding(**texts, submitted_at=datetime.now(UTC), error=Error("", ""))
    with mock.patch.object(fleet, "print_json") as printed:
        fleet.print_report((standing, Report("d", "ready")), Namespace(json=True))
    listing = {"deliveries": [fleet._row(standing)]}
    return {"status --fleet": _shape(printed.call_args.args[0]), "list --fleet": _shape(listing)}


def _literal_keys(verb):
    tree = ast.parse((ROOT / f"runner/jumar/cli/verbs/{verb}.py").read_text())
    maps = (node for node in ast.walk(tree) if isinstance(node, ast.Dict) and all(node.keys))
    return tuple(sorted({f"has the key {key.value}" for each in maps for key in each.keys}))


def _shape(value, opaque=()):
    return tuple(sorted(set(_of_value(value, "", opaque))))


def _of_value(value, path, opaque):
    if isinstance(value, msgspec.Struct):
        yield from _of_type(type(value), path)
        if isinstance(value, Report):
            yield from _of_value(value.usage, f"{path}.usage", ())
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from () if key in opaque else _of_value(inner, f"{path}.{key}", opaque)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _of_value(inner, f"{path}[]", opaque)


def _of_type(kind, path):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        yield from (f"{path} may be {part}" for part in parts)
    elif origin in (typing.Union, types.UnionType, list, tuple):
        for part in parts:
            yield from _of_type(part, f"{path}[]" if origin in (list, tuple) else path)
    elif inspect.isclass(kind) and issubclass(kind, msgspec.Struct):
        for field in msgspec.structs.fields(kind):
            yield f"{path}.{field.encode_name}"
            yield from _of_type(field.type, f"{path}.{field.encode_name}")
