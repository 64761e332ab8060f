"""What the end of a command means."""

from typing import Any

from jumar_actors.language import durations, templates, types
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.base import JsonText
from jumar_schemas.facts import Ran, cut_mark
from jumar_schemas.snapshot import Command, CommandStep

TIMED_OUT = 124
QUOTED_OUTPUT = 8192


def argv_of(command: Command, context: templates.Context) -> list[str]:
    return [templates.render(item, context) for item in command.argv] or ["/bin/sh", "-c", command.shell or ""]


def result_of(step: CommandStep, ran: Ran) -> dict[str, Any]:
    result = {"passed": ran.exit_code == 0, "exit_code": ran.exit_code, "output": ran.output}
    if ran.exit_code and not step.may_fail:
        raise AttemptFailed("retry", "timeout" if ran.timed_out else "command_failed", failure("it", ran, step.timeout))
    if step.result is None:
        return result
    try:
        if ran.stdout is None:
            raise ValueError(f"it is larger than the limit of {types.MAX_VALUE_BYTES >> 20} MiB")
        return result | _fields(step.result, types.parse(ran.stdout))
    except ValueError as error:
        if ran.exit_code:
            return result
        printed = f". It printed: {(ran.stdout or '').strip()[:300]!r}" if ran.stdout is not None else ""
        why = f"its stdout is not the declared result: {error}{printed}"
        raise AttemptFailed("retry", "invalid_result", why) from None


def stated_result(step: CommandStep, stated: dict[str, Any]) -> dict[str, Any]:
    """A command's result as a script or a person gives it. Missing fields default to those of a success."""
    if why := types.problem(stated_schema(step), stated):
        raise AttemptFailed("retry", "invalid_result", f"the result given for it is wrong: {why}")
    passed = stated.get("passed", stated.get("exit_code", 0) == 0)
    exit_code = 0 if passed else stated.get("exit_code") or 1
    fields = {name: value for name, value in stated.items() if name not in types.COMMAND_FIELDS}
    return result_of(step, Ran("", exit_code, stated.get("output", ""), types.to_text(fields)))


def stated_schema(step: CommandStep | None) -> JsonText:
    declared: dict[str, Any] = types.from_text(step.result) if step and step.result else {"additionalProperties": False}
    schema = declared | {"type": "object", "properties": types.COMMAND_FIELDS | declared.get("properties", {})}
    if required := schema.pop("required", None):
        failed = {"properties": {"passed": {"const": False}}, "required": ["passed"]}
        schema["anyOf"] = [{"required": required}, failed]
    return types.to_text(schema)


def failure(subject: str, ran: Ran, timeout: float | None) -> str:
    ended = f"timed out after {durations.show(timeout or 0)}" if ran.timed_out else f"exited with {ran.exit_code}"
    return f"{subject} {ended}" + (f":\n{output}" if (output := quoted(ran.output)) else "")


def quoted(output: str) -> str:
    """Its end, from the start of a line if one is near."""
    if len(output := output.strip()) <= QUOTED_OUTPUT:
        return output
    end = output[-QUOTED_OUTPUT:]
    return cut_mark("earlier output is left out here") + end[end.find("\n", 0, QUOTED_OUTPUT // 8) + 1 :]


def _fields(schema: JsonText, printed: Any) -> dict[str, Any]:
    if not isinstance(printed, dict):
        raise ValueError("it is no JSON object")
    declared = types.from_text(schema)
    # A tool's report usually says more than the workflow asks about.
    closed = declared.get("additionalProperties") is False
    fields = {
        name: value
        for name, value in printed.items()
        if name not in types.COMMAND_FIELDS and (not closed or name in declared.get("properties", ()))
    }
    if why := types.problem(schema, fields):
        raise ValueError(why)
    return fields
