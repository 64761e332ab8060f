from __future__ import annotations

import base64
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import with_home
from jumar.cli.text.output import inert, note, paint, print_json, show, spelled_out

if TYPE_CHECKING:
    from jumar.system.home import Home
    from jumar_schemas.history import Diff, FileChange, IsolatedWork

EXAMPLES = ("ID", "ID --step implement")
MAX_HINTS = 5
_COLOURS = {"+": "green", "-": "red", "@": "dim"}
ARGUMENTS = (
    options.ID,
    options.STEP,
    Argument("--attempt", type=int, metavar="N", help=f"{options.ATTEMPT_HELP}, even one that was rolled back"),
    options.flag("--stat", help="only the files, with their counts of lines"),
)


def main(arguments: Namespace) -> int:
    delivery, diff = with_home(_read, arguments)
    files, patch = diff.files, diff.patch
    notes = [diff.note] if diff.note else [*([] if files else ["No file changed."]), *_hints(delivery, diff, arguments)]
    if arguments.json:
        listed = [
            {name: getattr(file, name) for name in ("path", "old_path", "status", "added", "removed")} for file in files
        ]
        print_json({"delivery": delivery, "files": listed, **_as_json(patch), "notes": notes})
        return 0
    if files and arguments.stat:
        show("\n".join(_stat(files)))
    elif files and sys.stdout.isatty():
        show("\n".join(line for file in files for line in _readable(file)))
    elif files:
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()
    for text in notes:
        note(paint(inert(text), "dim", sys.stderr))
    return 0


async def _read(home: Home, arguments: Namespace) -> tuple[str, Diff]:
    from jumar.cli.choosing import check_attempt

    check_attempt(arguments, delivery := home.history.resolve(arguments.id))
    limit = 0 if arguments.stat else None
    return delivery, await home.diff(delivery, step=arguments.step, attempt=arguments.attempt, limit=limit)


def _hints(delivery: str, diff: Diff, arguments: Namespace) -> list[str]:
    """About the changes that are not committed."""
    if arguments.step and not diff.has_run:
        return [f"{arguments.step} has not run."]
    hints = []
    for each in diff.uncommitted:
        command = f"jumar diff {delivery} --step {each.step} --attempt {each.attempt}"
        if arguments.attempt:
            hints += [f"This was rolled back, and is kept at {each.kept}"] if each.kept else []
            hints += ["This is what its worktree holds now; none of it is committed."] if each.is_open else []
        elif each.is_open:
            hints.append(f"Not yet committed: {command}")
        elif arguments.step or not diff.files:
            hints.append(f"Rolled back: {command}")
    apart = [_isolated(delivery, each, arguments.step) for each in diff.isolated if each.changed and not each.merged]
    more = [f"and {len(apart) - MAX_HINTS} more"] if len(apart) > MAX_HINTS else []
    return [*hints[-MAX_HINTS:], *apart[:MAX_HINTS], *more]


def _isolated(delivery: str, work: IsolatedWork, step: str | None) -> str:
    if not work.is_named(step):
        state = "Not merged" if work.outcome == "finished" else "Under way" if work.worktree else work.outcome.title()
        return f"{state}: jumar diff {delivery} --step {shlex.quote(work.name)}"
    if work.worktree:
        return f"This is what {work.worktree} holds now."
    if work.outcome == "finished":
        return f"This is not merged. Its commit is {work.commit}"
    return f"This was not accepted: {work.error.message.splitlines()[0] if work.error else work.outcome}"


def _as_json(patch: bytes) -> dict[str, Any]:
    try:
        return {"patch": patch.decode()}
    except UnicodeDecodeError:
        return {"patch": patch.decode(errors="replace"), "patch_base64": base64.b64encode(patch).decode()}


def _readable(file: FileChange) -> Iterator[str]:
    in_hunk = False
    for line in file.patch.removesuffix("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff --git"))
        colour = _COLOURS.get(line[:1]) if in_hunk else "bold"
        yield paint(spelled_out(line), colour, sys.stdout) if colour else spelled_out(line)
    if file.note:
        yield paint(file.note, "yellow", sys.stdout)


def _stat(files: Sequence[FileChange]) -> Iterator[str]:
    names = [spelled_out(f"{file.old_path} -> {file.path}" if file.old_path else file.path) for file in files]
    width = min(72, max(map(len, names)))
    for file, name in zip(files, names, strict=True):
        counts = "binary" if file.added is None else _counts(file.added, file.removed or 0)
        yield f"{file.status:8}  {name:{width}}  {counts}"
    total = _counts(sum(file.added or 0 for file in files), sum(file.removed or 0 for file in files))
    count = len({file.path for file in files})
    yield f"{count} file{'s' if count > 1 else ''}, {total}"


def _counts(added: int, removed: int) -> str:
    return f"{paint(f'+{added}', 'green', sys.stdout)} {paint(f'-{removed}', 'red', sys.stdout)}"
