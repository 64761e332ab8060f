"""jumar.toml as people save it: each form means the same, or its refusal names the cause."""

import os

import pytest

from jumar.config.settings import read_settings
from jumar_schemas.errors import Refused

SETTINGS = '[agents]\n"*" = "dsh:modèle"\nengineer.deep = "dsh:big"\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-16", "\r\n")])
def test_settings_mean_the_same(tmp_path, encoding, newline):
    (tmp_path / "jumar.toml").write_bytes(SETTINGS.replace("\n", newline).encode(encoding))
    assert read_settings(tmp_path).agents == {"*": "dsh:modèle", "engineer.deep": "dsh:big"}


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
def test_wrong_settings(tmp_path, text, complaints):
    (tmp_path / "jumar.toml").write_bytes(text.encode())
    with pytest.raises(Refused) as refusal:
        read_settings(tmp_path)
    assert refusal.value.code == "invalid_config"
    assert [each for each in complaints if each not in refusal.value.message] == []


def test_settings_that_are_a_pipe_are_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "jumar.toml")
    with pytest.raises(Refused, match="not a regular file"):
        read_settings(tmp_path)
