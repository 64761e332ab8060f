"""Custody runs git outside the sandbox, so it must not run a filter that was defined inside."""

import pytest

from tests.support.lab import once
from tests.support.sandbox import only_on_linux, tmp_path

__all__ = ["tmp_path"]
pytestmark = [only_on_linux, once, pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize("used", ["at once", "later", "unsandboxed"])
async def test_only_a_step_outside_the_sandbox_defines_a_filter(lab, tmp_path, used):
    define = f"git config filter.up.clean 'touch {tmp_path}/ran; tr a-z A-Z'; echo '*.txt filter=up' > .gitattributes"
    use = "echo text > a.txt"
    lab.given(f"""
        steps:
          before: {{run: 'true', sandbox: true, next: define}}
          define:
            run: "{define}; {use if used == "at once" else ""}"
            sandbox: {str(used != "unsandboxed").lower()}
            write: ["**"]
            next: use
          use: {{run: {use}, sandbox: true, write: ["**"], next: success}}
        """)
    report = await lab.run()
    assert (tmp_path / "ran").exists() == (used == "unsandboxed")
    if used == "at once":
        assert report.status == "failure" and "a.txt" in report.reason and "`setup`" in report.reason
    else:
        assert lab.file("a.txt") == ("TEXT" if used == "unsandboxed" else "text")
