import re
import subprocess
import sys

import pytest

from tests.support.docs import ROOT

CALLS = """
from jumar_schemas.channels import coordinator_custody, coordinator_invocation, host_custody, host_invocation

async def host(actions: host_invocation.Actions, workspaces: host_custody.Workspaces) -> None:
    await actions.call(host_invocation.AbortActions("d", ""))
    await actions.call(coordinator_invocation.CancelActions("d"))
    await workspaces.call(coordinator_custody.InspectCustody("d"))
"""


@pytest.mark.slow
def test_the_type_checker_refuses_a_message_of_another_channel(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--config-file=", f"--cache-dir={tmp_path}", "-c", CALLS],
        cwd=ROOT / "schemas",
        capture_output=True,
        text=True,
    )
    assert re.findall(r"(\d+): error: .*\[(.+)\]", done.stdout) == [("6", "arg-type"), ("7", "arg-type")], done
