"""The files of Artifacts that git does not keep."""

from pathlib import Path

from jumar_actors.host import folders
from jumar_actors.host.steps.context import StepContext
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.rules import artifacts
from jumar_schemas.facts import Produced


async def lay_out(visit: StepContext, root: Path, again: bool = False) -> None:
    """Put each back to its current version. `again` spares those that an agent or a command may have written since."""
    frame, step = visit.frame, visit.step
    # A branch leaves alone what its siblings may be writing.
    own = dict(step.produces) if step.next is None and visit.shared else None
    writers = [frame.graph.steps[branch] for branch in step.branches] or [step]
    spared = {name for each in writers if again and each.kind.is_action for name, _ in each.produces}
    edits = visit.run.log.find(Produced, visit.key)
    current = {name: version.text for name, version in frame.artifacts.items()} | (edits.texts if edits else {})
    wanted = {name: path for name, path in _paths(visit).items() if (own is None or name in own) and name not in spared}
    if wanted:
        await in_thread(folders.lay_out_artifacts, root, {path: current.get(name) for name, path in wanted.items()})


async def edited(visit: StepContext, root: Path) -> dict[str, str]:
    """What a person wrote in them during a wait. An empty file may be caused by a power cut, so it does not count."""
    run, versions = visit.run, visit.frame.artifacts
    if found := run.log.find(Produced, visit.key):
        return found.texts
    texts = run.environment.redact(await in_thread(folders.read_leniently, root, _paths(visit)))
    edits = {
        name: text for name, text in texts.items() if text and (name not in versions or text != versions[name].text)
    }
    return (await run.log.add(Produced(visit.key, edits))).texts


def _paths(visit: StepContext) -> dict[str, str]:
    declared = visit.frame.graph.workflow.artifacts
    return {each.name: artifacts.path_of(visit.frame, each) for each in declared if each.path is None}
