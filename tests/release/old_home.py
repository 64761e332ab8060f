"""Writes tests/release/homes/VERSION.tar.xz: a home and its repository, as this version leaves them.

Run it once for each release, as `python -m tests.release.old_home`, and never again for a version that is released.
Manifests are signed and hold absolute paths. So a home is made in one fixed folder, and a test unpacks it in that same
folder, and reads the very bytes that were written.
"""

import fcntl
import io
import json
import os
import shutil
import signal
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing, contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path

import anyio

from jumar import Config, load_workflow
from jumar import open as open_home
from jumar.cli.main import run
from jumar.factory.wiring import STORES
from jumar_actors.kernel import clock
from tests.support.docs import ROOT
from tests.support.lab import Latch, spawned
from tests.support.repos import FILES, make_repo, write

HOMES = Path(__file__).resolve().with_name("homes")
FOLDER = Path("/tmp/jumar-old-home")
ENGINES = ("langgraph", "native")
APPROVAL = '{"approved": true}'
WORKFLOW = """\
format: 1
name: old
inputs: {task: string}
outputs: {plan: "{{ artifacts.plan.text }}", port: "{{ state.port }}"}
state: {port: {type: integer, initial: 0}}
artifacts: {plan: {path: src/plan.md}}
roles:
  engineer: {prompt: You build., write: ["src/**"]}
  reviewer: {prompt: You review.}
steps:
  plan: {role: engineer, prompt: "{{ inputs.task }}", produces: {plan: working}, next: count}
  count: {run: 'EFFECT', next: build}
  build:
    role: engineer
    prompt: "{{ artifacts.plan.text }}"
    ask: true
    result: {port: integer}
    set: {port: "{{ result.port }}"}
    next: checks
  checks: {parallel: [lint, review], join: collect, next: approve}
  lint: {run: 'EFFECT'}
  review: {role: reviewer, prompt: "{{ delivery.diff }}"}
  approve: {wait: Ship it., next: {approved: {true: ship, false: failure}}}
  ship: {run: 'HOLD; EFFECT', recovery: restart, next: success}
"""
BARE = """\
format: 1
name: bare
steps:
  count: {run: 'EFFECT', next: approve}
  approve: {wait: Ship it., next: {approved: {true: ship, false: failure}}}
  ship: {run: 'EFFECT', next: success}
"""
# An agent that is asked once too often fails its Delivery.
REPLIES = """\
plan:
  - {write: {README.md: Out of scope., src/plan.md: No.}, result: {summary: Rejected}}
  - {write: {src/plan.md: The plan.}, result: {summary: Plan}}
  - {error: fatal}
build: [{write: {src/a.py: "x = 1\\n"}, ask: "Which port?", result: {port: 80}}, {error: fatal}]
review: [{result: {summary: Fine}}, {error: fatal}]
"""
BOOT = "an earlier boot"
"""Whoever opens this home does so after a reboot, on this machine as on any other."""
COMMAND = f"from jumar_actors.kernel import clock; clock.boot = lambda: {BOOT!r}; import jumar.__main__"
DIE_IN_A_TURN = "import os, jumar_actors.invocation.turn as t; t.Turn.spend = lambda *_: os.kill(os.getpid(), 9)"


@contextmanager
def the_folder():
    """Empty, and ours alone until the block ends."""
    with open(os.open(f"{FOLDER}.lock", os.O_CREAT | os.O_NOFOLLOW, 0o644)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(mode=0o700)
        try:
            yield FOLDER
        finally:
            shutil.rmtree(FOLDER)


def unpack(home, folder):
    with tarfile.open(home) as archive:
        archive.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))


def read_stores(home, query=None):
    """By store, the query's rows or a whole dump. It reads copies, since opening a store changes its files."""
    found = {}
    for name in STORES:
        if (path := home / f"{name}.db").exists():
            with tempfile.TemporaryDirectory() as folder:
                for file in path.parent.glob(f"{path.name}*"):
                    shutil.copy(file, folder)
                with closing(sqlite3.connect(Path(folder, path.name))) as db:
                    db.execute("PRAGMA synchronous=OFF")
                    found[name] = db.execute(query).fetchall() if query else list(db.iterdump())
    return found


def jumar(*arguments, expect=0):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as printed:
        code = run([*arguments, "--json"])
    printed.seek(0)
    assert code == expect, printed.read()
    return json.load(printed)


async def admit_bare(engine):
    async with open_home(Config(engine=engine)) as system:
        await system.admit(load_workflow("../bare.yaml"), repo=None, id=f"bare-{engine}")


def write_deliveries(engine, latch):
    for kind in ("asking", "working", "waiting", "inplace", "settled", "interrupted"):
        id = f"{kind}-{engine}"
        options = ("--input", "task=Serve.", "--agent", "script:../replies.yaml", "--work", "ship")
        if kind == "inplace":
            options += ("--in-place", "--repo", str(make_repo(FOLDER / id, FILES, "--template=")))
        jumar("run", "../old.yaml", "--id", id, "--engine", engine, *options, expect=3)
        if kind != "asking":
            jumar("answer", id, "80")
        if kind == "working":
            with spawned([sys.executable, "-c", f"{DIE_IN_A_TURN}; {COMMAND}", "resume", id]) as process:
                assert process.wait() == -signal.SIGKILL
        elif kind != "asking":
            jumar("resume", id, expect=3)
    jumar("answer", f"settled-{engine}", APPROVAL)
    jumar("resume", f"settled-{engine}")

    jumar("answer", f"interrupted-{engine}", APPROVAL)
    (FOLDER / "hold").touch()
    with spawned([sys.executable, "-c", COMMAND, "resume", f"interrupted-{engine}"]) as process:
        command = latch.wait()
        process.kill()
    os.kill(command, signal.SIGKILL)

    anyio.run(admit_bare, engine)
    jumar("resume", f"bare-{engine}", expect=3)


def write_home():
    latch = Latch(FOLDER / "latch")
    effect = f'echo "$JUMAR_STEP" >> {FOLDER}/effects/$JUMAR_DELIVERY'
    hold = f"if rm {FOLDER}/hold 2>/dev/null; then {latch.hold}; fi"
    for name, text in {"old.yaml": WORKFLOW, "bare.yaml": BARE, "replies.yaml": REPLIES}.items():
        write(FOLDER, {name: text.replace("EFFECT", effect).replace("HOLD", hold)})
    (FOLDER / "effects").mkdir()
    os.chdir(make_repo(FOLDER / "repo", FILES, "--template="))
    jumar("work", "create", "Ship it", "--id", "ship")
    for engine in ENGINES:
        write_deliveries(engine, latch)

    ids = [row["delivery"] for row in jumar("list")["deliveries"]]
    readings = [("list",), ("work", "show", "ship", "--stored")]
    readings += [(verb, id) for id in ids for verb in ("status", "logs", "diff")]
    (FOLDER / "readings.json").write_text(json.dumps([[each, jumar(*each)] for each in readings]))
    for file in (*FOLDER.glob("latch.*"), *FOLDER.glob("*.yaml")):
        file.unlink()


def anonymous(member):
    if member.isfile():
        content = (FOLDER / member.name).read_bytes()
        assert not any(os.fsencode(path) in content for path in (ROOT, sys.prefix, sys.base_prefix)), member.name
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(FOLDER), JUMAR_HOME=str(FOLDER / "home"), GIT_CONFIG_NOSYSTEM="1")
    clock.boot = lambda: BOOT
    with the_folder():
        write_home()
        with tarfile.open(FOLDER / "home.tar.xz", "w:xz") as archive:
            archive.add(FOLDER, ".", filter=anonymous)
        print("Wrote", shutil.copy(FOLDER / "home.tar.xz", HOMES / f"{version('jumar')}.tar.xz"))


if __name__ == "__main__":
    main()
