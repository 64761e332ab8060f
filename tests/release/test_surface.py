import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import ROOT

PINNED = Path(__file__).with_name("surface.txt")


@pytest.mark.slow
def test_the_public_surface_is_the_one_that_was_promised(tmp_path):
    command = [sys.executable, "-m", "tests.release.surface", tmp_path / "surface.txt"]
    done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    promised, found = (set(file.read_text().splitlines()) for file in (PINNED, tmp_path / "surface.txt"))
    if found != promised:
        lines = [
            *(f"- {line}" for line in sorted(promised - found)),
            *(f"+ {line}" for line in sorted(found - promised)),
            "Removing or changing a line (-) breaks a promise to users: put it back.",
            "A new line (+) is promised for good. If you mean it, run: python -m tests.release.surface",
        ]
        pytest.fail("\n".join(["The public surface differs from tests/release/surface.txt:", *lines]), pytrace=False)
