"""Reads a user's text file, with one read and one decode."""

import json
from pathlib import Path

from jumar_schemas.errors import Refused

MAX_FILE_BYTES = 16 * 1024 * 1024


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Reads UTF-8, UTF-16 or UTF-32. The text has no BOM, and \\n ends each line. Raises `Refused`."""
    try:
        return decode(read_bytes(path, limit))
    except ValueError as error:
        raise Refused("unreadable_file", f"{path}: {error}") from None


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Raises `ValueError` with the cause."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise ValueError("there is no such file") from None
    except IsADirectoryError:
        raise ValueError("it is a folder, not a file") from None
    except OSError as error:
        raise ValueError(f"it cannot be read ({error.strerror})") from None
    if len(data) > limit:
        raise ValueError(f"it is larger than the limit of {limit >> 20} MiB")
    return data


def decode(data: bytes) -> str:
    """Raises `ValueError` with the cause."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not valid {error.encoding.upper()} text. Save the file as UTF-8") from None
    if "\0" in text:
        raise ValueError("it holds a NUL character, so it is not text. Save the file as UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")
