"""Checks what a person tells an agent, before it is stored."""

from jumar.admission.parts import AdmissionParts
from jumar_actors.language import types
from jumar_actors.language.spelling import hint
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Status
from jumar_schemas.snapshot import TERMINALS, AgentStep, Definition
from jumar_schemas.wording import either

MAX_LENGTH = 100_000


async def record(
    admission: AdmissionParts, activation: Activation, status: Status, text: str, step: str | None
) -> None:
    delivery, environment = activation.delivery, await admission.environment.for_blanking(activation.manifest)
    text = checked(activation.definition, environment, text, step)
    if status in TERMINALS:
        raise Refused(
            "already_ended",
            f"{delivery} has ended in {status}, so no agent is left to tell. "
            "To go on from its result: "
            + either(f"jumar fork {delivery} --tell TEXT", f"system.fork({delivery!r}, tell=TEXT)"),
        )
    await admission.messages.add(delivery, text, step)


def checked(definition: Definition, environment: Environment, text: str, step: str | None = None) -> str:
    """The text as it is stored. Refuses a message that no agent could ever get."""
    if not isinstance(text, str) or not text.strip():
        raise Refused("invalid_argument", "The message is empty. Give it some text.")
    if why := f"it has over {MAX_LENGTH:,} characters" if len(text) > MAX_LENGTH else types.json_problem(text):
        raise Refused("invalid_argument", f"The message cannot be sent: {why}.")
    steps = [each.id for flow in definition.workflows for each in flow.steps if isinstance(each, AgentStep)]
    name = definition.workflows[0].name
    if not steps:
        raise Refused("invalid_argument", f"No step of {name} has an agent, so there is nobody to tell.")
    if step is not None and step not in steps:
        raise Refused("unknown_step", f"{name} has no agent's step {step!r}. {hint(str(step), steps)}")
    environment.check_can_blank(text.strip())
    return environment.redact(text.strip())
