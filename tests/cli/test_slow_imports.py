import subprocess
import sys

import pytest

PROGRAM = """
import sys
from jumar.cli import slow_imports
for name in (*slow_imports.PACKAGES, "no_such.package"):
    slow_imports.put_off(name)
import jumar_actors.host.engines.langgraph.graph
print("langgraph_sdk.client" in sys.modules)
from langgraph_sdk import get_client
print("langgraph_sdk.client" in sys.modules)
"""


@pytest.mark.slow
def test_a_package_that_was_put_off_is_loaded_only_when_a_name_is_asked_of_it():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split() == ["False", "True"]
