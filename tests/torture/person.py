"""The user. They start or resume the Delivery, answer it, and rule on Interventions by what the log shows."""

import random

import anyio
import msgspec

import jumar
from tests.torture import log as logs
from tests.torture.scenarios import DELIVERY, WORKFLOWS

MAX_ROUNDS = 20


class Person:
    def __init__(self, system, life, scenario, log, points):
        self._system = system
        self._life = life
        self._scenario = scenario
        self._log = log
        self._points = points
        self._chance = random.Random(f"{life.seed} {life.number}")

    async def see_it_through(self, workflow):
        report = None
        for _ in range(MAX_ROUNDS):
            try:
                activation = await self._activation(workflow)
                if report is None:
                    self._check(await self._system.runner.inspect(DELIVERY))
                self._check(report := await self._drive(activation))
                if report.status in ("success", "failure", "incomplete", "cancelled"):
                    return msgspec.to_builtins(report)
                if report.error and report.error.code != self._scenario.stops:
                    self._met(report.error)
                for pending in report.pending:
                    await self._answer(pending, report)
            except jumar.Refused as refusal:
                self._met(refusal)
        raise AssertionError(f"stuck: {report}")

    def _met(self, error):
        assert "injected" in error.message, f"{error.code}: {error.message}"

    async def _activation(self, workflow):
        """By `resume`, or by `run` with the same id."""
        if self._log.texts("admitted") and self._chance.random() < 0.8:
            return await self._system.activation(DELIVERY)
        if self._log.texts("admitted"):
            assert await self._system.list(), "an admission that was acknowledged is lost"
        activation = await self._system.admit(
            workflow,
            id=DELIVERY,
            **{
                "repo": self._life.folder / "disk/repo",
                "agent": f"script:{WORKFLOWS / 'replies.yaml'}",
                **self._scenario.options,
            },
        )
        self._log.add("admitted")
        return activation

    async def _drive(self, activation):
        runner, hanging = self._system.runner, self._life.folder / "hanging"
        if self._scenario.status != "cancelled":
            return await runner.execute(activation)
        if not hanging.exists():
            async with anyio.create_task_group() as tasks:

                async def cancel_once_it_hangs():
                    while not hanging.exists():
                        await anyio.sleep(0.005)
                    while isinstance(refusal := await _unless_refused(runner.cancel(DELIVERY)), jumar.Refused):
                        self._met(refusal)

                tasks.start_soon(cancel_once_it_hangs)
                report = await _unless_refused(runner.execute(activation))
                tasks.cancel_scope.cancel()
            if isinstance(report, jumar.Refused):
                raise report
            return report
        return await runner.cancel(DELIVERY)

    def _check(self, report):
        path = " ".join(report.path)
        assert report.status != "running", "it is shown as running, and nobody drives it"
        assert all(path.startswith(told) for told in self._log.texts("told")), f"a committed step is lost: {path}"
        self._log.add("told", path)

    async def _answer(self, pending, report):
        assert pending.request not in self._log.texts("answered"), f"an acknowledged answer is lost: {pending}"
        if pending.kind == "intervention":
            value = self._ruling(pending)
            self._log.add("order", f"{value['recover']} {pending.step}")
        else:
            value = {"approved": True} if pending.kind == "wait" else "8080"
            if pending.step in self._scenario.edits and pending.step not in self._log.texts("edited"):
                self._edit(report.worktree, pending.step)
        await self._system.answer(DELIVERY, value, pending.request)
        self._log.add("answered", pending.request)

    def _edit(self, worktree, step):
        with self._points.paused(), open(f"{worktree}/{step}", "w") as file:
            file.write(f"edited at {step}\n")
        self._log.add("edited", step)

    def _ruling(self, pending):
        options, step = pending.schema["properties"]["recover"]["enum"], pending.step
        if "injected" in pending.prompt:
            return {"recover": "continue"}
        if self._life.boot:
            assert "restart" in options, f"a loss of power left no way on: {pending.prompt}"
            return {"recover": "restart"}
        if step in self._log.texts("edited"):
            return {"recover": self._scenario.edits[step]}
        if "whether you moved it" in pending.prompt or "whether you changed them" in pending.prompt:
            # A merge writes files with no effect in the log.
            has_begun = step in self._log.texts("begin") or step in self._scenario.intervenes.split()
            has_cause = has_begun and self._log.texts("fault")
            assert has_cause, f"an Intervention without cause: {pending.prompt}"
            return {"recover": "restart"}
        is_due = step in self._scenario.intervenes.split() and "changed while" not in pending.prompt
        assert is_due and self._log.texts("fault"), f"an Intervention without cause: {pending.prompt}"
        if not self._has_finished(step):
            options = [option for option in options if option != "done"]
        order = {"recover": self._chance.choice(options)}
        if order["recover"] == "done" and f"{step}.fresh" in self._log.texts("begin"):
            order["result"] = {"summary": "done"}
        return order

    def _has_finished(self, step):
        marks = (("begin", step), ("end", step), ("order", f"restart {step}"))
        # Each isolated item has a setup of its own, so one that a step has followed is an earlier item's.
        lines = logs.read(self._log.folder)
        last = [line.kind for line in lines if line[1:] in marks or (step, line.kind) == ("setup", "begin")]
        return last[-1:] == ["end"]


async def _unless_refused(call):
    try:
        return await call
    except jumar.Refused as refusal:
        return refusal
