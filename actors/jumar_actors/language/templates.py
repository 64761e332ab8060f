"""Texts and expressions. A value is printed once, and never read again as a template."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import jinja2
from jinja2 import meta, nodes

from jumar_actors.language.sandbox import Meter, Metering, environment, meter, plain

Context: TypeAlias = Mapping[str, Any]


class TemplateError(Exception):
    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class Reference(NamedTuple):
    """A name and the constant keys that follow it: `steps.test.output` is ("steps", "test", "output")."""

    path: tuple[str, ...]
    line: int


def render(source: str, context: Context, mark: Callable[[str], str] | None = None) -> str:
    """`mark` is given each printed value, and says what stands in its place."""
    if "{" not in source:
        return source
    template = _template(source)
    with _metering(mark) as allowance:
        parts, size = [], 0
        for part in template.generate(context):
            parts.append(part)
            size += len(part)
            allowance.limit(size)
        return "".join(parts)


def evaluate(source: str, context: Context) -> Any:
    """As `render`, but a lone `{{ x }}` keeps its type. What is empty comes out as None."""
    if "{" not in source or (template := _lone(source)) is None:
        return render(source, context)
    with _metering(None):
        return plain(vars(template.make_module(dict(context)))["value"])


def as_template(expression: str) -> str:
    return "{{ " + expression + " }}"


def is_lone(source: str) -> bool:
    return _lone_expression(_parse(source)) is not None


def lone_reference(source: str) -> tuple[str, ...] | None:
    """The path, if the text is one reference and nothing else."""
    expression = _lone_expression(_parse(source))
    return _path(expression) if expression else None


@functools.lru_cache(maxsize=4096)
def references(source: str) -> tuple[Reference, ...]:
    """Every use of a name from outside the text. Raises `TemplateError` if the text is no valid template."""
    if "{" not in source:
        return ()
    _template(source)
    tree = _parse(source)
    with _explaining():
        free = meta.find_undeclared_variables(tree)
    return tuple(reference for reference in _references(tree) if reference.path[0] in free)


def _references(node: nodes.Node) -> Iterator[Reference]:
    if path := _path(node):
        yield Reference(path, node.lineno)
        return
    for child in node.iter_child_nodes():
        is_method = isinstance(node, nodes.Call) and child is node.node
        yield from _references(child.node if is_method and isinstance(child, nodes.Getattr) else child)


def _path(node: nodes.Node) -> tuple[str, ...] | None:
    match node:
        case nodes.Name(ctx="load"):
            return (node.name,)
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))):
            start = _path(node.node)
            return (*start, key) if start else None
    return None


def _parse(source: str) -> nodes.Template:
    with _explaining():
        tree = environment.parse(source)
        for node in tree.find_all((nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)):
            raise TemplateError("a text cannot include another. Use {file: PATH} for the whole text", node.lineno)
    return tree


def _lone_expression(tree: nodes.Template) -> nodes.Node | None:
    match tree.body:
        case [nodes.Output(nodes=parts)]:
            parts = [part for part in parts if not (isinstance(part, nodes.TemplateData) and part.data.isspace())]
            if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData):
                return parts[0]
    return None


@functools.lru_cache(maxsize=4096)
def _template(source: str) -> jinja2.Template:
    return _compile(_parse(source))


@functools.lru_cache(maxsize=4096)
def _lone(source: str) -> jinja2.Template | None:
    if (expression := _lone_expression(_parse(source))) is None:
        return None
    return _compile(nodes.Template([nodes.Assign(nodes.Name("value", "store"), expression, lineno=1)], lineno=1))


def _compile(tree: nodes.Template) -> jinja2.Template:
    with _explaining():
        for node in tree.find_all((nodes.Filter, nodes.Test)):
            # Jinja checks those inside a condition only when they run.
            kind, known = (
                ("filter", environment.filters) if isinstance(node, nodes.Filter) else ("test", environment.tests)
            )
            if node.name not in known:
                raise TemplateError(f"there is no {kind} named {node.name!r}", node.lineno)
        Metering().visit(tree)
        tree.set_environment(environment)
        return environment.from_string(tree)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except TemplateError:
        raise
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(error.message or "bad syntax", error.lineno) from None
    except (RecursionError, SyntaxError, MemoryError):
        raise TemplateError("it is nested too deeply") from None
    except Exception as error:  # noqa: BLE001 - a template can raise whatever Python's operators do
        raise TemplateError(str(error) or type(error).__name__) from None


@contextmanager
def _metering(mark: Callable[[str], str] | None) -> Iterator[Meter]:
    token = meter.set(allowance := Meter(mark))
    try:
        with _explaining():
            yield allowance
    finally:
        meter.reset(token)
