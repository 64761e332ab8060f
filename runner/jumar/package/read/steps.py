"""Builds each kind of step, with every default written out."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from jumar.package import keys, shapes
from jumar.package.read.declarations import read_env, read_secrets
from jumar.package.read.merges import read_merge
from jumar.package.read.outline import Outline
from jumar.package.read.successors import Edges, routes_on_exit
from jumar.package.read.texts import TextOwner, TextReader
from jumar.package.shapes import Schema, Shape
from jumar.package.yaml.nodes import Node, entries_of
from jumar_actors.language import globs, spelling, templates, types
from jumar_actors.system import host_code
from jumar_schemas.base import Pairs
from jumar_schemas.snapshot import (
    AgentStep,
    Artifact,
    Asking,
    CallStep,
    Choice,
    CommandStep,
    EndStep,
    Join,
    ParallelStep,
    Recovery,
    Role,
    SleepStep,
    Step,
    Visits,
    WaitStep,
    WorkflowStep,
)

DEFAULT_QUESTIONS = 10

_SESSIONS: tuple[Literal["fresh", "keep"], ...] = ("fresh", "keep")
_NOT_FOR_BRANCHES = {
    "next": "a branch has no 'next'; its parallel step has",
    "on": "a branch has no 'on'. Put it on the parallel step, or write required: false",
}
_ISOLATE = "To let it write, put isolate: true on {!r}"


@dataclass(frozen=True)
class StepReader:
    outlines: dict[str, Outline]
    roles: dict[str, Role]
    state: dict[str, Schema]
    artifacts: dict[str, Artifact]
    edges: Edges
    texts: TextReader

    def read(self, step: Outline) -> Step:
        texts = self.texts.owned_by(TextOwner("step", step.id))
        fields = step.fields
        common = self._common(step, texts)
        match step.kind:
            case "role":
                return self._agent(step, texts, common)
            case "run":
                return self._command(step, texts, common)
            case "call":
                return _call(step, texts, common)
            case "merge":
                return read_merge(step, self.outlines, texts, common)
            case "wait":
                return WaitStep(**common, prompt=texts.prompt(fields["wait"]), result=types.to_text(step.result))
            case "sleep":
                common["why"] = texts.template(fields["reason"]) if "reason" in fields else None
                if isinstance(text := fields["sleep"].content, str) and not templates.is_constant(text):
                    return SleepStep(**common, seconds=0, text=texts.template(fields["sleep"]))
                return SleepStep(**common, seconds=fields["sleep"].duration())
            case "parallel":
                return ParallelStep(
                    **common,
                    branches=step.branches,
                    join=_join(step, self.outlines),
                    select=_selection(fields["select"], texts) if "select" in fields else None,
                    max_concurrency=fields["max_concurrency"].count() if "max_concurrency" in fields else None,
                    isolate=step.isolate,
                )
            case "workflow":
                return self._workflow(step, texts, common)
        assert step.kind == "end", f"keys.STEP_KINDS has {step.kind!r}, but no case here reads it"
        return EndStep(**common, reason=texts.template(fields["reason"]) if "reason" in fields else None)

    def _common(self, step: Outline, texts: TextReader) -> dict[str, Any]:
        fields = step.fields
        deciding = texts.at("deciding").plus(result=step.result)
        successor: str | Choice | None = None
        if step.parent:
            _remove_forbidden_keys(step)
        elif step.kind == "end":
            successor = self.edges.read_end(step)
        else:
            successor = self.edges.read_next(step, deciding.at("leaving"))
        if "required" in fields and not step.parent and "each" not in fields:
            fields["required"].complain("'required' is only for a branch or a step with 'each'. Use on: {failure: ...}")
        states = {name: shapes.enum(list(artifact.states)) for name, artifact in self.artifacts.items()}
        return {
            "id": step.id,
            "next": successor,
            "on": self.edges.read_on(step),
            "required": "required" not in fields or fields["required"].flag(),
            "max_visits": self._visits(step, fields["max_visits"]) if "max_visits" in fields else None,
            "timeout": fields["timeout"].duration() if "timeout" in fields else None,
            "gates": texts.at("deciding").commands(fields.get("gates")),
            "set": _assignments(fields.get("set"), self.state, deciding, "state"),
            "produces": _assignments(fields.get("produces"), states, deciding, "Artifact"),
        }

    def _visits(self, step: Outline, node: Node) -> Visits:
        if not isinstance(node.content, dict):
            return Visits(node.count())
        fields = node.fields(*keys.VISITS)
        per = fields["per"].choice(self.outlines, "step") if "per" in fields else None
        if per == step.id:
            fields["per"].complain("'per' must name another step: this one would reset its own count at each visit")
            per = None
        return Visits(fields["limit"].count() if "limit" in fields else 1, per)

    def _agent(self, step: Outline, texts: TextReader, common: dict[str, Any]) -> AgentStep:
        fields = step.fields
        role = self.roles.get(fields["role"].choice(self.roles, "Role") or "")
        routes = tuple(route.name for route in role.routes) if role else ()
        if role and "routes" in fields:
            routes = fields["routes"].choices(routes, "route")
            if not fields["routes"].items():
                fields["routes"].complain("'routes' needs at least one route")
        write = texts.scope(fields["write"], narrows=True) if "write" in fields else None
        if role and write:
            _check_narrows(fields["write"], write, role)
        return AgentStep(
            **common,
            **_action(step, texts, attempts=3, recovery="continue"),
            write=() if step.is_read_only_branch else write,
            role=role.name if role else "",
            prompt=texts.prompt(fields.get("prompt")),
            result=types.to_text(step.result),
            session=("session" in fields and fields["session"].choice(_SESSIONS, "session")) or "fresh",
            routes=routes,
            route=_route(fields["route"], texts, routes) if "route" in fields else None,
            ask=_asking(fields["ask"]) if "ask" in fields else None,
        )

    def _command(self, step: Outline, texts: TextReader, common: dict[str, Any]) -> CommandStep:
        fields = step.fields
        may_fail = step.parent is not None or routes_on_exit(step.id, common["next"])
        meant_to_fail = "meant_to_fail" in fields and fields["meant_to_fail"].flag()
        if meant_to_fail and not may_fail:
            fields["meant_to_fail"].complain("A step that is meant to fail needs a `next` that uses `passed`.")
        return CommandStep(
            **common,
            **_action(step, texts, attempts=1, recovery="intervene"),
            write=texts.scope(fields["write"]) if "write" in fields else None,
            command=texts.command(fields["run"]),
            may_fail=may_fail,
            meant_to_fail=meant_to_fail,
            result=None if step.declared is None else types.to_text(step.declared),
            env=read_env(fields.get("env"), texts),
            stdin=texts.template(fields["stdin"]) if "stdin" in fields else None,
            secrets=read_secrets(fields.get("secrets")),
            sandbox="sandbox" in fields and fields["sandbox"].flag(),
        )

    def _workflow(self, step: Outline, texts: TextReader, common: dict[str, Any]) -> WorkflowStep:
        fields, included = step.fields, step.included
        each = None
        if "each" in fields:
            each, item = _each(fields["each"], texts)
            texts = texts.plus(item=item.schema)
        concurrency = fields["max_concurrency"].count() if "max_concurrency" in fields else 1
        if "max_concurrency" in fields and each is None:
            fields["max_concurrency"].complain("'max_concurrency' overlaps the runs of 'each', which this step lacks")
        if step.isolate and each is None:
            fields["isolate"].complain("'isolate' gives each item of 'each' a workspace, but this step has no 'each'")
        given = entries_of(fields.get("inputs"))
        wanted = included.inputs["properties"] if included else {name: {} for name in given}
        if included:
            meant = {spelling.nearest(name, wanted) for name in given if name not in wanted}
            if missing := [name for name in included.inputs["required"] if name not in given and name not in meant]:
                fields.get("inputs", step.node).complain(f"the sub-workflow needs the inputs: {', '.join(missing)}")
            if included.writer and not step.isolate and (step.is_read_only_branch or (each and concurrency > 1)):
                why = "a branch is read-only" if step.is_read_only_branch else "runs that overlap must be read-only"
                advice = _ISOLATE.format(step.parent if step.is_read_only_branch else step.id)
                fields["workflow"].complain(f"{why}, but the step {included.writer} can write. {advice}")
        return WorkflowStep(
            **common,
            workflow=included.position if included else 0,
            inputs=_assignments(fields.get("inputs"), wanted, texts, "input"),
            max_concurrency=concurrency,
            each=each,
            isolate=step.isolate,
        )


def _call(step: Outline, texts: TextReader, common: dict[str, Any]) -> CallStep:
    fields = step.fields
    if (name := fields["call"].text()) is not None and not host_code.NAME.fullmatch(name):
        fields["call"].complain("'call' is a function's name, such as record, with no version and no template")
    given: dict[str, Schema] = {each: {} for each in entries_of(fields.get("inputs"))}
    return CallStep(
        **common,
        **_action(step, texts, attempts=1, recovery="intervene"),
        write=texts.scope(fields["write"]) if "write" in fields else None,
        function=name or "",
        inputs=_assignments(fields.get("inputs"), given, texts, "input"),
        result=types.to_text(step.result),
    )


def _action(step: Outline, texts: TextReader, attempts: int, recovery: Recovery) -> dict[str, Any]:
    fields = step.fields
    commit: str | None = ""
    if node := fields.get("commit"):
        if isinstance(node.scalar, bool):
            commit = "" if node.scalar else None
        elif node.content in ("no", "off") and node.style == "plain":
            node.complain(f"{node.content!r} would be the commit's message. Write false, or put it in quotes")
        else:
            commit = texts.at("deciding").plus(result=step.result).template(node)
    return {
        "attempts": fields["attempts"].count() if "attempts" in fields else attempts,
        "recovery": ("recovery" in fields and fields["recovery"].choice(get_args(Recovery), "recovery")) or recovery,
        "commit": commit,
    }


def _assignments(node: Node | None, declared: dict[str, Schema], texts: TextReader, what: str) -> Pairs:
    pairs = []
    for name, entry in entries_of(node).items():
        if name not in declared:
            entry.complain_about_key(f"unknown {what} {name!r}. {spelling.hint(name, declared)}")
        subject = f"the state of {name!r}" if what == "Artifact" else f"the {what} {name!r}"
        pairs.append((name, texts.value(entry, declared.get(name, {}), subject)[0]))
    return tuple(pairs)


def _each(node: Node, texts: TextReader) -> tuple[str, Shape]:
    """The expression, and the shape of its items."""
    expression, shape = texts.expression(node)
    if shape and not shape.may_be("array"):
        node.complain(f"'each' needs an array, but {expression} is {shape}")
    return expression, shape.element if shape else Shape()


def _selection(node: Node, texts: TextReader) -> str:
    expression, shape = texts.expression(node)
    if shape and not (shape.element if shape.may_be("array") else shape).may_be("string"):
        node.complain(f"'select' needs the ids of branches, but {expression} is {shape}")
    return expression


def _route(node: Node, texts: TextReader, routes: tuple[str, ...]) -> str:
    if node.content == "escalate":
        return "escalate"
    if isinstance(node.content, str) and node.content.isidentifier() and node.content != "item":
        hint = f"For one fixed route, write routes: [{node.content}]" if node.content in routes else ""
        node.complain(f"'route' is escalate, or a reference such as steps.ID.FIELD. {hint}".strip())
        return ""
    expression, shape = texts.expression(node)
    if shape and not shape.may_be("string"):
        node.complain(f"'route' needs the name of a route, but {expression} is {shape}")
    elif shape and routes and (extra := [choice for choice in shape.choices or () if choice not in routes]):
        node.complain(f"{expression} can be {extra[0]!r}, which is not among this step's routes: {', '.join(routes)}")
    return expression


def _asking(node: Node) -> Asking | None:
    if not isinstance(node.content, dict):
        return Asking(DEFAULT_QUESTIONS) if node.flag() else None
    fields = node.fields(*keys.ASK)
    return Asking(
        fields["max"].count() if "max" in fields else DEFAULT_QUESTIONS,
        fields["timeout"].duration() if "timeout" in fields else None,
        "evidence" in fields and fields["evidence"].flag(),
    )


def _remove_forbidden_keys(branch: Outline) -> None:
    fields = branch.fields
    for key, why in _NOT_FOR_BRANCHES.items():
        if key in fields:
            fields.pop(key).complain_about_key(why)
    advice = _ISOLATE.format(branch.parent)
    if "commit" in fields and not branch.is_isolated:
        fields.pop("commit").complain_about_key(f"a branch is read-only, so it has no 'commit'. {advice}")
    if "write" in fields and not branch.is_isolated and fields["write"].items():
        fields.pop("write").complain(f"{branch.id!r} is a branch, and a branch is read-only. Remove 'write'. {advice}")
    if "session" in fields and fields["session"].content == "keep":
        fields.pop("session").complain("a branch always has a fresh session, so it cannot have session: keep")


def _join(parallel: Outline, outlines: dict[str, Outline]) -> Join:
    node = parallel.fields.get("join")
    if node is None or node.content == "collect":
        return Join("collect", "{}")
    fields = node.fields(*keys.JOIN) if isinstance(node.content, dict) else {}
    rule = next(iter(fields.values())) if len(fields) == 1 else None
    if rule is None or not isinstance(rule.content, dict) or not rule.content:
        node.complain("'join' must be collect, {all: {FIELD: VALUE}} or {any: {FIELD: VALUE}}")
        return Join("collect", "{}")
    wanted = rule.value()
    for name, entry in rule.content.items():
        for branch in parallel.branches:
            result = Shape.of(outlines[branch].result)
            if (shape := result.get(name)) is None:
                hint = spelling.hint(name, result.fields)
                entry.complain_about_key(f"the result of the branch {branch!r} has no field {name!r}. {hint}")
            elif not shape.admits(wanted[name]):
                entry.complain(f"steps.{branch}.{name} is {shape}, so it is never {types.to_text(wanted[name])}")
    return Join("all" if "all" in fields else "any", types.to_text(wanted))


def _check_narrows(node: Node, write: tuple[str, ...], role: Role) -> None:
    if not role.write:
        node.complain(f"the Role {role.name!r} is read-only, and a step can only narrow that. Give the Role 'write'")
    elif all(glob and templates.is_constant(glob) for glob in role.write):
        for item in node.items():
            glob = item.content if isinstance(item.content, str) else ""
            is_plain = glob in write and templates.is_constant(glob) and not globs.problem(glob)
            if is_plain and globs.widens(glob, role.write):
                item.complain(
                    f"{glob!r} goes beyond the Role {role.name!r}, which may write {', '.join(role.write)}. "
                    "A step can only narrow that"
                )
