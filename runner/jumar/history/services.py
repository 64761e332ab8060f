"""The services of a Delivery, with what they have printed."""

from jumar.history.owners import Owners
from jumar_schemas import address
from jumar_schemas.activation import Activation
from jumar_schemas.channels.records import ReadFacts, ReadOutput
from jumar_schemas.facts import Variables, cut_mark
from jumar_schemas.history import IsolatedWork, ServiceLog

TAIL = 48_000
"""Bytes."""


async def read(owners: Owners, activation: Activation, isolated: tuple[IsolatedWork, ...]) -> list[ServiceLog]:
    """Those that have been started, in the Delivery's own workspace and then in each isolated one."""
    delivery, workflows = activation.delivery, activation.definition.workflows
    if not (declared := [(index, service) for index, each in enumerate(workflows) for service in each.services]):
        return []
    facts = (each.fact for each in await owners.host.call(ReadFacts(delivery)))
    ended = {each.key for each in isolated if each.worktree is None}
    ports = {
        each.key: each.ports for each in facts if isinstance(each, Variables) and address.parent(each.key) not in ended
    }
    found = []
    for place, workspace in (("", None), *((each.key, each.name) for each in isolated)):
        for index, service in declared:
            key = address.of_workflow(place, index, f"service.{service.name}")
            if (chunk := await owners.host.call(ReadOutput(delivery, key, -TAIL))).data:
                cut = cut_mark(f"the first {chunk.start:,} bytes are not shown here") if chunk.start else ""
                port = ports.get(address.of_workflow(place, index, "ports"), {}).get(service.port_variable)
                command = service.run.shell or " ".join(service.run.argv)
                found.append(
                    ServiceLog(service.name, workspace, command, port, cut + chunk.data.decode(errors="ignore"))
                )
    return found
