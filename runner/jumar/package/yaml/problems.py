"""Collects the problems of a file, so that one refusal can list them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

from jumar_schemas.errors import Problem, Refused

MAX_PROBLEMS = 100
MAX_MESSAGE = 1000


class Problems:
    def __init__(self, code: str) -> None:
        self._code = code
        self._found: dict[Problem, None] = {}

    @property
    def any(self) -> bool:
        return bool(self._found)

    def has(self, file: str, line: int) -> bool:
        return any((problem.file, problem.line) == (file, line) for problem in self._found)

    def add(self, file: str, line: int | None, message: str) -> None:
        if len(message) > MAX_MESSAGE:
            message = f"{message[: MAX_MESSAGE // 2]} ... {message[-MAX_MESSAGE // 2 :]}"
        self._found[Problem(file, line, " ".join(message.splitlines()))] = None
        if len(self._found) >= MAX_PROBLEMS:
            self.refuse(f"{file}: there may be more; these are the first {MAX_PROBLEMS} problems")

    def refuse(self, *notes: str) -> NoReturn:
        ordered = sorted(self._found, key=lambda problem: (problem.file, problem.line or 0))
        raise Refused(self._code, "\n".join([*map(str, ordered), *notes]))


@contextmanager
def gathering(code: str) -> Iterator[Problems]:
    """Raises `Refused` at the end if there were problems, so that the stand-in values of readers are never used."""
    problems = Problems(code)
    yield problems
    if problems.any:
        problems.refuse()


@dataclass(frozen=True)
class Place:
    problems: Problems
    file: str
    line: int | None = None

    def complain(self, message: str) -> None:
        self.problems.add(self.file, self.line, message)

    def refuse(self, message: str) -> NoReturn:
        """For a limit that was passed: nothing more is read."""
        self.complain(message)
        self.problems.refuse()
