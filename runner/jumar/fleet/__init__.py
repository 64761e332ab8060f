"""Deliveries on many machines. Temporal finds each a worker; that worker's own Runner and home do all the rest.

What would limit 1,000 workers is an estimate, since three is the most that have been run. Assume 4 busy slots each and
Deliveries of 10 minutes, so that about 7 end each second.

- Long polls: each worker holds 8, which makes 4,000 for workflow tasks and up to 4,000 for activities. A frontend
  allows 1,200 of each kind by default (`frontend.namespaceCount`). Raise that, or run four frontends.
- Heartbeats: each running Delivery sends one every 5 seconds, which makes 800 a second and most of the load. By default
  a frontend takes 2,400 requests a second, and a namespace of Temporal Cloud 2,000 requests and 500 actions.
- Histories: each holds its submission twice, so submissions near their limit would write about 20 MiB a second. A wait
  adds a turn, and a history that grows long continues as new.
- The remote: each Delivery costs one `ls-remote`, three trial pushes, one push, and a fetch for a new base. Each worker
  clones each URL in full, since no Delivery prefers a worker that already has its repository.
- One `--publish` branch: one Delivery wins and the rest conflict, so publish to `jumar/ID`.
- `list`: it calls each worker that holds a listed Delivery, so `--limit 0` or `--status` makes 1,000 calls.
- Agents: 4,000 at once must fit the vendor's quota.
"""

from importlib.util import find_spec

from jumar_actors.system.extras import install_command
from jumar_schemas.errors import Refused

if find_spec("temporalio") is None:
    raise Refused(
        "extra_missing", f"A fleet needs Temporal's client. Get it with: {install_command('temporalio>=1.38')}"
    )
