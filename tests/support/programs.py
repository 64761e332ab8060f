import os

import pytest


def require(found, what):
    """Skip for want of a program, except in CI, which must have it."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found
