"""Expected failures. Anything else that is raised is a bug."""

from jumar_schemas.base import Frozen


class Problem(Frozen, frozen=True):
    """One thing that is wrong in a file."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class Refused(Exception):
    """Jumar did not do what was asked. `code` is stable; `message` says what is wrong, where, and what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Uncertain(Refused):
    """An effect may or may not have happened. It becomes an Intervention, never a failure; trying again is safe."""


class Unready(Refused):
    """Something that the Delivery needs is missing here. Nothing ran."""


def closed_refusal() -> Refused:
    return Refused("runner_closed", "The Runner is closed. Open another to go on.")


def io_refusal(error: OSError) -> Refused:
    where = f" ({error.filename})" if error.filename else ""
    return Refused("storage_error", f"{error.strerror or error}{where}. Fix the problem, then try again.")
