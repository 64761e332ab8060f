"""Tells an expected failure from a bug, and words both for a caller."""

import logging

from jumar_schemas.errors import Refused, io_refusal

log = logging.getLogger("jumar.kernel")


def first_error(error: BaseException) -> BaseException:
    """The first exception in a group. Task groups wrap even a lone one, and users never see Jumar's groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def is_bug(raised: Exception) -> bool:
    return not isinstance(first_error(raised), Refused | OSError)


def as_refusal(raised: Exception) -> Refused:
    """Logs a bug, since its refusal has no traceback."""
    error = first_error(raised)
    if isinstance(error, Refused):
        return error
    if isinstance(error, OSError):
        return io_refusal(error)
    log.error("unexpected error", exc_info=error)
    refusal = Refused("internal_error", f"Jumar hit a bug, please report it: {type(error).__name__}: {error}")
    refusal.__cause__ = error
    return refusal
