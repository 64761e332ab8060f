"""A package's own tests: the files `tests/*.yaml`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from jumar.package.locate import locate
from jumar.package.read.declarations import file_path_problem
from jumar.package.script import read_script
from jumar.package.yaml.document import read_document
from jumar.package.yaml.nodes import Node, entries_of, items_of
from jumar.package.yaml.problems import gathering
from jumar_schemas.errors import Refused
from jumar_schemas.script import Script
from jumar_schemas.snapshot import TERMINALS

_STATUSES = (*TERMINALS, "waiting", "intervention", "interrupted", "refused")
_EXPECTED = ("status", "path", "results", "outputs", "reason", "files")
_RULINGS = ("continue", "restart", "done")


class Mention(NamedTuple):
    """A step's id, and the key of the case under which it stands."""

    key: str
    step: str
    line: int | None


@dataclass(frozen=True)
class Case:
    """The fields from `status` to `final_files` are what it expects. One that is None is not checked."""

    name: str
    file: Path
    inputs: dict[str, Any]
    files: dict[str, str]
    replies: Script
    answers: dict[str, list[Any]]
    edits: dict[str, list[dict[str, str]]]
    """The texts that the person gives to Artifacts, before each answer to a wait."""
    crash: tuple[tuple[str, int], ...]
    """Each step, with the number of the time that it runs."""
    cancel: tuple[tuple[str, int], ...]
    recover: dict[str, list[dict[str, Any]]]
    status: str | None
    path: list[str] | None
    results: dict[str, Any] | None
    outputs: dict[str, Any] | None
    reason: str | None
    final_files: dict[str, str | None]
    """None for one that must not be there."""
    mentions: tuple[Mention, ...]


def case_files(folder: Path) -> list[Path]:
    return sorted(file for file in (folder / "tests").glob("[!.]*") if file.suffix.lower() in (".yaml", ".yml"))


def load_cases(package: str | os.PathLike[str]) -> list[Case]:
    """In the order of their names. Raises `Refused`, which lists every problem of every case."""
    files = case_files(locate(package).parent)
    with gathering("invalid_case") as problems:
        return [_case(file, node) for file in files if (node := read_document(file, problems))]


def load_some_cases(package: str | os.PathLike[str]) -> list[Case]:
    """Refuses a package that has none, whose tests could never fail."""
    if not (cases := load_cases(package)):
        raise Refused("no_cases", f"{package} has no cases. Put them in tests/*.yaml beside its workflow file.")
    return cases


def _case(file: Path, node: Node) -> Case:
    fields = node.fields(
        ("inputs", "files", "replies", "answers", "edits", "crash", "cancel", "recover", "expect"), ("expect",)
    )
    expect = fields["expect"].fields(_EXPECTED) if "expect" in fields else {}
    results, outputs = _values(expect.get("results")) or None, _values(expect.get("outputs")) or None
    final_files = _final_files(entries_of(expect.get("files")))
    is_empty = not (results or outputs or final_files)
    if "expect" in fields and is_empty and fields["expect"].entries().keys() <= {"results", "outputs", "files"}:
        fields["expect"].complain("this case expects nothing, so it cannot fail. Give it a status, path or results")
    answers = entries_of(fields.get("answers"))
    crash, cancel = _moments(fields.get("crash")), _moments(fields.get("cancel"))
    if len(cancel) > 1:
        fields["cancel"].complain("a Delivery is cancelled only once. Name one step")
    elif set(crash) & set(cancel):
        fields["cancel"].complain(
            f"it already crashes there. To cancel the try after that: {{{cancel[0][0]}: {cancel[0][1] + 1}}}"
        )
    return Case(
        name=file.stem,
        file=file,
        inputs=_values(fields.get("inputs")),
        files=_files(entries_of(fields.get("files"))),
        replies=read_script(fields.get("replies")),
        answers={step: [item.value() for item in entry.items()] for step, entry in answers.items()},
        edits={step: list(map(_texts, each.items())) for step, each in entries_of(fields.get("edits")).items()},
        crash=crash,
        cancel=cancel,
        recover={step: list(map(_ruling, each.items())) for step, each in entries_of(fields.get("recover")).items()},
        final_files=final_files,
        status=expect["status"].choice(_STATUSES, "status") if "status" in expect else None,
        path=[item.text() or "" for item in expect["path"].items()] if "path" in expect else None,
        results=results,
        outputs=outputs,
        reason=expect["reason"].text() if "reason" in expect else None,
        mentions=tuple(_mentions(fields | expect)),
    )


def _mentions(fields: dict[str, Node]) -> Iterator[Mention]:
    for key in ("replies", "answers", "edits", "recover", "results"):
        for step, entry in entries_of(fields.get(key)).items():
            yield Mention(key, step, (entry.key or entry).place.line)
    for key in ("crash", "cancel"):
        for step, entry in _steps(fields.get(key)):
            yield Mention(key, step, entry.place.line)
    for item in items_of(fields.get("path")):
        yield Mention("path", item.text() or "", item.place.line)


def _steps(node: Node | None) -> list[tuple[str, Node]]:
    if node and isinstance(node.content, dict):
        return list(node.content.items())
    return [(item.text() or "", item) for item in items_of(node)]


def _moments(node: Node | None) -> tuple[tuple[str, int], ...]:
    """`STEP` is the first time that it runs, `[STEP, STEP]` the first two, and `{STEP: N}` the Nth."""
    steps = _steps(node)
    if node and isinstance(node.content, dict):
        moments = [(step, item.count()) for step, entry in steps for item in entry.items() or [entry]]
    else:
        moments = [(step, 1 + sum(step == other for other, _ in steps[:at])) for at, (step, _) in enumerate(steps)]
    if node and not moments:
        node.expected("a step's id")
    return tuple(dict.fromkeys(moments))


def _texts(node: Node) -> dict[str, str]:
    return {name: entry.text() or "" for name, entry in node.entries().items()}


def _ruling(node: Node) -> dict[str, Any]:
    if not isinstance(node.content, dict):
        return {"recover": node.choice(_RULINGS, "ruling")}
    result = node.fields(("done",), ("done",)).get("done")
    return {"recover": "done", "result": result and result.value()}


def _final_files(entries: dict[str, Node]) -> dict[str, str | None]:
    for path, entry in entries.items():
        if why := file_path_problem(path):
            entry.complain_about_key(why)
    return {path: None if entry.is_null else entry.text() for path, entry in entries.items()}


def _values(node: Node | None) -> dict[str, Any]:
    return {name: entry.value() for name, entry in entries_of(node).items()}


def _files(entries: dict[str, Node]) -> dict[str, str]:
    paths = set(map(PurePosixPath, entries))
    for path, entry in entries.items():
        if why := file_path_problem(path):
            entry.complain_about_key(why)
        elif clash := paths.intersection(PurePosixPath(path).parents):
            entry.complain_about_key(f"{path!r} lies in {str(min(clash))!r}, which is a file of this case too")
    return {path: entry.text() or "" for path, entry in entries.items()}
