"""A Delivery's graph, with the path that it has taken."""

from jumar.drawing import Drawing, draw
from jumar_schemas.activation import Activation
from jumar_schemas.channels.operator import HostRecords, ReadCommits
from jumar_schemas.reports import Status


async def drawn(history: HostRecords, activation: Activation, status: Status) -> Drawing:
    fork = activation.manifest.fork
    commits = await history.call(ReadCommits(activation.delivery))
    return draw(activation.definition, commits, status, fork.step if fork else None)
