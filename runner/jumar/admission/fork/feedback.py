"""A fork with a message or new inputs. If its source has ended, it goes on from the result and undoes nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from jumar.admission.fork import cut
from jumar_actors.language.turning_point import turning_point
from jumar_schemas import address
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import AgentStep
from jumar_schemas.wording import either


def has_ended(commits: Sequence[Commit]) -> bool:
    return any(commit.ending and not commit.frame for commit in commits)


def first_step(source: Activation, commits: Sequence[Commit]) -> str:
    """The latest that has an agent who may write, else one that has any agent."""
    definition = source.definition
    steps = [(each, flow) for flow in definition.workflows for each in flow.steps if isinstance(each, AgentStep)]
    writing = [each for each, flow in steps if any(role.write for role in flow.roles if role.name == each.role)]
    last = turning_point(definition, commits)
    visits = [each.step for each in commits if not each.frame and last and _number(each) <= _number(last)]
    for agents in (writing, [each for each, _ in steps]) if has_ended(commits) else ():
        wanted = {name for each in agents for name in cut.enclosing(definition, each.id) or [each.id]}
        if found := [step for step in visits if step in wanted]:
            return found[-1]
    how = either(f"jumar fork {source.delivery} --from STEP", f"system.fork({source.delivery!r}, STEP)")
    raise Refused("invalid_argument", f"Say where the fork begins: {how}")


def kept(source: Activation, commits: Sequence[Commit], step: str) -> list[Commit]:
    """All up to the visit that decided the end, with `step` to come next."""
    before, last = cut.before(source, commits, step), turning_point(source.definition, commits)
    number = _number(last) - bool(last.event) if last and has_ended(commits) else 0
    if len(whole := [each for each in commits if _number(each) <= number]) <= len(before):
        return before
    return [*whole[:-1], replace(whole[-1], target=step, ending=None)]


def _number(commit: Commit) -> int:
    return address.outermost_number(commit.key)
