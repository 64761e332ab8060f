import subprocess
import sys

import pytest

from tests.support.docs import blocks


@pytest.mark.slow
def test_the_tenants_example_holds(tmp_path):
    [program] = blocks("docs/secrets.md", "python")
    assert "assert " in program
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
