"""Follows the tutorial in one shell. A `text` block is lines that the commands above it print, in that order."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.docs import ROOT
from tests.support.lab import JUMAR

PARTING = "--- the page shows output here ---"


def steady(text):
    return re.sub(r"\d+:\d\d(:\d\d)?|(?<=  script:)\S+", "*", text).splitlines()


def as_shell(kind, body):
    if kind == "text":
        yield f"echo {shlex.quote(PARTING)}"
    elif kind == "sh":
        for line in body.splitlines():
            command, _, code = line.partition("# exits ")
            yield f"{command}; test $? = {code or 0} || {{ echo wrong exit code of {shlex.quote(command)}; exit 1; }}"
    else:
        yield f"printf %s {shlex.quote(body)} > {body.split()[1]}"


@pytest.mark.slow
def test_each_command_exits_and_prints_as_the_page_says(tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs/guide/write-a-workflow.md").read_text(), re.M | re.S)
    Path(os.environ["HOME"], ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.com\n")
    done = subprocess.run(
        ["sh", "-c", "\n".join(["exec 2>&1", *(line for block in blocks for line in as_shell(*block))])],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(JUMAR).parent}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    promised = [body for kind, body in blocks if kind == "text"]
    for shown, printed in zip(promised, done.stdout.split(PARTING)[:-1], strict=True):
        lines = iter(steady(printed))
        assert all(line in lines for line in steady(shown)), printed
