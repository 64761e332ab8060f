import json
import re
import tomllib

import pytest

from tests.support.docs import ROOT
from tests.support.repos import git, write

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
REPLIES = {
    "implement": [
        {"write": {"src/a.py": "x = 41\n"}, "result": {"summary": "Come close"}},
        {"write": {"src/a.py": "x = 42\n"}, "result": {"summary": "Set x to 42"}},
    ],
    "review": [{"result": {"verdict": "approve", "notes": "It is 42."}}],
}
EMBEDDED = """
import asyncio, sys, jumar, jumar.work
assert all(getattr(jumar, name) for name in jumar.__all__) and jumar.__file__.startswith(sys.prefix)
async def main():
    async with jumar.open() as system:
        print((await system.runner.inspect("d")).status)
asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("version", "source", "installer"),
    [("3.11", "wheel", "uv"), ("3.11", "git", "pip"), ("3.13", "wheel", "pip"), ("3.13", "git", "uv")],
)
def test_the_base_install_fixes_a_bug_and_has_no_extra(install, repo, tmp_path, version, source, installer):
    installed = install(version, source, installer)
    of_extras = {re.match(r"[\w.-]+", each)[0] for requirements in EXTRAS.values() for each in requirements}
    assert not {*of_extras, "aiosqlite"} & installed.packages().keys()

    write(tmp_path, {"replies.json": json.dumps(REPLIES)})
    inputs = ("--input", "task=x must be 42", "--input", "test=grep -q 42 src/a.py")
    report = installed.json("run", "fix", "--id", "d", *inputs, "--agent", f"script:{tmp_path}/replies.json")
    assert (report["status"], report["path"].count("implement")) == ("success", 2)
    assert git(repo, "show", "jumar/d:src/a.py") == "x = 42"
    assert installed.run(installed.python, "-W", "error", "-c", EMBEDDED).stdout == "success\n"

    installed.json("init", "starter")
    assert installed.json("test", "starter")["passed"] == 2
    assert [installed.json("validate", name)["name"] for name in ("review", "feature")] == ["review", "feature"]
