"""What users type: verbs and flags, routes, and the keys of each kind of file."""

import argparse
import tempfile
import tomllib
from pathlib import Path
from typing import get_args
from unittest import mock

import msgspec

import jumar
from jumar.cli import main
from jumar.cli.grammar.parser import build_parser
from jumar.cli.text import reports
from jumar.config import settings
from jumar.fleet.batch import read_batch
from jumar.fleet.packing import Target
from jumar.package.cases import load_cases
from jumar.package.editor_schema import workflow_schema
from jumar.package.read import workflow
from jumar.package.script import load_script
from jumar.package.yaml.nodes import Node
from jumar.web.routes import application
from jumar_actors.language import types
from jumar_actors.providers.catalog import PROGRAMS
from jumar_actors.providers.registry import Providers
from jumar_actors.providers.settings import setting_names
from jumar_schemas.reports import Publication, Report, Status
from tests.support.docs import ROOT
from tests.support.repos import write


def commands(parser=None, words="jumar"):
    parser = parser or build_parser()
    yield words
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from commands(inner, f"{words} {name}")
        elif not isinstance(action, argparse._HelpAction):
            yield f"{words} {_argument(action)}"


def _argument(action):
    value = "{" + ",".join(action.choices) + "}" if action.choices else action.metavar or action.dest.upper()
    value = {0: "", "?": f"[{value}]", "*": f"[{value}]...", "+": f"{value}..."}.get(action.nargs, value)
    notes = [
        action.option_strings and action.required and "(required)",
        isinstance(action, argparse._AppendAction) and "(repeats)",
        action.default and action.default != argparse.SUPPRESS and f"(default {action.default})",
    ]
    return " ".join(filter(None, ["/".join(action.option_strings), value, *notes]))


def exits():
    statuses = [status for part in get_args(Status) for status in get_args(part) if status not in ("ready", "running")]
    yield from (f"{reports.exit_code(Report('d', status))} {status}" for status in statuses)
    conflict = Report("d", "success", publication=Publication("conflict", None, None))
    yield f"{reports.exit_code(conflict)} success, but publication met a conflict"
    yield f"{main.REFUSED} refused"


def routes():
    for route in application(mock.Mock()).routes:
        yield from (f"{method} {route.path}" for method in route.methods - {"HEAD"})


def workflow_keys():
    schema = workflow_schema()
    yield from _schema_keys(schema, "")
    for kind in schema["definitions"].pop("step")["anyOf"]:
        yield from _schema_keys(kind, f"<{kind['required'][0]} step>")
    for name, definition in schema["definitions"].items():
        yield from _schema_keys(definition, f"<{name}>")


def _schema_keys(schema, path):
    if not isinstance(schema, dict):
        return
    yield from (f"{path} may be {value}" for value in schema.get("enum", ()))
    for key, inner in schema.get("properties", {}).items():
        yield (whole := f"{path}.{key}".lstrip("."))
        yield from _schema_keys(inner, whole)
    yield from _schema_keys(schema.get("additionalProperties"), f"{path}.NAME")
    yield from _schema_keys(schema.get("items"), path)  # one item may stand for a list
    for inner in (*schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from _schema_keys(inner, path)


def template_names():
    for name, schema in {**workflow._AMBIENT, "artifacts.NAME": types.ARTIFACT}.items():
        yield from (f"{name}.{field}" for field in schema["properties"])
    yield from (f"steps.COMMAND.{field}" for field in types.COMMAND_FIELDS)


def script_keys():
    files = {"r.yaml": "a: [{usage: {}}]"}
    return _keys_read(files, lambda folder: load_script(folder / "r.yaml"), "STEP[].", "STEP[].usage.")


def case_keys():
    files = {"workflow.yaml": "", "tests/a.yaml": "expect: {status: success}"}
    return _keys_read(files, load_cases, "", "expect.")


def batch_keys():
    files, defaults = {"b.yaml": "[{id: a}]"}, Target(None, "/repo", None, None, {})
    return _keys_read(files, lambda folder: read_batch(folder / "b.yaml", defaults), "[].")


def _keys_read(files, read, *paths):
    """The keys that the reader allows in each map, in the order in which it comes to the maps."""
    spy = mock.patch.object(Node, "fields", autospec=True, side_effect=Node.fields)
    with tempfile.TemporaryDirectory() as folder, spy as fields:
        read(write(Path(folder), files))
    return [path + key for path, call in zip(paths, fields.call_args_list, strict=True) for key in call.args[1]]


def settings_keys():
    yield from settings._TABLES
    providers = Providers({}, "")
    for key in providers.keys:
        fields = () if key not in PROGRAMS else setting_names(providers.chosen(key)[0])
        yield from (f"providers.{key}.{name}" for name in fields)


def shipped():
    for file in (ROOT / "runner/jumar/workflows").glob("*/workflow.yaml"):
        name = file.parent.name
        workflows = jumar.load_workflow(name).definition.workflows
        inputs = msgspec.json.decode(workflows[0].inputs).get("properties", ())
        yield from (f"{name} input {each}" for each in inputs)
        yield from (f"{name} role {role.name}" for each in workflows for role in each.roles)


def extras():
    return list(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"])
