"""A result is a proposal. It commits only if the Gates, the preview and Custody all accept it."""

import msgspec

from jumar_actors.host import folders
from jumar_actors.host.steps import builds, programs, sandboxing
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel import clock
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import templates, types
from jumar_actors.language.rules import artifacts, commands, decide
from jumar_actors.language.rules.context import Draft, closing_texts
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.channels.host_custody import Violation
from jumar_schemas.facts import Commit, FilesObserved, Produced, Then, Version
from jumar_schemas.snapshot import Choice


async def accept(attempt: AttemptContext, draft: Draft, checked: bool) -> Commit:
    """`checked` is whether Custody checks and saves the files of this attempt."""
    run, frame, step = attempt.visit.run, attempt.visit.frame, attempt.visit.step
    if checked and attempt.capability.authority.savepoint != run.log.savepoint:
        attempt.capability = await run.worktree.grant(f"{attempt.key}/gates", ())
    if checked:
        await sandboxing.drop_leavings(attempt)
    texts = await _produced(attempt) if step.produces else {}
    if frame.artifacts and not attempt.visit.shared and step.next is not None:
        draft.artifacts |= await _reopened(attempt)
    files = await _pass_gates(attempt, draft, checked) if step.gates and not draft.skips_gates else None
    if not checked and decide.renders_nothing(step):
        return decide.preview(frame, step, draft, texts, {})
    delivery = await run.view(frame, closing_texts(frame, step), draft)
    commit = await templates.without_blocking(decide.preview, frame, step, draft, texts, delivery)
    if not checked:
        return commit
    started = clock.now()
    message = await templates.without_blocking(decide.commit_message, frame, step, draft, delivery)
    # An agent that routes on its result may give up, and leave the conflicts to a person.
    must_resolve = step.kind.uses_model and bool(run.worktree.conflicts) and not isinstance(step.next, Choice)
    saved = await run.worktree.save(
        attempt.capability,
        message,
        expect=files,
        commits_earlier=bool(step.commit),
        must_resolve=must_resolve,
        builder=attempt.builder,
    )
    if run.spans:
        error, files_changed = (saved.code, None) if isinstance(saved, Violation) else (None, len(saved.changed))
        run.spans.part(f"save {step.id}", f"{attempt.key}/save", started, error, {"jumar.files_changed": files_changed})
    if isinstance(saved, Violation):
        raise AttemptFailed("retry", saved.code, saved.why)
    if saved.savepoint != run.worktree.savepoint:
        # `next` and `outputs` see the step's own commit in `delivery`.
        delivery = await run.view(frame, closing_texts(frame, step), draft, saved.savepoint)
        commit = await templates.without_blocking(decide.preview, frame, step, draft, texts, delivery)
    return msgspec.structs.replace(commit, savepoint=saved.savepoint)


async def _produced(attempt: AttemptContext) -> dict[str, str]:
    run, frame = attempt.visit.run, attempt.visit.frame
    if not (produced := run.log.find(Produced, attempt.key)):
        paths = {
            name: artifacts.path_of(frame, artifacts.declared(frame, name)) for name, _ in attempt.visit.step.produces
        }
        texts = await in_thread(folders.read_artifacts, attempt.root, paths)
        produced = await run.log.add(Produced(attempt.key, run.environment.redact(texts)))
    return produced.texts


async def _reopened(attempt: AttemptContext) -> dict[str, Version]:
    run, frame = attempt.visit.run, attempt.visit.frame
    paths = artifacts.exposed(frame, attempt.visit.step)
    texts = await in_thread(folders.read_leniently, attempt.root, paths) if paths else {}
    return artifacts.reopened(frame, run.environment.redact(texts))


async def _pass_gates(attempt: AttemptContext, draft: Draft, checked: bool) -> str | None:
    """Gives the files that the Gates checked, which they must leave as they are."""
    run, frame, step = attempt.visit.run, attempt.visit.frame, attempt.visit.step
    seen = run.log.find(FilesObserved, attempt.key)
    if checked and not seen:
        observed = await run.worktree.look(attempt.capability.authority.scope)
        if observed.violation:
            raise AttemptFailed("retry", "out_of_scope", observed.violation)
        seen = await run.log.add(FilesObserved(attempt.key, observed.files))
    then: Then = "retry" if step.kind.is_action else "failure"
    if failed := await builds.before_gates(attempt, f"{attempt.key}/gate1"):
        raise AttemptFailed(then, "gate_failed", failed.output)
    timeout = None if step.kind.asks_person else step.timeout
    for number, gate in enumerate(step.gates, 1):
        context = await run.context(frame, gate.argv, draft)
        program = await programs.Program.of(gate, context, types.to_text(draft.result))
        key = f"{attempt.key}/gate{number}"
        while (ran := await programs.run_once(attempt, key, program, timeout, announce="gate")) is None:
            await _recover_gate(attempt, key, program)
            key += "+"
        if ran.exit_code:
            why = commands.failure(f"the Gate `{program.title}`", ran, timeout)
            raise AttemptFailed(then, "gate_failed", why)
    return seen.files if seen else None


async def _recover_gate(attempt: AttemptContext, key: str, program: programs.Program) -> None:
    """A Gate is declared to change nothing, so it simply runs again, unless its step asks for a person."""
    step = attempt.visit.step
    if step.recovery == "intervene":
        await attempt.recover(
            key,
            known=f"step {step.id} has its result, and its Gate `{program.title}` was started.",
            unknown="how the Gate ended: the run stopped first.",
            options={"continue": "run the Gate again", "restart": f"roll {step.id} back and run all of it again"},
        )
