"""A typed program can name every type that it is given."""

import dataclasses
import inspect
import typing

import msgspec
from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

import jumar
import jumar.testing
import jumar.work

EXPORTED = [getattr(module, name) for module in (jumar, jumar.testing, jumar.work) for name in module.__all__]
OPAQUE = (jumar.Activation, jumar.Snapshot)
"""Their fields are not public."""
IMPORTED_FOR_TYPING = {
    "TracerProvider": TracerProvider,
    "MeterProvider": MeterProvider,
    "WorkCore": jumar.work.WorkCore,
}


def annotated(thing):
    if inspect.isfunction(thing):
        yield inspect.unwrap(thing)
    elif inspect.isclass(thing):
        if (dataclasses.is_dataclass(thing) or issubclass(thing, msgspec.Struct | tuple)) and thing not in OPAQUE:
            yield thing
        for name, member in inspect.getmembers(thing):
            member = getattr(member, "fget", None) or getattr(member, "func", member)
            if not name.startswith("_") and inspect.isfunction(member):
                yield inspect.unwrap(member)


def unnamed(hint):
    if any(hint is each or hint == each for each in EXPORTED):
        return
    if inspect.isclass(hint) and hint.__module__.startswith("jumar"):
        yield hint.__qualname__
    for inner in hint if isinstance(hint, list) else typing.get_args(hint):
        if inner not in typing.get_args(jumar.Model):
            yield from unnamed(inner)


def test_every_type_in_a_public_signature_or_field_is_exported():
    places = [place for thing in EXPORTED for place in annotated(thing)]
    assert {jumar.System.admit, jumar.Report, jumar.work.WorkCore.create} <= set(places)
    missing = {
        f"{name}, in {place.__qualname__}"
        for place in places
        for hint in typing.get_type_hints(place, localns=IMPORTED_FOR_TYPING).values()
        for name in unnamed(hint)
    }
    assert sorted(missing) == []
