"""A fork's commits from before its first step. They are frozen with its Manifest, and never enter its own log."""

import msgspec

from jumar_schemas.activation import Manifest
from jumar_schemas.facts import Commit, Inheritance
from jumar_schemas.ports import Resolver


def read(resolver: Resolver, manifest: Manifest) -> Inheritance:
    if manifest.fork is None:
        return Inheritance(())
    return msgspec.json.decode(resolver.resource(manifest.fork.inheritance), type=Inheritance)


def commits(resolver: Resolver, delivery: str) -> tuple[Commit, ...]:
    return read(resolver, resolver.activation(delivery).manifest).commits
