"""The Jinja environment: it reads JSON values, changes nothing, and meters its work.

Every loop turn, call and new value counts against the limits of one rendering, so a runaway template fails quickly.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from types import GeneratorType
from typing import Any

from jinja2 import ChainableUndefined, Undefined, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

MAX_TURNS = 200_000
MAX_TEXT = 32 * 1024 * 1024
MAX_PRODUCED = 8 * MAX_TEXT
"""For all values that one rendering makes, kept or not."""
MAX_BITS = 4096
_ITEM_SIZE = 32
"""An item of a list or map counts as this many characters."""
_TOO_MUCH_TEXT = f"it makes more text than the limit of {MAX_TEXT >> 20} MiB"
_SURROGATE = re.compile("[\ud800-\udfff]")
_WIDTH_TAKERS = {"batch", "center", "expandtabs", "indent", "ljust", "rjust", "round", "slice", "tojson", "zfill"}
_TEXT_FILTERS = {
    *("capitalize", "center", "e", "escape", "forceescape", "format", "indent", "lower", "replace", "safe"),
    *("striptags", "title", "trim", "truncate", "upper", "wordcount", "wordwrap"),
}
"""These get any value but a text as JSON. Given a list, Jinja's `indent` would append to it."""


class Meter:
    """Counts the work of one rendering."""

    def __init__(self, mark: Callable[[str], str] | None) -> None:
        self.mark = mark
        self._turns = self.produced = 0

    def spend(self, size: int, turns: int = 0, read: int = 0) -> None:
        """`size` is how much is made, and `read` how much a filter or method goes through."""
        self._turns += turns
        self.produced += size
        if self._turns > MAX_TURNS:
            raise SecurityError(f"it takes more than the limit of {MAX_TURNS:,} loop turns and calls")
        if size > MAX_TEXT or self.produced > MAX_PRODUCED:
            raise SecurityError(_TOO_MUCH_TEXT)
        use_loop_allowance(size + 8 * (read + _ITEM_SIZE))


meter: ContextVar[Meter] = ContextVar("meter")
loop_allowance: ContextVar[float] = ContextVar("loop allowance", default=math.inf)
"""How much more work may be done on the event loop, in characters."""


class TooLongForLoop(BaseException):
    """Not an `Exception`, so that nothing takes it for an error in the template."""


def use_loop_allowance(cost: int) -> None:
    if (left := loop_allowance.get() - cost) < 0:
        raise TooLongForLoop
    loop_allowance.set(left)


class Empty(ChainableUndefined):
    """A step that has not run, or a missing field. It prints as nothing, and is neither more nor less than anything."""

    __slots__ = ()

    def _never(self, other: object) -> bool:
        return False

    __lt__ = __le__ = __gt__ = __ge__ = _never  # type: ignore[assignment]


def storable(text: str) -> str:
    """An escape such as \\ud800 makes a text that cannot be encoded, and so cannot be stored."""
    if not text.isascii() and (half := _SURROGATE.search(text)):
        raise SecurityError(f"{half[0]!a} is half of a surrogate pair, and no character. Write the character itself")
    return text


def plain(value: Any) -> Any:
    """A template's value as a JSON value."""
    meter.get().spend(len(value) if isinstance(value, str) else _ITEM_SIZE * 8)
    if isinstance(value, Undefined):
        return None
    if isinstance(value, str):
        return storable(str(value))
    if isinstance(value, Mapping):
        return {storable(str(key)): plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    raise SecurityError(f"a {type(value).__name__} is not a value")


def as_text(value: Any) -> str:
    if isinstance(value, Undefined):
        return ""
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: Any, indent: Any = None) -> str:
    value, encoder = plain(value), json.JSONEncoder(ensure_ascii=False, indent=indent)
    # `encode` is faster, but is one call into C, during which no other thread runs.
    return "".join(encoder.iterencode(value)) if meter.get().produced > MAX_TEXT // 8 else encoder.encode(value)


@pass_context
def _print(_: Context, value: Any) -> str:
    text, current = as_text(value), meter.get()
    current.spend(len(text))
    return current.mark(text) if current.mark else text


def _size(value: Any) -> int:
    return len(value) * (1 if isinstance(value, str) else _ITEM_SIZE) if isinstance(value, Sized) else 0


def _counted(value: Any) -> Any:
    meter.get().spend(_size(value))
    return value


def _turns(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        meter.get().spend(0, turns=1)
        yield item


def _count_call(name: str, subject: Any = None, *arguments: Any) -> None:
    """Counts in advance what a call could build in one go, so that a huge value is never built."""
    size = 0
    if name in _WIDTH_TAKERS:
        lines = subject.count("\n") + subject.count("\t") + 1 if isinstance(subject, str) else 1
        widths = (abs(width) if isinstance(width, int) else _size(width) for width in arguments)
        size = max(widths, default=0) * lines * (1024 if name == "round" else _ITEM_SIZE)
    elif name == "replace" and len(arguments) > 1 and isinstance(arguments[0], str):
        size = as_text(subject).count(arguments[0]) * _size(arguments[1])
    elif name == "format" and isinstance(subject, str) and re.search(r"%[^a-z%]*(\*|[0-9]{5})", subject):
        raise SecurityError("a format asks for too wide a field")
    meter.get().spend(size, turns=1, read=_size(subject))


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    passed = 1 if hasattr(function, "jinja_pass_arg") else 0

    def call(*arguments: Any, **named: Any) -> Any:
        if name in _TEXT_FILTERS:
            arguments = (*arguments[:passed], as_text(arguments[passed]), *arguments[passed + 1 :])
        _count_call(name, *arguments[passed:], *named.values())
        value = function(*arguments, **named)
        # A generator would print as its address.
        return _counted(list(value) if isinstance(value, GeneratorType) else value)

    call.__dict__.update(function.__dict__ if passed else {})
    return call


def _join(items: Iterable[Any], separator: Any = "", attribute: str | None = None) -> str:
    texts = [as_text(environment.getitem(item, attribute) if attribute else item) for item in items]
    glue = as_text(separator)
    meter.get().spend(sum(map(len, texts)) + len(glue) * len(texts))
    return glue.join(texts)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%", "+"))

    @staticmethod
    def concat(parts: Iterable[str]) -> str:
        """Jinja joins all output with this: a whole template's, a macro's and a block's."""
        kept, size = [], 0
        for part in parts:
            if (size := size + len(part)) > MAX_TEXT:
                raise SecurityError(_TOO_MUCH_TEXT)
            kept.append(part)
        return "".join(kept)

    def getattr(self, obj: Any, attribute: str) -> Any:
        obj = {} if isinstance(obj, Undefined) else obj
        # Keys win over methods, even absent ones: `steps.plan.items` is a field until it is called.
        if isinstance(obj, Mapping):
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Mapping) and isinstance(argument, str):
            return self.getattr(obj, argument)
        return super().getitem(obj, argument)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        unmetered = isinstance(obj, int | float) or (isinstance(obj, str) and attr in ("encode", "translate"))
        return not unmetered and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if super().wrap_str_format(value):
            raise SecurityError("a text's own format method is not available. Use the format filter")
        return None

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(__obj, Undefined) and __obj._undefined_name in ("items", "keys", "values", "get"):
            owner = __obj._undefined_obj
            __obj = getattr(owner if isinstance(owner, Mapping) else {}, __obj._undefined_name)
        name, owner = str(getattr(__obj, "__name__", "")), getattr(__obj, "__self__", None)
        _count_call(name, owner, *args, *kwargs.values())
        if name == "join" and isinstance(owner, str) and len(args) == 1:
            return _join(args[0], owner)
        return _counted(super().call(__context, __obj, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            _count_call("format", left)
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > MAX_BITS:
                raise SecurityError("a number is too large")
        elif operator == "*" and (isinstance(left, int) or isinstance(right, int)):
            items, times = (right, left) if isinstance(left, int) else (left, right)
            meter.get().spend(len(as_text(items)) * max(times, 0))
        return _counted(super().call_binop(context, operator, left, right))


class MeterInserter(NodeTransformer):
    """Rewrites a parsed template so that the meter counts its loops and its `~` operators."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _filtered(node.iter, "_turns")
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(nodes.List(node.nodes, lineno=node.lineno), "join")


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


environment = _Sandbox(undefined=Empty, finalize=_print, keep_trailing_newline=True, optimized=False)
# Left out: what is random, is only for HTML, or could build a huge text that the meter does not see.
del environment.globals["lipsum"]
for _name in ("random", "pprint", "urlize", "xmlattr"):
    del environment.filters[_name]
environment.filters.update(
    join=_join,
    reverse=lambda value: value[::-1] if isinstance(value, str) else list(value)[::-1],
    string=as_text,
    tojson=_as_json,
)
environment.filters.update({name: _metered(name, function) for name, function in environment.filters.items()})
environment.filters["_turns"] = _turns
