"""Takes one measurement in a process of its own: `python -m bench.probe MODULE.FUNCTION JSON_ARGUMENTS`."""

import asyncio
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def take(function, *arguments):
    command = [sys.executable, "-m", "bench.probe", function, json.dumps(arguments)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]).splitlines()[-1])


if __name__ == "__main__":
    module, _, name = sys.argv[1].partition(".")
    function = getattr(importlib.import_module(f"bench.{module}"), name)
    with tempfile.TemporaryDirectory(prefix="jumar-bench-") as scratch:
        print(json.dumps(asyncio.run(function(Path(scratch), *json.loads(sys.argv[2])))))
