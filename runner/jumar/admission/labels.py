"""Labels: a host's own names for a Delivery, such as its tenant."""

import re
from collections.abc import Mapping

from jumar_schemas.base import Pairs
from jumar_schemas.errors import Refused

MAX_LABELS = 32
MAX_VALUE = 256
_KEY = re.compile(r"[A-Za-z0-9][\w./-]{0,62}", re.ASCII)


def checked_labels(labels: Mapping[str, str]) -> Pairs:
    """In the order of their keys, so that the same labels are the same value."""
    if not isinstance(labels, Mapping) or len(labels) > MAX_LABELS:
        raise Refused("invalid_argument", f"labels must be a mapping of at most {MAX_LABELS} keys to texts.")
    for key, value in labels.items():
        if not (isinstance(key, str) and _KEY.fullmatch(key)):
            why = "Use up to 63 letters, digits and . _ - /, and start with a letter or a digit."
            raise Refused("invalid_argument", f"{key!r} cannot be the key of a label. {why}")
        if not (isinstance(value, str) and value.isprintable() and len(value) <= MAX_VALUE):
            why = f"must be a text of one line, with at most {MAX_VALUE} characters"
            raise Refused("invalid_argument", f"The label {key} {why}.")
    return tuple(sorted(labels.items()))
