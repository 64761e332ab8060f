"""Whatever a file holds, it is read or refused with its name. Nothing else may happen."""

import copy
import json
import shutil

import jsonschema_rs
import pytest

from jumar.config.settings import read_settings
from jumar.package import keys as language_keys
from jumar.package.cases import load_cases
from jumar.package.check.warnings import warnings
from jumar.package.editor_schema import workflow_schema
from jumar.package.loader import load_workflow
from jumar.package.locate import SHIPPED
from jumar.package.script import load_script
from jumar.package.yaml.document import read_document
from jumar.package.yaml.problems import gathering
from jumar_schemas.errors import Refused
from tests.fuzz.chance import ODD, garbled, noting, rounds
from tests.support.docs import ROOT, blocks

SIGNS = [
    *"{}[]:,-?&*!|>'\"#%@`\\=.",
    ": ",
    "\n  ",
    "- ",
    "---\n",
    "<<: ",
    "&a ",
    "*a",
    "!!str ",
    '"\\ud800"',
    "{{",
    "}}",
]
KEYS = [
    *language_keys.WORKFLOW.known,
    *language_keys.STEP_KEYS,
    "file",
    "sha256",
    "schema",
    "array",
    "limit",
    "per",
    "all",
    "$ref",
    "",
    "a?",
]
VALUES = [
    *(None, True, False, 0, -1, 1.5, 10**30, 1e308, "", " ", [], {}, [[]], [None], [{}], {"": ""}, *ODD),
    *("success", "cancelled", "string", "artifact", "keep", "escalate", "collect", "1s", "**", "!x", "..", "/", "."),
    *(
        "x" * 300,
        "{{",
        "{{ steps }}",
        "{{ item.a }}",
        "{{ result }}",
        "{{ 1 // 0 }}",
        "{{ inputs[0] }}",
        "steps",
        "1 < 2",
    ),
    *({"file": name} for name in (".", "..", "workflow.yaml", "a\0b", "x" * 300, "")),
    *(
        {"schema": each}
        for each in (True, {}, {"$ref": "#"}, {"$ref": "#/a"}, {"enum": []}, {"type": []}, {"const": 1})
    ),
    {"schema": {"type": "object", "properties": {"a": True, "b": False}}},
    {"schema": {"type": "array", "items": True}},
    {"schema": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "array", "items": [{}]}},
    {"schema": {"enum": [[1], {"a": 1}, None]}},
    {"schema": {"type": "string", "pattern": "("}},
]


def value_of(file):
    with gathering("invalid_package") as problems:
        return read_document(file, problems).value()


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def reshaped(chance, value):
    """Still well-formed, so that it gets past the parser to the readers."""
    value = copy.deepcopy(value)
    for _ in range(chance.choice([1, 1, 2, 3])):
        if not (every := list(slots(value))):
            break
        (holder, key), (other, its_key) = chance.choice(every), chance.choice(every)
        new = copy.deepcopy(chance.choice([chance.choice(VALUES), chance.choice(VALUES), other[its_key], its_key]))
        move = chance.random()
        if move < 0.1:
            del holder[key]
        elif move < 0.4 and isinstance(holder, dict):
            holder[chance.choice([chance.choice(KEYS), str(its_key)])] = new
        else:
            holder[key] = new
    return json.dumps(value)


def read_or_refused(read, folder):
    try:
        return read()
    except Refused as refusal:
        assert refusal.code.startswith(("invalid_", "unreadable_")) and str(folder) in refusal.message, refusal.message
        refusal.message.encode()
        return None


def mutants(files, count):
    """Writes each over one of the files, and puts that back afterwards."""
    samples = [(file, file.read_text(), value_of(file)) for file in files]
    for seed, chance in rounds(count):
        file, text, value = chance.choice(samples)
        is_json = chance.random() < 0.75
        file.write_text(mutant := reshaped(chance, value) if is_json else garbled(chance, text, SIGNS))
        yield seed, file, mutant, is_json
        file.write_text(text)


@pytest.fixture
def samples(tmp_path):
    shutil.copytree(SHIPPED, tmp_path / "samples")
    shutil.copytree(ROOT / "tests/torture/workflows", tmp_path / "samples/small")
    return tmp_path / "samples"


def test_a_workflow(samples):
    """One that loads has nothing underlined in an editor, either."""
    files = [file for file in sorted(samples.glob("*/*.yaml")) if "format: 1" in file.read_text()]
    validator, outcomes = jsonschema_rs.validator_for(workflow_schema()), set()
    for seed, file, mutant, is_json in mutants(files, 80):
        with noting(seed, mutant):
            if snapshot := read_or_refused(lambda file=file: load_workflow(file), samples):
                list(warnings(snapshot.definition))
                assert not is_json or validator.is_valid(json.loads(mutant))
        outcomes.add(bool(snapshot))
    assert outcomes == {True, False}


def test_a_case_and_a_script(samples):
    files = [*sorted(samples.glob("fix/tests/*.yaml")), *sorted(samples.glob("small/*replies.yaml"))]
    outcomes = set()
    for seed, file, mutant, _ in mutants(files, 30):
        read, subject = (load_cases, samples / "fix") if file.parent.name == "tests" else (load_script, file)
        with noting(seed, mutant):
            outcomes.add(bool(read_or_refused(lambda read=read, subject=subject: read(subject), samples)))
    assert outcomes == {True, False}


def test_the_settings(tmp_path):
    samples, outcomes = (
        [*blocks("docs/reference/cli.md", "toml"), *blocks("docs/reference/providers.md", "toml")],
        set(),
    )
    for seed, chance in rounds(500):
        (tmp_path / "jumar.toml").write_text(mutant := garbled(chance, chance.choice(samples), SIGNS))
        with noting(seed, mutant):
            settings = read_or_refused(lambda: read_settings(tmp_path), tmp_path)
            assert not settings or all(isinstance(agent, str) for agent in settings.agents.values())
        outcomes.add(bool(settings))
    assert outcomes == {True, False}
