import hashlib
import json

import pytest

from jumar.cli.main import run
from jumar.package.loader import load_workflow
from tests.support.repos import write

HEAD = "format: 1\nname: sample\n"


@pytest.fixture
def validate(tmp_path, capfd):
    def validate(body, *options, files=()):
        package = write(tmp_path / "package", {"workflow.yaml": HEAD + body, **dict(files)})
        return run(["validate", str(package), *options]), *capfd.readouterr()

    return validate


def test_it_lists_the_closure_and_makes_nothing(validate, tmp_path, home):
    own, shared = (hashlib.sha256(text).hexdigest() for text in (b"Go.", b"Rules."))
    body = f"""
owner: "Ops \\e[2J"
inputs: {{task: string, n: integer, note?: string}}
defaults: {{n: 2}}
roles: {{dev: {{prompt: {{file: ../rules.md, sha256: "{shared}"}}, routes: {{fast: {{}}, deep: {{}}}}}}}}
steps: {{work: {{role: dev, prompt: {{file: go.md}}, next: success}}}}
"""
    code, printed, _ = validate(body, files={"go.md": "Go.", "../rules.md": "Rules."})
    head, owner, *lines = (" ".join(line.split()) for line in printed.splitlines())
    assert (code, head) == (0, "valid sample")
    assert owner.startswith("owner Ops") and "\x1b" not in owner
    assert lines == [
        f"snapshot {load_workflow(tmp_path / 'package').digest}",
        *("inputs task: string", "n: integer = 2", "note: string (optional)", "roles dev.fast, dev.deep", "steps work"),
        *(f"resources {shared[:12]} ../rules.md (shared, pinned)", f"{own[:12]} go.md"),
    ]
    assert json.loads(validate(body, "--json")[1])["resources"] == [
        {"path": "../rules.md", "sha256": shared, "shared": True},
        {"path": "go.md", "sha256": own, "shared": False},
    ]
    assert not home.exists()


def test_a_wrong_package_is_refused_with_all_its_problems(validate):
    code, printed, noted = validate("steps:\n  a: {run: x, next: sucess}\n  b: {rol: x}\n", "--json")
    error = json.loads(printed)["error"]
    assert (code, error["code"]) == (2, "invalid_package")
    first, second = error["message"].splitlines()
    assert "workflow.yaml:4: " in first and first.endswith("Did you mean 'success'?")
    assert "workflow.yaml:5: " in second and second.endswith("Did you mean 'role'?")
    assert error["message"] in noted


PRODUCER = "roles: {dev: {prompt: x, write: [src]}}\nsteps: {a: {role: dev, prompt: x, produces: {d: working}, next: b}"


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("steps: {a: {run: 'echo {{ delivery.id }}', next: success}}", "step a has {{ ... }} in a shell command"),
        ("steps: {a: {run: 'docker ps --format {{.ID}}', next: success}}", None),
        ("steps: {a: {workflow: sub.yaml, next: success}}", "sub: its budget does not count"),
        ("artifacts: {d: {}}\nsteps: {a: {end: success}}", "no step produces the Artifact d"),
        ("artifacts: {d: {path: d.md}}\nsteps: {a: {wait: x, produces: {d: working}, next: success}}", "may write"),
        ("artifacts: {d: {path: d.md}}\n" + PRODUCER + ", b: {end: success}}", "may write d.md"),
        ("artifacts: {d: {path: src/d.md}}\n" + PRODUCER + ", b: {end: success}}", None),
    ],
)
def test_it_warns_of_what_is_rarely_meant(validate, body, warning):
    sub = "format: 1\nname: sub\nbudget: {tokens: 5}\nsteps: {a: {end: success}}"
    code, printed, _ = validate(body, "--json", files={"sub.yaml": sub})
    assert code == 0
    assert [warning in each for each in json.loads(printed)["warnings"]] == ([True] if warning else [])
