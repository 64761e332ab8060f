"""The files of Artifacts that git does not keep."""

from pathlib import Path

from jumar_actors.host import folders
from jumar_actors.host.steps.site import StepContext
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.rules import artifacts
from jumar_schemas.facts import Produced


async def lay_out(site: StepContext, root: Path, again: bool = False) -> None:
    """Put each back to its current version. `again` spares those that an agent or a command may have written since."""
    frame, step = site.frame, site.step
    # A branch leaves alone what its siblings may be writing.
    own = dict(step.produces) if step.next is None else None
    writers = [frame.graph.steps[branch] for branch in step.branches] or [step]
    spared = {name for each in writers if again and each.kind.is_action for name, _ in each.produces}
    edits = site.run.log.find(Produced, site.key)
    current = {name: version.text for name, version in frame.artifacts.items()} | (edits.texts if edits else {})
    wanted = {name: path for name, path in _paths(site).items() if (own is None or name in own) and name not in spared}
    if wanted:
        await in_thread(folders.lay_out_artifacts, root, {path: current.get(name) for name, path in wanted.items()})


async def edited(site: StepContext, root: Path) -> dict[str, str]:
    """What a person wrote in them during a wait. An empty file may be the work of a power cut, so it is no edit."""
    run, versions = site.run, site.frame.artifacts
    if found := run.log.find(Produced, site.key):
        return found.texts
    texts = run.environment.redact(await in_thread(folders.read_leniently, root, _paths(site)))
    edits = {
        name: text for name, text in texts.items() if text and (name not in versions or text != versions[name].text)
    }
    return (await run.log.add(Produced(site.key, edits))).texts


def _paths(site: StepContext) -> dict[str, str]:
    declared = site.frame.graph.workflow.artifacts
    return {each.name: artifacts.path_of(site.frame, each) for each in declared if each.path is None}
