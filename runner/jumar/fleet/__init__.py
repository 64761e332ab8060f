"""Deliveries on many machines. Temporal finds each a worker; that worker's own Runner and home do all the rest."""

from importlib.util import find_spec

from jumar_actors.system.extras import install_command
from jumar_schemas.errors import Refused

if find_spec("temporalio") is None:
    raise Refused(
        "extra_missing", f"A fleet needs Temporal's client. Get it with: {install_command('temporalio>=1.38')}"
    )
