"""Reads `env` and `services`."""

import re

from jumar.package.read.texts import Texts
from jumar.package.yaml.nodes import Node, entries_of
from jumar_schemas.base import Pairs
from jumar_schemas.snapshot import Command, Service


def read_env(node: Node | None, texts: Texts, services: tuple[Service, ...] = ()) -> Pairs:
    ports = {service.port_variable: service.name for service in services}
    for name, entry in (entries := entries_of(node)).items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            entry.complain_of_key(f"{name!r} is not a valid variable name. Use letters, digits and _")
        elif name in ports:
            entry.complain_of_key(f"{name} is the free port that the service {ports[name]!r} is given. Remove it here")
    return tuple((name, texts.template(entry)) for name, entry in entries.items())


def read_service(name: str, node: Node, texts: Texts) -> Service:
    fields = node.fields(("run", "ready"), ("run",))
    run, ready = (texts.command(fields[key]) if key in fields else None for key in ("run", "ready"))
    return Service(name, run or Command(), ready)
