"""The editor's schema is held to the loader: the same keys, and no complaint about a workflow that loads."""

import re

import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from jumar.package.editor_schema import workflow_schema
from jumar.package.yaml.nodes import Node
from tests.support.docs import ROOT

SCHEMA = workflow_schema()
VALIDATOR = jsonschema_rs.validator_for(SCHEMA)
EVERY_MAP = """
state: {n: {type: integer, initial: 0}}
artifacts: {plan: {states: [a]}}
budget: {tokens: 5}
services: {db: {run: "true"}}
roles:
  r: {prompt: {file: p.md}, routes: {fast: {mcp: {db: {command: [db]}}}}}
  q: {prompt: p, differs: {from: r, in: model}}
steps:
  a: {role: r, prompt: p, ask: {max: 1}, max_visits: {limit: 2}, on: {failure: e}, next: w}
  w: {wait: Ship, result: {x: {array: string}, y: {schema: {}}}, next: p}
  p: {parallel: [c, f, s], join: {all: {passed: true}}, next: z}
  z: {sleep: 1s, next: m}
  m: {merge: {ref: main}, next: e}
  c: {run: "true"}
  f: {call: record, result: {passed: boolean}}
  s: {workflow: inner.yaml}
  e: {end: success}
"""


def closed_maps(schema):
    if isinstance(schema, dict) and schema.get("additionalProperties") is False:
        yield schema
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from closed_maps(inner)


def workflows():
    files = [file for top in ("runner", "tests") for file in sorted((ROOT / top).rglob("*.yaml"))]
    texts = {str(file.relative_to(ROOT)): file.read_text() for file in files}
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))):
        blocks = re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)
        texts |= {f"{page.name} {number}": block for number, block in enumerate(blocks)}
    return {name: text for name, text in texts.items() if re.search("^format: 1", text, re.M)}


def read(text):
    def with_text_keys(value):
        if isinstance(value, dict):
            return {str(key): with_text_keys(item) for key, item in value.items()}
        return list(map(with_text_keys, value)) if isinstance(value, list) else value

    return with_text_keys(YAML(typ="safe").load(text))


def test_each_map_has_the_keys_that_the_loader_knows_and_requires(package, monkeypatch):
    asked, fields = set(), Node.fields

    def noting(node, known, required=()):
        kind = {"role", "run", "call", "wait", "sleep", "parallel", "workflow", "merge", "end"}.intersection(known)
        asked.add((frozenset(known), frozenset({*required, *kind})))
        return fields(node, known, required)

    monkeypatch.setattr(Node, "fields", noting)
    package.write("p.md", "You work.")
    package.workflow("outputs: {passed: true}\nsteps: {a: {end: success}}", "inner.yaml")
    package.load(EVERY_MAP)
    offered = {(frozenset(each["properties"]), frozenset(each.get("required", ()))) for each in closed_maps(SCHEMA)}
    types = {(frozenset({key}),) * 2 for key in ("array", "schema")}
    assert offered == asked | types
    VALIDATOR.validate(read((package.root / "workflow.yaml").read_text()))


def test_it_is_a_valid_schema_in_which_every_key_is_described():
    jsonschema_rs.meta.validate(SCHEMA)
    for each in closed_maps(SCHEMA):
        for key, kind in each["properties"].items():
            kind = SCHEMA["definitions"][kind["$ref"].rpartition("/")[2]] if "$ref" in kind else kind
            assert kind.get("description"), key


def test_every_shipped_workflow_and_every_example_passes():
    found = workflows()
    assert len(found) > 25 and "runner/jumar/workflows/feature/task.yaml" in found
    assert [name for name, text in found.items() if not VALIDATOR.is_valid(read(text))] == []


@pytest.mark.parametrize(
    "body",
    [
        "steps: {a: {run: x, nxt: success}}",
        "steps: {a: {run: x, wait: y, next: success}}",
        "steps: {a: {wait: x, attempts: 2, next: success}}",
        "steps: {a: {run: x, timeout: 30, next: success}}",
        "steps: {a: {run: x, recovery: again, next: success}}",
        "steps: {a: {wait: x, result: {n: int}, next: success}}",
        "steps: {success: {end: success}}",
        "steps: {Up: {end: success}}",
        "roles: {r: {prompt: p, tools: [e.mail]}}\nsteps: {a: {end: success}}",
        "steps: {}",
    ],
)
def test_both_refuse_a_mistake(package, body):
    assert package.problems(body)
    assert not VALIDATOR.is_valid(read((package.root / "workflow.yaml").read_text()))
