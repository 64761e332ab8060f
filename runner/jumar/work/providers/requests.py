"""Reading a provider's request, and turning paths into Refs and back."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec

from jumar.work import Ref
from jumar.work.refs import MAX_VALUE, one_line
from jumar_actors.language.spelling import hint
from jumar_schemas.errors import Refused

R = TypeVar("R", bound=msgspec.Struct)

MAX_TITLE = 120


def parse(provider: str, given: Mapping[str, Any], kind: type[R]) -> R:
    for name in given:
        if name not in kind.__struct_fields__:
            raise invalid(provider, f"there is no key {name!r:.80}. {hint(str(name), kind.__struct_fields__)}")
    plain = {name: _plain(value) for name, value in given.items()}
    try:
        return msgspec.convert(plain, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise invalid(provider, f"{error}.") from None


def invalid(provider: str, why: str) -> Refused:
    return Refused("invalid_request", f"This request to {provider} does not fit: {why}")


def real_path(given: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(given)))


def existing_folder(provider: str, given: str) -> Path:
    if "\0" in given or not (folder := real_path(given)).is_dir():
        raise invalid(provider, f"there is no folder {given!r}.")
    return folder


def file_ref(type: str, path: Path) -> Ref:
    return Ref(type, "file", one_line(str(path), MAX_VALUE), path.as_uri())


def path_of(ref: Ref) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(ref.uri or "").path)))


def title(text: str) -> str:
    """For the metadata that `jumar work show` names an Execution by."""
    line = one_line(text, MAX_TITLE)
    # A Ref would take it for a payload.
    return f"'{line}'" if line.startswith(("{", "[")) else line


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(os.fspath(item) if isinstance(item, os.PathLike) else item for item in value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value
