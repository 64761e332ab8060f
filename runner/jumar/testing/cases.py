"""Runs a package's cases: each is a real Delivery in a scratch repository and home, on virtual time."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from jumar.config.location import home_path
from jumar.config.settings import FILE, read_settings
from jumar.package.cases import Case
from jumar.package.given import Given
from jumar.package.read.resources import SHIPPED_PREFIX
from jumar.system.home import Home
from jumar.testing.crashing import run_until_crash
from jumar.testing.director import Director, Response
from jumar.testing.driver import DELIVERY, Driver
from jumar_actors.kernel import signing
from jumar_actors.kernel.clock import VirtualTime
from jumar_actors.language import types
from jumar_actors.language.spelling import hint
from jumar_actors.system.environment import Environment
from jumar_schemas.calls import Call
from jumar_schemas.errors import Refused, io_refusal
from jumar_schemas.facts import Commit
from jumar_schemas.reports import Report, RequestKind
from jumar_schemas.snapshot import CallStep, Choice, Definition, Snapshot, Step, Workflow, WorkflowStep
from jumar_schemas.workspace import ARTIFACT_FOLDER

_DISRUPTED = "agent, command, call, wait or sleep step"
_INPUT_REFUSALS = ("handoff_refused", "invalid_input", "input_missing")
"""What `status: refused` stands for. Any other refusal is a mistake in the case or a fault of the machine."""


class Transition(msgspec.Struct, frozen=True):
    workflow: str
    step: str
    event: str | None
    target: str


class Verdict(NamedTuple):
    name: str
    problems: list[str]
    taken: frozenset[Transition] = frozenset()


def run_case(workflow: Snapshot, case: Case, functions: Mapping[str, Callable[..., object]] = {}) -> Verdict:
    if mistakes := list(_unknown_names(workflow, case)):
        return Verdict(case.name, mistakes)
    with tempfile.TemporaryDirectory(prefix="jumar-case-") as scratch:
        try:
            _make_repository(Path(scratch, "repo"), case.files)
            return _run(workflow, case, functions, Path(scratch))
        except Refused as refusal:
            if case.status == "refused" and refusal.code in _INPUT_REFUSALS and (case.reason or "") in refusal.message:
                return Verdict(case.name, [])
            return Verdict(case.name, refusal.message.splitlines())
        except OSError as error:
            return Verdict(case.name, [io_refusal(error).message])


def untaken(workflow: Snapshot, verdicts: list[Verdict]) -> list[Transition]:
    taken = frozenset[Transition]().union(*(verdict.taken for verdict in verdicts))
    declared = (
        Transition(each.name, step.id, event, target)
        for each in _own_workflows(workflow.definition)
        for step in each.steps
        for event, target in _declared(step)
    )
    return [transition for transition in dict.fromkeys(declared) if transition not in taken]


def _own_workflows(definition: Definition) -> list[Workflow]:
    """Without the shipped ones that it names, which have cases of their own."""
    paths = {resource.path for resource in definition.resources}
    found = [0]
    for position in found:
        inner = {step.workflow for step in definition.workflows[position].steps if isinstance(step, WorkflowStep)}
        found += [
            each
            for each in inner.difference(found)
            if f"{SHIPPED_PREFIX}{definition.workflows[each].name}/workflow.yaml" not in paths
        ]
    return [definition.workflows[position] for position in sorted(found)]


def _unknown_names(workflow: Snapshot, case: Case) -> Iterator[str]:
    """A misspelt stand-in would run the real command, and a misspelt answer would let its wait expire."""
    outermost = workflow.definition.workflows[0].steps
    every = [step for each in workflow.definition.workflows for step in each.steps]
    disrupted = [step for step in every if step.kind.is_action or step.kind.name in ("wait", "sleep")]
    fitting: dict[str, tuple[str, Sequence[Step]]] = {
        "replies": ("agent, command or call step", [step for step in every if step.kind.is_action]),
        "answers": ("step that waits or asks", [step for step in every if step.kind.asks_person or step.ask]),
        "edits": ("wait of the outermost workflow", [step for step in outermost if step.kind.asks_person]),
        "recover": ("agent, command or call step", [step for step in every if step.kind.is_action]),
        "crash": (_DISRUPTED, disrupted),
        "cancel": (_DISRUPTED, disrupted),
        "results": ("step of the outermost workflow", outermost),
        "path": ("step of the outermost workflow that is no branch", [step for step in outermost if step.next]),
    }
    for key, name, line in case.mentions:
        what, steps = fitting[key]
        if name not in (known := [step.id for step in steps]):
            yield f"{case.file}:{line}: {key} names {name!r}, which is no {what}. {hint(name, known)}"
    known = [each.name for each in workflow.definition.workflows[0].artifacts if each.path is None]
    for name in (name for each in case.edits.values() for texts in each for name in texts if name not in known):
        yield f"{case.file}: edits names {name!r}, which is no Artifact without a path. {hint(name, known)}"


def _declared(step: Step) -> Iterator[tuple[str | None, str]]:
    """`next`, and the events that the author has planned for."""
    if step.next is None:
        return
    yield from (
        ((None, target) for _, target in step.next.targets) if isinstance(step.next, Choice) else [(None, step.next)]
    )
    if step.on.failure != "failure":
        yield "failure", step.on.failure
    if step.max_visits or step.on.exhausted != "incomplete":
        yield "exhausted", step.on.exhausted
    if (step.kind.asks_person and step.timeout) or (step.ask and step.ask.timeout):
        yield "expired", step.on.expired
    if step.on.cancelled != "cancelled":
        yield "cancelled", step.on.cancelled


def _run(workflow: Snapshot, case: Case, functions: Mapping[str, Callable[..., object]], scratch: Path) -> Verdict:
    async def missing(call: Call) -> None:
        director.unscripted[call.step] = None
        raise LookupError("The case has no reply for this step.")

    async def reach(step: str) -> str | None:
        return director.reach(step)

    async def respond(kind: RequestKind, step: str | None, can_expire: bool) -> Response:
        return director.respond(kind, step, can_expire)

    async def admit(home: Home) -> None:
        await home.admit_scripted(DELIVERY, workflow, _inputs(workflow, case), scratch / "repo", case.replies)
        if workspace := home.history.activation(DELIVERY).manifest.workspace:
            director.artifact_folder = Path(workspace.worktree, ARTIFACT_FOLDER, "artifacts")

    async def prepare() -> None:
        async with Driver(reach, respond).opened(scratch / "home", director.functions) as home:
            await admit(home)

    async def finish(can_go_on: bool) -> tuple[Report, Sequence[Commit]]:
        async with (driver := Driver(reach, respond)).opened(scratch / "home", director.functions) as home:
            if not case.crash:
                await admit(home)
            report = await (driver.drive(home) if can_go_on else home.inspect(DELIVERY))
            return report, await home.history.commits(DELIVERY)

    # Only a step that the case reaches needs a reply or a function.
    steps = (step for each in workflow.definition.workflows for step in each.steps)
    called = {step.function: missing for step in steps if isinstance(step, CallStep)}
    director, can_go_on = Director(case, {**called, **functions}), True
    _copy_sandbox_settings(scratch / "home")
    if case.crash:
        VirtualTime().run(prepare)
    time = VirtualTime()
    while director.crashes and can_go_on:
        can_go_on = run_until_crash(director, scratch / "home", time)
    report, commits = time.run(lambda: finish(can_go_on))
    problems = [*_compare(case, report), *_compare_files(case, report, scratch / "repo"), *director.unused()]
    return _verdict(workflow, case, report, commits, problems)


def _verdict(workflow: Snapshot, case: Case, report: Report, commits: Sequence[Commit], problems: list[str]) -> Verdict:
    workflows = workflow.definition.workflows
    taken = frozenset(Transition(workflows[each.workflow].name, each.step, each.event, each.target) for each in commits)
    failed = {(each.workflow, each.step) for each in commits if each.error and each.error.code == "agent_failed"}
    problems += (
        f"replies.{step.id}: the step ran, and has no reply"
        for index, each in enumerate(workflows)
        for step in each.steps
        if (index, step.id) in failed and step.kind.uses_model and step.id not in case.replies
    )
    if problems and report.pending and not report.error:
        problems += (f"{each.step} has no answer to its {each.kind}: {each.prompt[:200]}" for each in report.pending)
    if problems and (why := report.error.message if report.error else report.reason):
        problems.append(f"the Delivery says: {why}")
    return Verdict(case.name, problems, taken)


def _inputs(workflow: Snapshot, case: Case) -> dict[str, Any]:
    """A case has no earlier Delivery, so it gives an Artifact as its text, or as its fields."""
    kinds = types.from_text(workflow.definition.workflows[0].inputs).get("properties", {})
    inputs = dict(case.inputs)
    for name, value in case.inputs.items():
        if kinds.get(name) == types.ARTIFACT and isinstance(value, str | dict):
            fields = {"text": value} if isinstance(value, str) else value
            digest = signing.digest(str(fields.get("text")).encode())
            inputs[name] = Given({"digest": digest, "version": 1, "state": "working", "stale": False} | fields)
    return inputs


def _compare(case: Case, report: Report) -> Iterator[str]:
    if case.status is not None and report.status != case.status:
        yield f"status: expected {case.status}, got {report.status}"
    elif report.status == "interrupted" and case.status is None:
        yield "the Delivery was interrupted"
    if case.path is not None and report.path != list(case.path):
        yield f"path: expected [{', '.join(case.path)}], got [{', '.join(report.path)}]"
    if case.reason is not None and case.reason not in (report.reason or ""):
        yield f"reason: expected it to hold {case.reason!r}"
    yield from _compare_values("results", case.results or {}, report.results)
    yield from _compare_values("outputs", case.outputs or {}, report.outputs or {})


def _compare_files(case: Case, report: Report, repository: Path) -> Iterator[str]:
    commit = (report.publication and report.publication.commit) or "HEAD"
    for path, wanted in case.final_files.items():
        shown = _git(repository, "cat-file", "blob", f"{commit}:{PurePosixPath(path)}")
        if (found := None if shown.returncode else shown.stdout.decode(errors="replace")) != wanted:
            wanted, found = ("no such file" if each is None else types.to_text(each)[:500] for each in (wanted, found))
            yield f"files.{path}: expected {wanted}, got {found}"


def _compare_values(key: str, wanted: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
    for name, expected in wanted.items():
        found = values.get(name)
        # Only the fields that the case names, so that it need not spell out a command's whole output.
        if isinstance(expected, dict) and isinstance(found, dict) and expected:
            found = {field: found[field] for field in expected} if expected.keys() <= found.keys() else found
        if not types.same(expected, found):
            yield f"{key}.{name}: expected {types.to_text(expected)}, got {types.to_text(found)[:500]}"


def _copy_sandbox_settings(home: Path) -> None:
    """So that a command with `sandbox: true` runs as it would in earnest."""
    table = read_settings(home_path(None)).sandbox
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
    home.mkdir()
    (home / FILE).write_text("[sandbox]\n" + "".join(lines), encoding="utf-8")


def _make_repository(folder: Path, files: dict[str, str]) -> None:
    folder.mkdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    identity = ("-c", "user.name=Jumar", "-c", "user.email=jumar@localhost")
    for command in (
        ("init", "-b", "main", "--template="),
        ("add", "-A"),
        (*identity, "commit", "--allow-empty", "-m", "Start"),
    ):
        if (done := _git(folder, *command)).returncode:
            why = done.stderr.decode(errors="replace").strip()
            raise Refused("git_failed", f"The case's repository could not be made: {why}")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    env = Environment(()).for_child() | {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        return subprocess.run(("git", *arguments), cwd=folder, env=env, check=False, capture_output=True)
    except FileNotFoundError:
        raise Refused("git_missing", "git is not installed. Install it, then try again.") from None
