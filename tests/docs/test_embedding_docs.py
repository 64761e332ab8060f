"""The programs of docs/guide/embed.md and examples/shop, as they stand there."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest

from tests.support.docs import ROOT, blocks
from tests.support.repos import write

pytestmark = pytest.mark.slow
KEYS = {"acme": "canary-of-acme", "globex": "canary-of-globex"}
HOLDING = """
import os, threading
import service

def record(call, record=service.record):
    row = record(call)
    with open("calls", "a") as calls:
        print(call.key, file=calls)
    if not os.path.exists("held"):
        os.mkdir("held")
        with open("holder", "w") as pipe:
            print(os.getpid(), file=pipe)
        threading.Event().wait()
    return row

service.record, app = record, service.app
"""
"""The service, whose first call of `record` does its work, says which process it is in, and never returns."""


@pytest.fixture
def folder(tmp_path):
    tenants = {f"token-{name}": name for name in KEYS}
    files = {"tenants.json": json.dumps(tenants), "keys.json": json.dumps(KEYS), "holding.py": HOLDING}
    return shutil.copytree(ROOT / "examples/shop", write(tmp_path / "shop", files), dirs_exist_ok=True)


@pytest.fixture
def guide(tmp_path):
    texts = blocks("docs/guide/embed.md", "yaml") + blocks("docs/guide/embed.md", "python")
    return write(tmp_path / "guide", {text.partition("\n")[0].removeprefix("# "): text for text in texts})


@contextmanager
def worker(folder):
    """Gives the process, and a client of it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--loop", "uvloop", "--no-access-log", "--timeout-graceful-shutdown", "5"]
        process = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "holding:app", *options, "--fd", str(listener.fileno())],
            cwd=folder,
            env=os.environ | {"SHOP": "the service's own"},
            pass_fds=[listener.fileno()],
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/orders"
    # No connection is kept, since the server may close an idle one just as it is used again.
    headers = {"token": "token-acme", "connection": "close"}
    with process, httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as client:
        try:
            yield process, client
        finally:
            process.terminate()


def stream(client, until=None, **headers):
    events = []
    with client.stream("GET", "/one/events", headers=headers) as reply:
        for line in reply.raise_for_status().iter_lines():
            if line.startswith("data:"):
                events.append(json.loads(line.removeprefix("data:")))
                if events[-1]["kind"] == until:
                    break
    return events


def printed(events):
    return "".join(event["text"] for event in events if event["kind"] == "output")


def test_the_service_serves_two_tenants_and_survives_the_kill_of_one_of_two_workers(folder):
    os.mkfifo(folder / "holder")
    with ExitStack() as stack:
        workers = dict(stack.enter_context(worker(folder)) for _ in range(2))
        one, other = workers.values()
        assert one.put("/one", json={"item": "tea"}, headers={"token": "wrong"}).status_code == 401
        assert one.put("/one", json={"item": 1}).json()["code"] == "invalid_input"
        for client in (one, other):
            client.put("/one", json={"item": "tea"}).raise_for_status()
        hidden = other.get("/one/events", headers={"token": "token-globex"})
        assert (hidden.status_code, hidden.json()) == (404, {"code": "unknown_delivery"})

        before = stream(other, until="suspended")
        request = before[-1]["request"]
        assert request["prompt"] == "Ship tea?"
        answer = f"/one/answers/{request['request']}"
        assert one.put(answer, json={"approved": "perhaps"}).json()["code"] == "invalid_answer"
        one.put(answer, json={"approved": True}).raise_for_status()
        pid = int((folder / "holder").read_text())
        [killed] = (process for process in workers if process.pid == pid)
        killed.kill()
        assert killed.wait() == -signal.SIGKILL
        [survivor] = (client for process, client in workers.items() if process is not killed)

        survivor.put(answer, json={"approved": True}).raise_for_status()
        events = before + stream(survivor, **{"last-event-id": str(before[-1]["seq"])})
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert (events[-1]["kind"], events[-1]["text"], events) == ("settled", "success", stream(survivor))
        assert printed(events) == "Shipping for acme with [credential]\n"
        assert survivor.get("/one").json()["outputs"] == {"row": 1}

        survivor.headers["token"] = "token-globex"
        survivor.put("/one", json={"item": "ink"}).raise_for_status()
        request = stream(survivor, until="suspended")[-1]["request"]["request"]
        survivor.put(f"/one/answers/{request}", json={"approved": True}).raise_for_status()
        assert printed(stream(survivor)) == "Shipping for globex with [credential]\n"

    first, again, last = (folder / "calls").read_text().split()
    with closing(sqlite3.connect(folder / "orders.db")) as db:
        assert db.execute("SELECT * FROM orders").fetchall() == [(first, "acme", "tea"), (last, "globex", "ink")]
    assert first == again
    stored = (path for path in (folder / "state").rglob("*") if path.is_file())
    assert [path for path in stored if b"canary-of" in path.read_bytes()] == []


def test_its_core_runs_on_trio(folder):
    shown = subprocess.check_output([sys.executable, "batch.py"], cwd=folder, text=True)
    assert "Shipping for acme with [credential]" in shown
    assert shown.endswith("settled success\nsuccess {'row': 1}\n")


def test_the_guides_program_and_its_case(guide):
    shown = subprocess.check_output([sys.executable, "main.py"], cwd=guide, text=True)
    assert shown.endswith("settled success\n{'row': 1}\n")
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", "test_order.py"]
    assert "test_order[approved] PASSED" in subprocess.check_output(command, cwd=guide, text=True)


@pytest.mark.timeout(900)  # with no cache, mypy reads all of Jumar and FastAPI
def test_the_programs_pass_strict_mypy(folder, guide):
    programs = [folder / "service.py", folder / "batch.py", guide / "main.py", guide / "test_order.py"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", *programs], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
