import json
import re
import signal
import subprocess
import sys

import pytest

from tests.support.lab import spawned
from tests.work.rig import JUMAR, Terminal, write_graph, write_workflow


@pytest.fixture
def jumar(capfd, repo, monkeypatch):
    monkeypatch.chdir(repo)
    monkeypatch.setattr(sys, "path", [*sys.path])
    terminal = Terminal(capfd)
    assert "No Works yet" in terminal("work", "list")
    terminal("work", "create", "Make login work", "--id", "login")
    return terminal


def untimed(text):
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?", "T", text)


def test_run_records_its_delivery_and_a_replay_adds_none(jumar, tmp_path):
    run = ("run", write_workflow(tmp_path), "--id", "d1", "--engine", "native", "--json", "--work")
    assert jumar(*run, "logn", code=2)["error"]["code"] == "unknown_work"
    jumar("work", "close", "login")
    assert jumar(*run, "login", code=2)["error"]["code"] == "work_closed"
    assert jumar("list", "--json") == {"deliveries": [], "more": False}
    jumar("work", "reopen", "login")
    assert jumar(*run, "login", code=3)["status"] == "waiting"
    (stored,) = jumar("work", "show", "login", "--stored", "--json")["executions"]
    assert stored["projection"] == {"phase": "active", "outcome": None, "resumable_now": True, "freshness": "stale"}
    jumar("answer", "d1", '{"approved": false}')
    jumar(*run, "login", code=1)
    shown = jumar("work", "--json", "show", "login", "--stored")
    assert (shown["work"]["state"], shown["work"]["executions"]) == ("open", ["login.1"])
    assert shown["facts"][-1]["projection"]["outcome"] == "failed"


def test_a_delivery_is_resumed_and_cancelled_on_its_own_engine(jumar, tmp_path):
    jumar("run", write_workflow(tmp_path), "--id", "d1", "--engine", "native", code=3)
    assert "next jumar work resume login.1" in jumar("work", "attach", "login", "delivery", "d1")
    assert (
        jumar("work", "resume", "login.1", "--json")["execution"]["detail"]
        == "waiting at approve: it needs you first, see jumar status d1"
    )
    jumar("work", "close", "login", "--as", "abandoned")
    assert "closing stops nothing" in jumar.stderr
    assert jumar("work", "cancel", "login.1", "--json")["execution"]["projection"]["outcome"] == "cancelled"


def test_show_tells_the_story(jumar, tmp_path, home):
    graph, database = write_graph(tmp_path), tmp_path / "own.db"
    assert "jumar run PACKAGE --work login" in jumar("work", "show", "login")
    jumar("work", "start", "login", "subprocess", "--", "sh", "-c", r"printf 'a\033[2Jb'; exit 1")
    assert jumar.stderr == r"a\x1b[2Jb"
    assert "jumar work close login" in jumar("work", "show", "login")
    jumar("work", "start", "login", "langgraph", graph, "--input", '{"topic": "t"}', "--json")
    assert "researching" in jumar.stderr
    jumar("work", "abandon", "login.2", "--reason", "wrong topic")
    jumar("work", "close", "login", "--as", "abandoned", "--reason", "Out of\ntime\x1b[2J")
    jumar("work", "reopen", "login")
    jumar("work", "start", "login", "langgraph", graph, "--parent", "login.2")
    jumar("work", "resume", "login.3", "[1]")
    assert "finalized: [1]" in jumar.stderr
    jumar("work", "link", "login.3", "ArtifactRef", "github", "pull/12", "--uri", "https://example.invalid/pull/12")
    jumar("work", "start", "login", "langgraph", graph, "--checkpoints", database)
    database.unlink()
    (output,) = home.glob("work/subprocess/*/output")
    story = [" ".join(line.split()) for line in untimed(jumar("work", "show", "login")).splitlines()]
    assert story == [
        "open login",
        "Make login work",
        "",
        "T created",
        r"""T login.1 failed subprocess sh -c 'printf '"'"'a\033[2Jb'"'"'; exit 1'""",
        "exit 1",
        f"made {output}",
        "T login.2 abandoned langgraph review.py:graph",
        "wrong topic",
        r"T abandoned: Out of time\x1b[2J",
        "T reopened",
        "T login.3 succeeded langgraph review.py:graph",
        "follows login.2; resumed once",
        "made https://example.invalid/pull/12",
        "T login.4 unknown langgraph review.py:graph",
        f"FileNotFoundError: there is no {database}; unreachable, last seen active T",
    ]
    assert jumar("work", "show", "login", "--facts").endswith("login.4 projection_changed unknown, unreachable\n")
    assert "unreachable" in jumar("work", "observe", "login.4")
    assert untimed(jumar("work", "list")).splitlines()[1].split(None, 4) == [
        "login",
        "open",
        "4",
        "T",
        "Make login work",
    ]
    assert jumar("work", "list", "--state", "completed", "--json") == {"works": []}


def test_mistakes_are_refused_as_json(jumar):
    for code, argv in [
        ("invalid_argument", ""),
        ("invalid_argument", "start login langgraph g.py:g --input {"),
        ("invalid_argument", "attach login subprocess nine"),
        ("unknown_work", "show nothing"),
        ("unknown_execution", "resume login"),
        ("invalid_ref", "link login.1 RunRef ci {}"),
        ("unknown_ref_type", "link login.1 Run ci 1"),
    ]:
        assert jumar("work", *argv.split(), "--json", code=2)["error"]["code"] == code


def test_a_signal_stops_the_program_and_records_that(jumar):
    argv = [*JUMAR, "work", "start", "login", "subprocess", "--json", "--", "sh", "-c", "echo up; exec sleep 600"]
    with spawned(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline() == b"up\n"
        process.send_signal(signal.SIGTERM)
        stdout, _ = process.communicate()
    assert (process.returncode, json.loads(stdout)["error"]["code"]) == (130, "interrupted")
    (stored,) = jumar("work", "show", "login", "--stored", "--json")["executions"]
    assert stored["projection"]["outcome"] == "cancelled"
