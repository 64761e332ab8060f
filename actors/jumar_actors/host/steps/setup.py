"""A workflow's `setup`: run once in a fresh worktree, and again only if that has to be made anew."""

import itertools

from jumar_actors.host.core import commands
from jumar_actors.host.core.signals import Setback
from jumar_actors.host.log import LASTING
from jumar_actors.host.steps import programs, reboots
from jumar_actors.host.steps.site import Attempt, Site
from jumar_actors.kernel import clock
from jumar_schemas.channels.host_custody import Violation
from jumar_schemas.facts import Based, Began, Rejected
from jumar_schemas.reports import Error


async def set_up(site: Site) -> None:
    run, workspace = site.run, site.run.plan.manifest.workspace
    if workspace and workspace.in_place:
        return
    key = f"{LASTING}/{site.frame.graph.index}.{run.log.rebuilds}"
    rolls_back = run.worktree.exists and not site.shared
    async with run.locks.hold("setup"):
        for number in itertools.count(1):
            if run.log.find(Based, key):
                return
            attempt = f"{key}/{number}"
            if not (rejected := run.log.find(Rejected, attempt)):
                try:
                    await _run_commands(site, key, attempt, rolls_back)
                    return
                except Setback as setback:
                    error = Error("setup_failed", f"Setup failed: {setback.error.message}")
                    rejected = await run.log.add(Rejected(attempt, error, setback.then, rolls_back))
            if rolls_back:
                await run.worktree.restore(attempt, "setup", rejected.error.message)
            if rejected.then != "restart":
                raise Setback("failure", rejected.error.code, rejected.error.message)
            if rolls_back:
                await run.worktree.confirm(site.key, site.step.id)


async def _run_commands(site: Site, setup: str, key: str, checked: bool) -> None:
    run = site.run
    attempt = Attempt(site, key, await run.worktree.grant(key, ()), None, label="setup")
    await run.log.once(Began(key, run.log.savepoint, run.log.worked, checked, clock.boot()))
    if reboots.has_rebooted(attempt):
        await reboots.vet_files(attempt)
    for number, command in enumerate(site.frame.graph.workflow.setup, 1):
        program = programs.Program.of(command, await run.context(site.frame, command.argv))
        ran = await programs.run_once(attempt, f"{key}/{number}", program, None)
        if ran is None:
            recover, _ = await run.people.order(
                f"{key}/{number}",
                "setup",
                known=f"setup started `{program.title}` in {attempt.root}, and none of its processes is left.",
                unknown="whether it finished: the run stopped first.",
                options={"restart": "run the setup again", "done": "that command did its work: go on after it"},
            )
            if recover == "restart":
                raise programs.restart()
        elif ran.exit_code:
            raise Setback("failure", "command_failed", commands.failure(f"`{program.title}`", ran, None))
    savepoint = None
    if checked:
        saved = await run.worktree.save(attempt.capability, None, kind="setup")
        if isinstance(saved, Violation):
            raise Setback("failure", "out_of_scope", f"it may change only ignored files. {saved.why}")
        savepoint = saved.savepoint
    await run.log.add(Based(setup, savepoint))
