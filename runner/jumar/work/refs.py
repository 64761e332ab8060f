"""A Ref points at something that another system owns. Its size limits keep the content itself out."""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from jumar_schemas.errors import Refused

TYPES = ("SessionRef", "WorkflowInstanceRef", "RunRef", "WorkspaceRef", "ArtifactRef")
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,63}")
MAX_VALUE = 512
MAX_URI = 2048
MAX_ENTRIES = 16
MAX_METADATA = 2048

_NOT_ON_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_URI = re.compile(r"(?!data:)[a-z][a-z0-9+.-]*:\S+", re.IGNORECASE)
_PASSWORD = re.compile(r"[^:]*://[^/?#]*:[^/?#]*@")
_POINT_AT_IT = "Leave the content with its owner, and point at it."


class Ref(msgspec.Struct, frozen=True):
    """Raises `Refused` (`invalid_ref`) for whatever could carry a payload."""

    type: str
    provider: str
    """Who owns the thing. It need not be a provider of Executions."""
    native_id: str
    uri: str | None = None
    metadata: Mapping[str, str] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_name("type", self.type)
        _check_name("provider", self.provider)
        _check_value("native_id", self.native_id)
        if not self.native_id:
            raise _invalid("native_id is empty. Give the id that its owner knows it by.")
        if self.uri is not None:
            _check_uri(self.uri)
        _check_metadata(self.metadata)
        msgspec.structs.force_setattr(self, "metadata", dict(self.metadata))


def identity(ref: Ref) -> str:
    """Equal for two Refs to one thing. The URI counts, since an id may be unique only in the place that it names."""
    return json.dumps([ref.type, ref.provider, ref.native_id, ref.uri])


def one_line(text: str, limit: int) -> str:
    line = " ".join(_NOT_ON_A_LINE.sub(" ", text[: limit * 8]).split())
    return line if len(line) <= limit else f"{line[: limit - 3]}..."


def _check_name(what: str, name: Any) -> None:
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise _invalid(f"{what} must be a letter, then up to 63 letters, digits, _, . and -, not {name!r:.80}.")


def _check_value(what: str, value: Any, limit: int = MAX_VALUE) -> None:
    if not isinstance(value, str):
        raise _invalid(f"{what} must be a string, not {type(value).__name__}. {_POINT_AT_IT}")
    if len(value) > limit:
        raise _invalid(f"{what} has {len(value)} characters, and may have {limit}. {_POINT_AT_IT}")
    if _NOT_ON_A_LINE.search(value):
        raise _invalid(f"{what} must be one line of plain text. {_POINT_AT_IT}")
    if value.lstrip().startswith(("{", "[")) and _is_json(value):
        raise _invalid(f"{what} holds a nested JSON value. {_POINT_AT_IT}")


def _check_uri(uri: str) -> None:
    _check_value("uri", uri, MAX_URI)
    if not _URI.fullmatch(uri):
        raise _invalid("uri must say where the thing is, as file:///PATH or https://HOST/PATH does, and not hold it.")
    if _PASSWORD.match(uri):
        raise _invalid("uri holds a password. Take it out.")


def _check_metadata(metadata: Any) -> None:
    if not isinstance(metadata, Mapping):
        raise _invalid(f"metadata must map names to strings, and is a {type(metadata).__name__}.")
    for name, value in metadata.items():
        _check_name("metadata name", name)
        _check_value(f"metadata {name!r}", value)
    if len(metadata) > MAX_ENTRIES or sum(len(name) + len(value) for name, value in metadata.items()) > MAX_METADATA:
        raise _invalid(f"metadata may have {MAX_ENTRIES} entries and {MAX_METADATA} characters in all. {_POINT_AT_IT}")


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _invalid(why: str) -> Refused:
    return Refused("invalid_ref", f"A Ref's {why}")
