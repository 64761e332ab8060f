"""A Role that may write, in a branch that may not. The Snapshot has only that the branch is read-only."""

from collections.abc import Iterator

from jumar.package.read.workflow import LoadedWorkflow


def unmeant_readers(loaded: LoadedWorkflow) -> Iterator[str]:
    """No error, since such a branch works for as long as its agent only reads."""
    writers = {role.name for role in loaded.workflow.roles if role.write}
    for step in loaded.workflow.steps:
        outline = loaded.outlines[step.id]
        if outline.is_read_only_branch and step.role in writers and "write" not in outline.fields:
            yield (
                f"the Role {step.role} may write, but the branch {step.id} is read-only: a change fails all of "
                f"{outline.parent}. To let it write, put isolate: true on {outline.parent}, and merge afterwards. "
                f"If it only reads, give {step.id} write: []."
            )
