"""Texts and expressions. A value is printed once, and never read again as a template."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

import jinja2
from jinja2 import meta, nodes

from jumar_actors.kernel.threads import Threads
from jumar_actors.language import sandbox, spelling
from jumar_actors.language.sandbox import MeterInserter, environment, plain, storable
from jumar_schemas.snapshot import AgentStep, Role

P = ParamSpec("P")
T = TypeVar("T")
Context: TypeAlias = Mapping[str, Any]

MAX_TAGS = 5_000
MAX_TOKENS = 30_000
LOOP_ALLOWANCE = 512 * 1024
"""In characters, as the meter counts cost: about 2,000 loop turns, or a few milliseconds."""

ELEMENT = "[]"
"""In a reference's path, any item of an array: `tasks[0]`, or the variable of a loop over `tasks`."""

_in_template_thread = Threads(2)
"""Few, because each competes with the event loop for the interpreter's lock."""


class TemplateError(Exception):
    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class Reference(NamedTuple):
    """A name and the constant keys that follow it: `steps.test.output` is ("steps", "test", "output")."""

    path: tuple[str, ...]
    line: int


def render(source: str, context: Context, mark: Callable[[str], str] | None = None) -> str:
    """`mark` gets each printed value, and returns the text to print instead."""
    if "{" not in source:
        return source
    with _guarded(mark):
        return storable(_template(source).render(context))


def render_each(pairs: Iterable[tuple[str, str]], context: Context) -> dict[str, str]:
    return {name: render(source, context) for name, source in pairs}


def evaluate(source: str, context: Context) -> Any:
    """As `render`, but a lone `{{ x }}` keeps its type. An undefined value comes out as None."""
    if "{" not in source or (template := _lone(source)) is None:
        return render(source, context)
    with _guarded():
        return plain(vars(template.make_module(dict(context)))["value"])


async def without_blocking(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls a pure function that renders templates, without holding the event loop for long.

    A thread costs more than an ordinary template does, so the function is tried on the loop first. If its templates
    pass a small allowance, it is stopped and called again on a thread.
    """
    token = sandbox.loop_allowance.set(LOOP_ALLOWANCE)
    try:
        return work(*args, **kwargs)
    except sandbox.TooLongForLoop:
        pass
    finally:
        sandbox.loop_allowance.reset(token)
    return await _in_template_thread(functools.partial(work, *args, **kwargs))


def as_template(expression: str) -> str:
    return "{{ " + expression + " }}"


def of_agent_step(step: AgentStep, role: Role) -> Iterator[str]:
    """Those that are rendered before its agent starts."""
    yield from (step.prompt, role.prompt, *(route.prompt for route in role.routes))
    if step.route:
        yield as_template(step.route)


def literal(value: Any) -> str:
    """The text that `evaluate` turns into this JSON value."""
    # Jinja reads JSON, except that it spells null as none.
    tokens = re.split(r'("(?:[^"\\]|\\.)*")', json.dumps(value, ensure_ascii=False))
    return as_template("".join(part if part.startswith('"') else part.replace("null", "none") for part in tokens))


def is_constant(source: str) -> bool:
    return not re.search(r"\{[{%#]", source)


def is_condition(source: str) -> bool:
    """Whether the text is a lone expression that always gives a boolean."""
    return _is_boolean(_lone_expression(_parse(source)))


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
    with _guarded():
        free = meta.find_undeclared_variables(tree)
    # Jinja counts a name as free if only some paths assign it.
    for condition in tree.find_all(nodes.If):
        for assignment in condition.find_all((nodes.Assign, nodes.AssignBlock)):
            free -= _assigned(assignment)
    return tuple(_references(tree, {name: (name,) for name in free}))


def _references(node: nodes.Node, known: dict[str, tuple[str, ...]]) -> Iterator[Reference]:
    """`known` has the path that each name stands for."""
    if path := _path(node, indexed=True):
        if path[0] in known:
            yield Reference((*known[path[0]], *path[1:]), node.lineno)
    elif isinstance(node, nodes.For):
        inner = _in_loop(node, known)
        for child in (node.iter, *node.else_):
            yield from _references(child, known)
        for child in (*node.body, *([node.test] if node.test else [])):
            yield from _references(child, inner)
    else:
        for child in node.iter_child_nodes():
            is_method = isinstance(node, nodes.Call) and child is node.node
            yield from _references(child.node if is_method and isinstance(child, nodes.Getattr) else child, known)


def _in_loop(loop: nodes.For, known: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    inner = {name: path for name, path in known.items() if name not in _assigned(loop.target)}
    over = _path(loop.iter, indexed=True)
    reassigned = {name for child in loop.body for name in _assigned(child)}
    if isinstance(loop.target, nodes.Name) and loop.target.name not in reassigned and over and over[0] in known:
        inner[loop.target.name] = (*known[over[0]], *over[1:], ELEMENT)
    return inner


def _assigned(node: nodes.Node) -> set[str]:
    names = (node, *node.find_all(nodes.Name))
    return {name.name for name in names if isinstance(name, nodes.Name) and name.ctx != "load"}


def _path(node: nodes.Node, indexed: bool = False) -> tuple[str, ...] | None:
    match node:
        case nodes.Name(ctx="load"):
            return (node.name,)
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))):
            start = _path(node.node, indexed)
            return (*start, key) if start else None
        case nodes.Getitem(arg=nodes.Const(value=int()) | nodes.Neg(node=nodes.Const())) if indexed:
            start = _path(node.node, indexed)
            return (*start, ELEMENT) if start else None
    return None


def _is_boolean(node: nodes.Node | None) -> bool:
    if isinstance(node, nodes.And | nodes.Or):
        return _is_boolean(node.left) and _is_boolean(node.right)
    return isinstance(node, nodes.Compare | nodes.Not | nodes.Test)


def _parse(source: str) -> nodes.Template:
    # Parsing and compiling cost far more for each character than rendering does.
    sandbox.use_loop_allowance(256 * len(source))
    if source.count("{{") + source.count("{%") > MAX_TAGS:
        raise TemplateError(f"it has more than the limit of {MAX_TAGS:,} tags")
    with _guarded():
        tokens = (line for line, kind, _ in environment.lex(source) if kind != "whitespace")
        if len(source) > MAX_TOKENS and (line := next(itertools.islice(tokens, MAX_TOKENS, None), None)):
            raise TemplateError(f"its tags hold more than the limit of {MAX_TOKENS:,} names, values and signs", line)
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
    with _guarded():
        # Jinja checks the filters and tests inside a condition only when they run.
        for node in tree.find_all((nodes.Filter, nodes.Test)):
            known = environment.filters if isinstance(node, nodes.Filter) else environment.tests
            if node.name not in known:
                hint = spelling.hint(node.name, (name for name in known if name[0].isalpha()))
                kind = type(node).__name__.lower()
                raise TemplateError(f"there is no {kind} named {node.name!r}. {hint}", node.lineno)
        MeterInserter().visit(tree)
        tree.set_environment(environment)
        template = environment.from_string(tree)
    template.globals = environment.globals  # Jinja's own is a ChainMap, which is slow to copy at each rendering.
    return template


@contextmanager
def _guarded(mark: Callable[[str], str] | None = None) -> Iterator[None]:
    """Starts a new meter, and turns every failure into a `TemplateError`."""
    token = sandbox.meter.set(sandbox.Meter(mark))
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
    finally:
        sandbox.meter.reset(token)
