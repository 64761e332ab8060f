"""Takes a Delivery from its worktree to its retirement, in processes that are each killed at some effect.

Usage: python -m tests.support.custody_crashes HOME MANIFEST SEED LONGEST. Prints the number of kills.
"""

import os
import random
import signal
import subprocess
import sys
import traceback
from pathlib import Path

import anyio
import msgspec

import jumar_actors.custody.delivery_files
import jumar_actors.system.reaper  # noqa: F401 - loaded once here, and not by each child
from jumar.admission.workspace import prepare_workspace
from jumar_actors.git import disk
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.coordinator_custody import InspectCustody
from jumar_schemas.channels.host_custody import FindSave
from tests.support.custody import as_a_step, custody
from tests.support.repos import git, write

fuse = None


def burning(effect):
    def wrapped(*arguments, **options):
        global fuse
        result = effect(*arguments, **options)
        if fuse is not None and (fuse := fuse - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    return wrapped


def act_once(marker, root, files):
    """The agent's part, which is never cut short."""
    global fuse
    if not marker.exists():
        left, fuse = fuse, None
        write(root, files)
        git(root, "add", "src/a.py")
        with as_a_step():
            git(root, "commit", "-qm", marker.name, "src/a.py")
        marker.touch()
        fuse = left


async def live(home, manifest):
    if not (home / "accepted").exists():
        prepare_workspace(home, manifest)
    async with custody(home, manifest, baseline=False) as run:
        if not await run.coordinator.call(InspectCustody("d1")):
            await run.start()
            if saved := await run.call(FindSave, "one"):
                run.savepoint = saved.savepoint
            else:
                await run.grant(attempt="one")
                act_once(home / "accepted", run.root, {"src/a.py": "x = 1\n", "src/new/b.py": "b\n"})
                await run.save()
            await run.grant(attempt="two")
            act_once(home / "rejected", run.root, {"src/a.py": "x = 2\n", ".gitignore": "hidden\n", "hidden": "h\n"})
            (home / "kept ref").write_text((await run.restore("two")).kept)
            await run.publish()
        await run.retire()


def main(home, manifest, seed, longest):
    global fuse
    for name in ("fsync", "rename", "replace", "link", "open"):
        setattr(os, name, burning(getattr(os, name)))
    subprocess.Popen.__init__ = burning(subprocess.Popen.__init__)
    disk.LOCK_PATIENCE = 0
    chance, kills = random.Random(seed), 0
    while True:
        length = chance.randrange(longest + kills)  # it grows, so that the longest call gets through in the end
        if (child := os.fork()) == 0:
            fuse = length
            try:
                anyio.run(live, home, manifest)
            except BaseException:  # noqa: BLE001 - a forked child must not return
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            print(kills)
            sys.exit(status)
        kills += 1


if __name__ == "__main__":
    main(Path(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=Manifest), int(sys.argv[3]), int(sys.argv[4]))
