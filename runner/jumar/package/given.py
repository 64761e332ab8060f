"""Inputs and answers that a client gives in another form than a plain value."""

from typing import Any, NamedTuple

from jumar_actors.language import types
from jumar_schemas.questions import asked_back


class Written(NamedTuple):
    """Text that a person typed. Whether it is read as JSON depends on the type that it must fit."""

    text: str

    def as_answer(self, schema: dict[str, Any]) -> Any:
        """JSON, unless only the plain text fits."""
        fits = types.to_text(schema)
        try:
            value = types.parse(self.text)
        except ValueError:
            return self.text
        if asked_back(value) is not None:
            return value
        return self.text if types.problem(fits, value) and not types.problem(fits, self.text) else value


class Given(NamedTuple):
    """A value that is taken as it is: an Artifact that a case makes up, or an input that a fork takes over."""

    fields: Any
