"""Files as editors, Windows and chat windows leave them: each means the same, or its refusal names the cause."""

import hashlib
import os

import pytest

from jumar.config.settings import read_settings
from jumar_schemas.errors import Refused

END = "steps: {a: {end: success}}\n"
SETTINGS = '[agents]\n"*" = "dsh:modèle"\nengineer.deep = "dsh:big"\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-16", "\r\n")])
def test_settings_mean_the_same(package, encoding, newline):
    package.write("jumar.toml", SETTINGS.replace("\n", newline).encode(encoding))
    assert read_settings(package.root).agents == {"*": "dsh:modèle", "engineer.deep": "dsh:big"}


@pytest.mark.parametrize(
    ("text", "complaints"),
    [
        ("```toml\n" + SETTINGS, [":1: ", "Markdown fence"]),
        (SETTINGS + 'a =\u00a0"x"', [":4: ", "no-break space"]),
        (SETTINGS + "a = \u201cx\u201d", [":4: ", "curly quotes"]),
        (SETTINGS + "a = dsh:x\n", [":4: ", "need quotes"]),
        (SETTINGS + "[agents]\n", [":4: ", "only once"]),
        ("agents:\n  a: x", [":1: ", "not YAML"]),
        ("a = " + "[" * 5000, ["nested too deeply"]),
        ("a = " + "9" * 5000, ["not valid TOML"]),
        ('dev = "dsh:x"\nproviders = 1', [":1: unknown key 'dev'. A binding goes below", ":2: providers must be a"]),
        ("[agents]\na = 1\n[provider.dsh]", [":2: agents.a must be a text", ":3: unknown key 'provider'. Did you"]),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_wrong_settings(package, text, complaints):
    package.write("jumar.toml", text)
    with pytest.raises(Refused) as refusal:
        read_settings(package.root)
    assert refusal.value.code == "invalid_config"
    assert [each for each in complaints if each not in refusal.value.message] == []


def test_settings_that_are_a_pipe_are_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "jumar.toml")
    with pytest.raises(Refused, match="no regular file"):
        read_settings(tmp_path)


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
