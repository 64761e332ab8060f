"""The order of syncs against acknowledgements, as strace sees it in a clean run, git's own calls included.

The victim writes to its log when a commit returns, which is before anyone is told. By then the store's journal must be
synced. And an object or a ref must be synced before it gets its name.
"""

import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.torture import log as logs
from tests.torture.scenarios import scratch
from tests.torture.trial import make_disk

STRACE = shutil.which("strace")
_LIVE = """import os, pathlib, sys
from tests.torture.victim import Life, live
live(Life(pathlib.Path(sys.argv[1]), sys.argv[2], "native", 0, 0, sabotage=sys.argv[3]))
os._exit(0)  # or what coverage saves at exit would count as a point"""
_CALLS = "write,pwrite64,fsync,fdatasync,/^(link|rename)"
_ON_FILE = re.compile(r'\d+ +(write|pwrite64|fsync|fdatasync)\(\d+<([^>]*)>(?:, "(.*?)")?')
_MOVE = re.compile(r'\d+ +(?:link|rename)\w*\([^"]*"([^"]*)"[^"]*"([^"]*)"')
_PRECIOUS = re.compile(r".*/\.?git/(objects/\w\w|refs)/.*")


def check(scenario, sabotage=""):
    """How many of each kind were checked, and the findings."""
    with scratch() as folder:
        make_disk(folder)
        strace = [STRACE, "-fqy", "--seccomp-bpf", "-s64", "-e", f"trace={_CALLS}", "-o", folder / "trace"]
        command = [*strace, sys.executable, "-c", _LIVE, folder, scenario, sabotage]
        subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
        assert logs.read(folder)[-1].kind == "report", logs.read(folder)[-1]
        return _judge((folder / "trace").read_text().splitlines(), folder)


def _judge(calls, folder):
    counts, findings, written, unsynced = Counter(), [], set(), set()
    for call in calls:
        if found := _ON_FILE.match(call):
            name, path, text = found.groups()
            if name.endswith("sync"):
                unsynced.discard(path)
            elif path != f"{folder}/log":
                written.add(path)
                unsynced.add(path)
            elif commit := re.match(r"0 commit (\w+\.db)", text):
                journal = f"{folder}/disk/home/{commit[1]}-wal"
                counts["commits"] += 1
                if journal in unsynced or journal not in written:
                    findings.append(f"a commit to {commit[1]} was acknowledged before it was synced")
        elif moved := _MOVE.match(call):
            is_safe = moved[1] in written and moved[1] not in unsynced
            if is_safe:
                written.add(moved[2])  # an object is made in the home, and linked from there
            if kind := _PRECIOUS.fullmatch(moved[2]):
                counts[kind[1].partition("/")[0]] += 1
                if not is_safe:
                    findings.append(f"{moved[2]} got its name before it was synced")
    return counts, findings
