import json

import pytest

from jumar.cli.main import run
from tests.support.lab import JUMAR
from tests.support.terminal import Terminal


@pytest.fixture
def jumar(lab, capfd, monkeypatch):
    """The command line, called in this process."""
    monkeypatch.chdir(lab.repo)

    def call(*arguments, expect=0):
        code, printed = run([str(argument) for argument in arguments]), capfd.readouterr()
        assert code == expect, printed
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return call


@pytest.fixture
def on_terminal(lab):
    """Starts `jumar run` of the lab's package, unless it is given other arguments."""
    started = []

    def start(*arguments, program=JUMAR, **options):
        started.append(Terminal([program, *(arguments or lab.run_arguments())], lab.repo, **options))
        return started[-1]

    yield start
    for terminal in started:
        terminal.close()
