"""Files as editors, Windows and chat windows leave them: each means the same, or its refusal names the cause."""

import hashlib

import pytest

END = "steps: {a: {end: success}}\n"


@pytest.mark.parametrize(("line", "cause"), [("owner:\u00a0me", "no-break space"), ("owner:me", "space after")])
def test_a_first_key_that_runs_into_the_next_line(package, line, cause):
    problem = package.problem(f"{line}\n{END}")
    assert problem.startswith("workflow.yaml:1: ") and cause in problem


@pytest.mark.parametrize("content", [b"echo\r\n", b"\xef\xbb\xbfecho\n"])
def test_a_shell_script_that_could_not_run(package, content):
    package.write("check.sh", content)
    assert "LF line ends, no BOM" in package.problem(f"files: [check.sh]\n{END}")


def test_a_pinned_file_whose_line_ends_were_changed(package):
    package.write("../rules.md", "Rules.\r\n")
    pin = hashlib.sha256(b"Rules.\n").hexdigest()
    assert "changed to CRLF" in package.problem(f"description: {{file: ../rules.md, sha256: {pin}}}\n{END}")


def test_a_name_whose_accents_are_composed_otherwise(package):
    package.write("e\u0301.md", "Text.")
    if (package.root / "\xe9.md").exists():
        pytest.skip("this file system takes both forms for one name")
    assert "another Unicode form" in package.problem(f"description: {{file: \xe9.md}}\n{END}")


def test_a_prompt_file_that_was_left_empty(package):
    package.write("go.md", "\n")
    assert "must not be empty" in package.problem("steps: {a: {wait: {file: go.md}, next: success}}")


def test_one_huge_tag_is_refused_before_it_is_compiled(package):
    package.write("go.md", "{{ [" + "1," * 20_000 + "] }}")
    assert "limit of 30,000" in package.problem("steps: {a: {wait: {file: go.md}, next: success}}")


def test_scratch_is_written_as_in_a_gitignore(package):
    assert package.load(f"scratch: [a/, /b/, ./c, '!/d']\n{END}").scratch == ("a/", "/b/", "/c", "!/d")
