"""The names in `jumar`, `jumar.testing` and `jumar.work`, with their signatures and fields."""

import inspect
import types
import typing

import msgspec

import jumar
import jumar.testing
import jumar.work

HANDLES = {"Activation": ("delivery",), "Snapshot": ("name", "digest")}
"""Callers pass these on, and may read only this of them."""
MADE_BY_CALLERS = ("Call", "Config", "Refused", "Observation", "Projection", "Ref")
"""No other constructor is promised."""
RELEASED_AS_FIELDS = ("Error", "Pause", "Pending", "Publication", "Usage")
"""They had no public name at first, so their fields also stand under each field that holds them."""


def lines():
    for module in (jumar, jumar.testing, jumar.work):
        for name in module.__all__:
            value, whole = getattr(module, name), f"{module.__name__}.{name}"
            if typing.get_origin(value):
                yield f"{whole} = {spelled(value)}"
            else:
                yield from _class(whole, value) if inspect.isclass(value) else _function(whole, value)


def spelled(kind):
    """A type, the same on every version of Python."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return " | ".join(map(repr, parts))
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(spelled, parts))
    if origin:
        return f"{origin.__name__}[{', '.join(map(spelled, parts))}]"
    if isinstance(kind, list):
        return f"[{', '.join(map(spelled, kind))}]"
    if isinstance(kind, str | typing.ForwardRef):
        return getattr(kind, "__forward_arg__", kind)
    return {type(None): "None", None: "None", ...: "..."}.get(kind) or kind.__name__


def _class(whole, kind):
    name = kind.__name__
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)} if _is_struct(kind) else {}
    yield whole + ("(Exception)" if issubclass(kind, Exception) else "")
    if name in MADE_BY_CALLERS:
        yield from _parameters(whole, inspect.signature(kind), typed=not fields)
    if issubclass(kind, Exception):
        yield from (f"{whole}.{attribute}" for attribute in vars(kind("code", "message")))
    own = (each for base in kind.__mro__ if base.__module__.startswith("jumar") for each in vars(base))
    for member in HANDLES.get(name) or dict.fromkeys(each for each in (*fields, *own) if not each.startswith("_")):
        value = inspect.getattr_static(kind, member)
        if member in fields:
            yield from _field(f"{whole}.{member}", fields[member])
        elif inspect.isfunction(value):
            yield from _function(f"{whole}.{member}", value)
        elif getter := getattr(value, "fget", None) or getattr(value, "func", None):
            yield f"{whole}.{member}: {spelled(inspect.signature(getter).return_annotation)}"
        else:
            yield f"{whole}.{member} = {value!r}"


def _field(whole, kind):
    """The fields of a struct that has no public name stand under each field that holds it."""
    if len(choices := typing.get_args(kind)) > 4 and typing.get_origin(kind) is typing.Literal:
        yield from (f"{whole}: may be {choice!r}" for choice in choices)
        return
    yield f"{whole}: {spelled(kind)}"
    for inner in filter(_is_struct, (kind, *choices)):
        if inner.__name__ in RELEASED_AS_FIELDS or inner.__name__ not in (*jumar.__all__, *jumar.work.__all__):
            for field in msgspec.structs.fields(inner):
                yield from _field(f"{whole}.{field.name}", field.type)


def _function(whole, function):
    signature, inner = inspect.signature(function), inspect.unwrap(function)
    how = "async with " if inspect.isasyncgenfunction(inner) else "await " * inspect.iscoroutinefunction(inner)
    yield f"{how}{whole}() -> {spelled(signature.return_annotation)}"
    yield from _parameters(whole, signature)


def _parameters(whole, signature, typed=True):
    """One to a line, so that a new option only adds a line. One that may be given by position has its number."""
    for number, each in enumerate((each for each in signature.parameters.values() if each.name != "self"), 1):
        place = "*" if each.kind is each.KEYWORD_ONLY else number
        kind = f": {spelled(each.annotation)}" if typed else ""
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"{whole}({place} {each.name}{kind}{default})"


def _is_struct(kind):
    return inspect.isclass(kind) and issubclass(kind, msgspec.Struct)
