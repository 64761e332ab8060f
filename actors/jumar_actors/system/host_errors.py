"""An exception of the embedding program, as a text that may be stored with a Delivery."""

import os
import traceback

from jumar_actors.system import functions
from jumar_actors.system.environment import Environment
from jumar_actors.system.secret_values import blanked, secrets_of


def summary(error: BaseException, environment: Environment) -> str:
    """Its type and its message."""
    return _storable(traceback.format_exception_only(error), environment).strip()


def with_traceback(error: BaseException, environment: Environment) -> str:
    """From the host's own function on."""
    first = frames = error.__traceback__
    while frames:
        if frames.tb_frame.f_globals is vars(functions):
            first = frames.tb_next
        frames = frames.tb_next
    return _storable(traceback.format_exception(type(error), error, first), environment)


def _storable(lines: list[str], environment: Environment) -> str:
    """The host's code runs with the process's variables, so it may quote a secret that its tenant was never given."""
    hosts = (text for name, value in os.environ.items() for text in secrets_of(name, value, False))
    text: str = blanked("".join(lines), sorted({*environment.secrets(), *hosts}, key=len, reverse=True))
    return text.encode(errors="backslashreplace").decode()
