"""Where an Artifact lies, whether it is stale, and what its next version is."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from jumar_actors.language import sections, templates
from jumar_actors.language.rules import lifecycle
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.facts import Version
from jumar_schemas.snapshot import Artifact, Step
from jumar_schemas.workspace import ARTIFACT_FOLDER

_NONE = Version(0, "", "", "")
_SECTION = "#"
"""In the `sources` of a version, it stands between an Artifact's name and a heading."""


def declared(frame: Frame, name: str) -> Artifact:
    return next(artifact for artifact in frame.graph.workflow.artifacts if artifact.name == name)


def path_of(frame: Frame, artifact: Artifact) -> str:
    """From the root of the working folder."""
    if artifact.path is None:
        return str(PurePosixPath(ARTIFACT_FOLDER, "artifacts", frame.short_name if frame.key else "", artifact.name))
    with rendering(f"The path of the Artifact {artifact.name}"):
        path = PurePosixPath(templates.render(artifact.path, {"inputs": frame.inputs}))
    if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts) or "\0" in str(path):
        why = f"The Artifact {artifact.name} must lie in the repository: {path}"
        raise AttemptFailed("failure", "invalid_path", why)
    return str(path)


def is_stale(name: str, versions: Mapping[str, Version]) -> bool:
    sources = versions.get(name, _NONE).sources
    return any(_digest(source, versions) != digest for source, digest in sources) or any(
        is_stale(each, versions) for each in {source.partition(_SECTION)[0] for source, _ in sources}
    )


def view(frame: Frame, versions: Mapping[str, Version]) -> dict[str, Any]:
    """What `artifacts` holds in a text. One that was never produced has a path, and version 0."""
    views = {}
    for artifact in frame.graph.workflow.artifacts:
        version = versions.get(artifact.name) or _NONE
        views[artifact.name] = {
            "text": version.text,
            "path": path_of(frame, artifact),
            "digest": version.digest,
            "version": version.number,
            "state": version.state,
            "stale": is_stale(artifact.name, versions),
        }
    return views


def next_versions(
    frame: Frame, versions: Mapping[str, Version], states: Mapping[str, str], texts: Mapping[str, str], is_answer: bool
) -> dict[str, Version]:
    """Artifacts that are produced together derive from each other's new versions.

    If a person's answer only changes an Artifact's state, it keeps its old sources, so a stale one stays stale.
    """
    digests = {name: hashlib.sha256(texts[name].encode()).hexdigest() for name in states}
    after = {**versions, **{name: Version(0, "", texts[name], digests[name]) for name in states}}
    produced = {}
    for name, state in states.items():
        artifact = declared(frame, name)
        if state not in artifact.states:
            why = f"The Artifact {name} has no state {state!r}. Its states are: {', '.join(artifact.states)}."
            raise AttemptFailed("retry", "invalid_update", why)
        last = versions.get(name)
        is_unchanged = last is not None and (last.state, last.digest) == (state, digests[name])
        if not is_unchanged and (illegal := lifecycle.move_problem(artifact, last, state)):
            raise AttemptFailed("retry", "illegal_state", illegal)
        number = last.number + 1 if last else 1
        sources = tuple((source, _digest(source, after)) for source in _sources(artifact))
        if is_answer and digests[name] == _digest(name, versions):
            sources = versions[name].sources
        produced[name] = Version(number, state, texts[name], digests[name], sources)
    return produced


def exposed(frame: Frame, step: Step) -> dict[str, str]:
    """The paths of the Artifacts that this step could change without producing them."""
    others = frame.artifacts.keys() - dict(step.produces).keys()
    return {
        each.name: path_of(frame, each) for each in frame.graph.workflow.artifacts if each.path and each.name in others
    }


def reopened(frame: Frame, texts: Mapping[str, str]) -> dict[str, Version]:
    """A text that changed without being produced is a new version in the first state, so it loses any approval."""
    versions = {}
    for name, text in texts.items():
        if text != (last := frame.artifacts.get(name, _NONE)).text:
            artifact, digest = declared(frame, name), hashlib.sha256(text.encode()).hexdigest()
            if why := lifecycle.move_problem(artifact, frame.artifacts.get(name), artifact.states[0]):
                raise AttemptFailed("retry", "illegal_state", f"{path_of(frame, artifact)} was changed. {why}")
            versions[name] = Version(last.number + 1, artifact.states[0], text, digest, last.sources)
    return versions


def headings_in_use(frame: Frame, name: str) -> list[str]:
    """Those of its sections that other Artifacts derive from."""
    others = frame.graph.workflow.artifacts
    return list(dict.fromkeys(title for each in others for title in dict(each.sections).get(name, ())))


def _sources(artifact: Artifact) -> Iterator[str]:
    parts = dict(artifact.sections)
    for source in artifact.sources:
        yield from [f"{source}{_SECTION}{title}" for title in parts.get(source, ())] or [source]


def _digest(source: str, versions: Mapping[str, Version]) -> str:
    """What a missing section had to say may be anywhere, so the whole text counts in its place."""
    name, _, title = source.partition(_SECTION)
    version = versions.get(name, _NONE)
    return sections.digests(version.text).get(sections.key_of(title), version.digest) if title else version.digest
