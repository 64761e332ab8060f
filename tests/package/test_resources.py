"""Finding a package, the files that it names, and the limits on them."""

import hashlib
import os

import pytest

from jumar.package import locate as locating
from jumar.package.loader import load_workflow, parse_workflow
from jumar.package.locate import locate
from jumar.package.read import resources
from jumar_actors.system.text import MAX_FILE_BYTES, read_text
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Resource

END = "steps: {a: {end: success}}"


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def waiting(text):
    return f"steps: {{a: {{wait: {text}, next: success}}}}"


def test_a_package_is_a_file_a_folder_or_a_shipped_name(package, tmp_path, monkeypatch):
    shipped = package.workflow(END, "fix/workflow.yaml")
    monkeypatch.setattr(locating, "SHIPPED", package.root)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fix").write_text("#!/bin/sh\n")
    assert (locate("fix"), str(locate("./fix"))) == (shipped, "fix")
    (tmp_path / "fix").unlink()
    (tmp_path / "fix").mkdir()
    assert locate("fix") == locate(shipped) == locate(shipped.parent) == shipped
    (tmp_path / "fix/workflow.yml").touch()
    assert str(locate("fix")) == "fix/workflow.yml"
    (tmp_path / "fix/workflow.yaml").touch()
    with pytest.raises(Refused, match="holds both"):
        locate("fix")
    for name, why in (("fxi", "Did you mean 'fix'"), (".", "holds no workflow"), ("", "neither"), ("a\0", "neither")):
        with pytest.raises(Refused, match=why) as refusal:
            locate(name)
        assert refusal.value.code == "unknown_package"


def test_an_unreadable_file_names_its_cause(package):
    large = package.write("large", "")
    os.truncate(large, MAX_FILE_BYTES + 1)
    causes = {
        package.root / "absent": "no such file",
        package.root: "a folder",
        large: "limit of 16 MiB",
        large / "below": "Not a directory",
        package.write("latin", b"a\nb\xe9"): "line 2 is not valid UTF-8",
        package.write("binary", b"abcd\0"): "NUL",
    }
    for path, cause in causes.items():
        with pytest.raises(Refused, match=cause) as refusal:
            read_text(path)
        assert refusal.value.code == "unreadable_file"


def test_files_keep_their_bytes_and_mode(package):
    package.write("tools/prüf.bat", b"@echo off\r\n").chmod(0o755)
    for path in ("tools/deep/a.py", "tools/__pycache__/a.pyc", "tools/.git/HEAD", "tools/skip/a.py", "other/a.py"):
        package.write(path, path)
    (package.root / "tools/deep/loop").symlink_to("..")
    (package.root / "tools/link.py").symlink_to("../other/a.py")
    snapshot = package.snapshot(f"files: [tools, '!tools/skip']\n{END}")
    contents = dict(snapshot.contents)
    assert [(file.path, contents[file.digest], file.executable) for file in snapshot.definition.workflows[0].files] == [
        ("tools/deep/a.py", b"tools/deep/a.py", False),
        ("tools/link.py", b"other/a.py", False),
        ("tools/prüf.bat", b"@echo off\r\n", True),
    ]


@pytest.mark.parametrize(
    "body",
    [
        waiting("{file: ../common/SKILL.md}"),
        waiting("{file: link.md}"),
        waiting("{file: linked/SKILL.md}"),
        waiting("{file: ABSOLUTE}"),
        f"files: ['*.md']\n{END}",
        f"files: [linked/*]\n{END}",
        f"inputs: {{a: {{schema: ../common/SKILL.md}}}}\n{END}",
        f"roles: {{dev: {{prompt: Go., skills: [linked]}}}}\n{END}",
        "steps: {a: {workflow: ../common, next: success}}",
    ],
)
def test_what_leaves_the_package_unpinned_is_refused(package, body):
    outside = package.write("../common/SKILL.md", "Outside.").resolve()
    (package.root / "link.md").symlink_to(outside)
    (package.root / "linked").symlink_to(outside.parent)
    assert any("leads outside the package" in line for line in package.problems(body.replace("ABSOLUTE", str(outside))))


def test_invariant_1_a_pin_that_does_not_match_fails_closed(package):
    shared = package.write("../common/SKILL.md", "Shared.\r\n")
    pin = f"{{file: ../common/SKILL.md, sha256: {sha256(shared)}}}"
    body = f"files: [{pin}]\nroles: {{dev: {{prompt: Go., skills: [{pin}]}}}}\n{waiting(pin)}"
    definition = package.snapshot(body).definition
    [workflow] = definition.workflows
    assert workflow.steps[0].prompt == "Shared.\n"
    assert definition.resources == (Resource("../common/SKILL.md", sha256(shared), shared=True),)
    [skill] = workflow.roles[0].routes[0].skills
    assert ".." not in skill.folder
    assert [file.path for file in workflow.files] == [f"{skill.folder}/SKILL.md", "SKILL.md"]
    shared.write_text("Changed.")
    assert [f"its sha256 is {sha256(shared)}" in line for line in package.problems(body)] == [True] * 3


def test_all_that_a_pinned_workflow_names_is_pinned(package):
    text = package.write("../common/ask.md", "Well?")

    def calling(body):
        sub = package.workflow(body, "../common/sub.yaml")
        return f"steps: {{a: {{workflow: {{file: ../common/sub.yaml, sha256: {sha256(sub)}}}, next: success}}}}"

    definition = package.snapshot(calling(waiting(f"{{file: ask.md, sha256: {sha256(text)}}}"))).definition
    assert [resource.path for resource in definition.resources] == ["../common/ask.md", "../common/sub.yaml"]
    assert "must be too" in package.problem(calling(waiting("{file: ask.md}")))
    assert "must be too" in package.problem(calling(f"files: ['*.md']\n{END}"))


def test_a_resource_that_is_no_text_file(package):
    package.write("prompt.md", b"caf\xe9")
    package.write("schema.json", "{,}")
    os.mkfifo(package.root / "pipe")
    assert "Did you mean 'prompt.md'?" in package.problem(waiting("{file: promt.md}"))
    assert "Separate folders with /" in package.problem(waiting("{file: a\\b.md}"))
    assert "not valid UTF-8" in package.problem(waiting("{file: prompt.md}"))
    assert "not a regular file" in package.problem(waiting("{file: pipe}"))
    assert "schema.json: this is not valid JSON" in package.problem(f"inputs: {{a: {{schema: schema.json}}}}\n{END}")


def doubling(first, times, form="[{0}, {0}]"):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {form.format(f'*a{n}')}\n" for n in range(times))


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        pytest.param("a: " + "[" * 100 + "]" * 100, "limit of 64", id="depth"),
        pytest.param(doubling("x", 70, "[{0}]"), "limit of 64", id="depth by alias"),
        pytest.param(doubling("x", 40), "limit of 100,000 values", id="values by alias"),
        pytest.param(doubling("x" * 5000, 13), "limit of 16 MiB", id="text by alias"),
        pytest.param("#" * (2 << 20), "limit of 2 MiB", id="file"),
        pytest.param("steps:\n" + "".join(f" s{n}:\n" for n in range(1001)), "limit of 1,000 steps", id="steps"),
        pytest.param(END + "\nroles:\n" + "".join(f" r{n}:\n" for n in range(257)), "limit of 256", id="roles"),
        pytest.param(waiting('"' + "{{1}}" * 5001 + '"'), "limit of 5,000 tags", id="tags"),
    ],
)
def test_limits(package, body, limit):
    assert limit in package.problem(body)


@pytest.mark.parametrize("name", ["MAX_PACKAGE_BYTES", "MAX_FILES", "MAX_SEARCHED"])
def test_limits_on_files(package, monkeypatch, name):
    monkeypatch.setattr(resources, name, 3)
    for number in range(4):
        package.write(f"data/{number}", "x")
    assert "the limit of" in package.problem(f"files: [data]\n{END}")


def test_limit_on_nesting_holds_for_a_workflow_that_was_loaded_before(package):
    package.workflow(END, "0.yaml")
    for level in range(1, 17):
        package.workflow(f"steps: {{a: {{workflow: {level - 1}.yaml, next: success}}}}", f"{level}.yaml")
    calls = "steps: {{a: {{workflow: {}.yaml, next: b}}, b: {{workflow: {}.yaml, next: success}}}}"
    assert len(package.snapshot(calls.format(8, 15)).definition.workflows) == 17
    assert "limit of 16" in package.problem(calls.format(8, 16))
    assert "limit of 16" in package.problem(calls.format(16, 8))


def test_a_flood_of_problems_is_cut_short(package):
    problems = package.problems(END + "".join(f"\nkey{number}: 1" for number in range(200)))
    assert len(problems) == 101
    assert "first 100 problems" in problems[-1]


def test_any_package_may_name_a_shipped_workflow_or_file(package):
    body = (
        "files: [{file: 'jumar:fix/project.sh'}]\nsteps: {a: {workflow: 'jumar:fix', inputs: {task: x}, next: success}}"
    )
    snapshot = package.snapshot(body)
    outer, inner = snapshot.definition.workflows
    assert inner == load_workflow("fix").definition.workflows[0] and outer.files == inner.files
    assert all(each.path.startswith("jumar:fix/") for each in snapshot.definition.resources)
    assert parse_workflow(f"{body}\nformat: 1\nname: sample").digest == snapshot.digest
    assert "Did you mean 'fix'" in package.problem("steps: {a: {workflow: 'jumar:fixx', next: success}}")
    for outside in ("../__init__.py", __file__):
        assert "leads outside" in package.problem(waiting(f"{{file: 'jumar:{outside}'}}"))
