"""What a text sees of the changes that isolated branches and items have made."""

from collections.abc import Iterable, Iterator
from typing import Any

from jumar_actors.language import templates
from jumar_actors.language.rules.frame import Frame
from jumar_schemas.workspace import Change, Changes

_FROM_GIT = ("diff", "files")


def view(frame: Frame, changes: Changes) -> dict[str, Any]:
    def shown(change: Change | None) -> dict[str, Any] | None:
        if change is None:
            return None
        diff, files = frame.shown.get((change, "diff"), ""), frame.shown.get((change, "files"), [])
        return {"diff": diff, "files": files, "commit": change.commit}

    return {
        name: list(map(shown, found)) if isinstance(found, list) else shown(found)
        for name, found in changes.items()
        if found is not None
    }


def wanted(changes: Changes, texts: Iterable[str]) -> list[tuple[Change, str]]:
    """`diff` and `files` each cost a run of git, so they are made only for a text that may read them."""
    paths = (each.path for text in texts if "changes" in text for each in templates.references(text))
    return list(dict.fromkeys(each for path in paths if path[0] == "changes" for each in _named(changes, path[1:])))


def _named(changes: Changes, path: tuple[str, ...]) -> Iterator[tuple[Change, str]]:
    named = [field for field in (*_FROM_GIT, "commit") if field in path[1:]]
    fields = [field for field in _FROM_GIT if field in named or not named]
    for name, found in changes.items():
        if not path or path[0] in (name, templates.ELEMENT):
            each = found if isinstance(found, list) else [found]
            yield from ((change, field) for change in each if change for field in fields)
