"""A package's own tests: the files `tests/*.yaml`."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from jumar.package.declarations import file_path_problem
from jumar.package.document import read_document
from jumar.package.locate import locate
from jumar.package.nodes import Node, entries_of
from jumar.package.problems import gathering
from jumar.package.script import read_script
from jumar_schemas.script import Script
from jumar_schemas.snapshot import TERMINALS

_STATUSES = (*TERMINALS, "waiting", "intervention")


@dataclass(frozen=True)
class Case:
    """`status`, `path` and `results` are what it expects; None where it expects nothing."""

    name: str
    file: Path
    inputs: dict[str, Any]
    files: dict[str, str]
    replies: Script
    answers: dict[str, list[Any]]
    status: str | None
    path: list[str] | None
    results: dict[str, Any] | None


def load_cases(package: str | os.PathLike[str]) -> list[Case]:
    """In the order of their names. Raises `Refused`, which lists every problem of every case."""
    folder = locate(package).parent / "tests"
    files = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in (".yaml", ".yml"))
    with gathering("invalid_case") as problems:
        return [_case(file, node) for file in files if (node := read_document(file, problems))]


def _case(file: Path, node: Node) -> Case:
    fields = node.fields(("inputs", "files", "replies", "answers", "expect"), ("expect",))
    expect = fields["expect"].fields(("status", "path", "results")) if "expect" in fields else {}
    results = _values(expect.get("results")) or None
    if "expect" in fields and not results and fields["expect"].entries().keys() <= {"results"}:
        fields["expect"].complain("this case expects nothing, so it cannot fail. Give it a status, path or results")
    answers = entries_of(fields.get("answers"))
    return Case(
        name=file.stem,
        file=file,
        inputs=_values(fields.get("inputs")),
        files=_files(entries_of(fields.get("files"))),
        replies=read_script(fields.get("replies")),
        answers={step: [item.value() for item in entry.items()] for step, entry in answers.items()},
        status=expect["status"].choice(_STATUSES, "status") if "status" in expect else None,
        path=[item.text() or "" for item in expect["path"].items()] if "path" in expect else None,
        results=results,
    )


def _values(node: Node | None) -> dict[str, Any]:
    return {name: entry.value() for name, entry in entries_of(node).items()}


def _files(entries: dict[str, Node]) -> dict[str, str]:
    paths = set(map(PurePosixPath, entries))
    for path, entry in entries.items():
        if why := file_path_problem(path):
            entry.complain_of_key(why)
        elif clash := paths.intersection(PurePosixPath(path).parents):
            entry.complain_of_key(f"{path!r} lies in {str(min(clash))!r}, which is a file of this case too")
    return {path: entry.text() or "" for path, entry in entries.items()}
