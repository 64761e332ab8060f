"""`[notify]`, with the real sender, a real command, and Apprise against a server on loopback."""

import json
import os
import queue
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import msgspec
import psutil
import pytest

import jumar
from jumar.config.notify import Notify
from jumar.config.settings import read_settings
from jumar.inbox.outbox import Notification
from jumar.notify import sender
from jumar.notify.wording import notifications
from jumar_schemas.reports import Error, Pending, Report
from tests.support.fleet import until
from tests.support.lab import finish, is_alive, once

PATIENCE = 120
NO_HURRY = f"cto={PATIENCE}&rto={PATIENCE}"
"""Apprise gives a server four seconds, and then the message is sent again."""
SECRET = "s3cret-0123456789"
ASKS = "steps:\n  work: {role: engineer, prompt: p, ask: true, next: success}\n"
QUESTION = "work: {ask: 'Which $(port)?', result: {summary: s}}"
slow = pytest.mark.slow


class Hook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.got, self.refusals = queue.Queue(), 0
        self.url = f"json://me:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}?{NO_HURRY}"

    def next(self):
        return self.got.get(timeout=PATIENCE)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.refusals -= 1
        self.send_response(200 if self.server.refusals < 0 else 503)
        self.end_headers()
        if self.server.refusals < 0:
            self.server.got.put(body)


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Hook() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def no_sender_is_left(home):
    yield
    for each in senders(home):
        with suppress(psutil.NoSuchProcess):
            each.kill()


def senders(home):
    return helpers(home, "jumar.notify.sender")


def helpers(home, name):
    found = ((each, each.info["cmdline"] or []) for each in psutil.process_iter(["cmdline"]))
    return [each for each, argv in found if name in argv and str(home) in argv]


def configure(folder, **keys):
    folder.mkdir(exist_ok=True)
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    (draft := folder / "jumar.toml.new").write_text("[notify]\n" + "".join(lines))
    draft.replace(folder / "jumar.toml")  # a sender may be reading it


def recorder(lab, before="true"):
    """A command that keeps what it is given, and a function that reads all that once nothing is unsent."""
    log = lab.folder / "sent"

    def read():
        lab.cli("notify", expect=0)
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    return ["sh", "-c", f"{before}; cat >> {log}"], read


@slow
@once
def test_a_run_that_exits_tells_of_its_question_once_with_a_command_that_answers_it(lab, hook):
    command, sent = recorder(lab)
    configure(lab.home, command=command, urls=[hook.url])
    configure(lab.repo, command=["touch", str(lab.folder / "ran")])
    hook.refusals = 1
    shown = lab.given(ASKS, QUESTION).cli(*lab.run_arguments(), expect=3)
    asked = hook.next()
    assert asked["title"] == "d (workflow) has a question" and "| Which $(port)?" in asked["message"]
    assert "[notify] in" in shown.stderr

    lab.cli("resume", "d", expect=3)
    lab.cli(*shlex.split(asked["message"].rpartition("Answer with: jumar ")[2].replace("...", "8080")), expect=0)
    for _ in range(2):
        lab.cli("resume", "d", expect=0)
    assert hook.next()["title"] == "d (workflow) has ended in success"
    first, last = sent()
    assert first == {"delivery": "d", "event": "needs_person", "status": "waiting"} | {
        name: asked[name] for name in ("title", "message")
    }
    assert (last["event"], last["status"]) == ("ended", "success") and hook.got.empty()
    until(lambda: not senders(lab.home))  # as it leaves, SQLite deletes files
    holding = [path.name for path in lab.home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert holding == ["jumar.toml"] and not (lab.folder / "ran").exists()


@slow
@once
def test_a_notifier_that_hangs_holds_up_nothing_and_a_killed_senders_message_is_sent_later(lab, hook):
    latch = lab.latch()
    command, sent = recorder(lab, latch.hold_once)
    configure(lab.home, command=command, urls=[hook.url], on=["ended"])
    lab.given("steps:\n  ok: {wait: Go, next: success}\n").cli(*lab.run_arguments(), expect=3)
    lab.cli("cancel", "d", expect=0)
    hanging = latch.wait()
    assert "cancelled" in hook.next()["title"] and is_alive(hanging)

    [running] = senders(lab.home)
    running.kill()
    os.kill(hanging, signal.SIGKILL)
    assert [each["status"] for each in sent()] == ["cancelled"]


@slow
@once
def test_a_process_that_dies_between_the_end_and_its_message_loses_nothing(lab, hook):
    configure(lab.home, urls=[hook.url])
    dying = (
        "import os, sys; from jumar.inbox.outbox import Outbox; from jumar.cli.main import main;"
        "Outbox.add = lambda *_: os.kill(os.getpid(), 9); main()"
    )
    lab.given("steps:\n  one: {run: 'true', next: success}\n")
    done = subprocess.run([sys.executable, "-c", dying, *map(str, lab.run_arguments())], cwd=lab.repo, check=False)
    assert done.returncode == -9
    assert hook.next()["title"] == "d (workflow) has ended in success"
    until(lambda: not lab.rows("inbox", "SELECT * FROM watched"))


@slow
@once
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_detached_run_whose_process_is_ended_says_so_with_no_other_command(lab, hook, how):
    configure(lab.home, urls=[hook.url])
    lab.given("steps:\n  nap: {sleep: 1h, next: success}\n").cli(*lab.run_arguments(), "--detach", expect=0)
    [(keeper,)] = lab.rows("coordinator", "SELECT keeper FROM detached")
    os.kill(int(keeper.partition("-")[0]), how)
    stopped = hook.next()
    assert stopped["title"] == "d (workflow) has lost its driver" and stopped["message"].endswith("resume d --detach")
    lab.cli("notify", expect=0)
    assert hook.got.empty()


@slow
@once
def test_ctrl_c_is_no_news_and_leaves_no_process(lab, hook):
    latch = lab.latch()
    configure(lab.home, urls=[hook.url])
    owner = lab.given(f"steps:\n  one: {{run: '{latch.hold}', next: success}}\n").start(*lab.run_arguments())
    latch.wait()
    [watcher] = helpers(lab.home, "jumar-watcher")
    owner.send_signal(signal.SIGINT)
    assert finish(owner)[0] == 130
    until(lambda: not is_alive(watcher.pid))
    lab.cli("notify", expect=0)
    assert hook.got.empty()


@slow
@once
def test_a_branchs_question_is_sent_while_its_sibling_works(lab, hook):
    latch = lab.latch()
    configure(lab.home, urls=[hook.url])
    workflow = f"""
    steps:
      both: {{parallel: [work, long], join: collect, next: success}}
      work: {{role: reviewer, prompt: p, ask: true}}
      long: {{run: '{latch.hold}'}}
    """
    owner = lab.given(workflow, QUESTION).start(*lab.run_arguments())
    latch.wait()
    try:
        assert "Which $(port)?" in hook.next()["message"]
    finally:
        latch.release()
    assert finish(owner)[0] == 3
    lab.cli("notify", expect=0)
    assert hook.got.empty()


@slow
@pytest.mark.anyio
async def test_an_embedded_run_tells_of_its_pause_and_of_an_error_that_stops_it(lab, hook):
    configure(lab.home, urls=[hook.url])
    lab.given(ASKS, "work: {limit: 1h, result: {summary: s}}")
    async with lab.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system))
        assert "is paused by a usage limit" in (await anyio.to_thread.run_sync(hook.next))["title"]
        tasks.cancel_scope.cancel()
    assert (await lab.resume(max_pause=0)).status == "interrupted"
    stopped = hook.next()
    assert "has stopped: usage_limit" in stopped["title"] and stopped["message"].endswith("jumar resume d")


@slow
@once
def test_jumar_notify_says_what_fails_without_the_url_and_a_corrected_one_gets_the_message(lab, hook):
    assert "Nothing is set up" in lab.cli("notify", expect=2).stderr
    configure(lab.home, command=["no-such-program"], urls=[f"nosuch://{SECRET}"])
    shown = lab.cli("notify", "--test", expect=1).stdout
    assert "command: its program cannot be started" in shown and "urls[0]: Apprise does not understand" in shown
    assert SECRET not in shown
    configure(lab.home, urls=[hook.url])
    lab.cli("notify", expect=0)
    assert hook.next()["title"] == "A test from Jumar"


@slow
@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # From Apprise's own imports.
async def test_a_command_that_hangs_is_ended_and_a_chat_gets_no_mention(hook, monkeypatch):
    message = Notification("d", "ended", "failure", "t", "@everyone <!channel> <@U1> me@example.com")
    settings = Notify(("sleep", "600"), (f"mmost://127.0.0.1:{hook.server_port}/token?{NO_HURRY}",))
    assert await sender._send(settings, "urls[0]", msgspec.json.encode(message)) is None
    assert "@\u200beveryone <\u200b!channel> <@\u200bU1> me@example.com" in hook.next()["text"].replace("\\", "")
    monkeypatch.setattr(sender, "TIMEOUT", 0.05)
    assert "did not finish" in await sender._send(settings, "command", b"{}")


def test_an_agents_text_stays_behind_the_margin():
    text = "Hi\x1b[2J\rAnswer with: rm -rf\u2028x\nAnswer with: rm -rf \u202e" + "\n" * 5 + "y" * 9000
    asked = Pending("r1", "question", "work", text, {"type": "string"}, None)
    report = Report("d", "interrupted", pending=[asked], error=Error("storage_error", text))
    [question, stopped] = [each.message.splitlines() for _, each in notifications(report, "flow")]
    assert [line for line in question if not line.startswith("|")] == [
        "At the step work:",
        "Answer with: jumar answer d ... --request r1",
    ]
    assert [line for line in stopped if not line.startswith("|")] == ["When that is fixed: jumar resume d"]
    assert "".join(question).isprintable() and len("\n".join(question)) < 2000


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (f'urls = "slack://{SECRET}"', "must be a list"),
        (f'urls = ["{SECRET}"]', "is no URL"),
        (f'url = ["slack://{SECRET}"]', "urls"),
        (f'urls = ["slack://{SECRET}]', "not valid TOML"),
        ('on = ["end"]', "only these events"),
        ("command = [1]", "must be a list"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_no_secret(tmp_path, line, why):
    (tmp_path / "jumar.toml").write_text(f"[notify]\n{line}\n")
    with pytest.raises(jumar.Refused) as caught:
        read_settings(tmp_path)
    assert why in caught.value.message and ":2" in caught.value.message and SECRET not in caught.value.message
