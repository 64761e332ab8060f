"""A seeded world on virtual time: two Runners share a home, and many Deliveries meet every kind of mishap.

The actors and their SQLite stores are real. The Deliveries have no workspace and only scripted agents, so no process
runs; git and processes are the sweep's part. In two worlds of three, both Runners also run the scheduler.
"""

import functools
import random
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple

import anyio

import jumar
from jumar.admission.orders import Order
from jumar.factory.wiring import open_home
from jumar.package.script import load_script
from jumar.scheduler import Scope
from jumar_actors.kernel.tasks import task_group
from tests.torture import sabotage
from tests.torture.determinism import FrozenTime, deterministic
from tests.torture.model import PATHS, Model
from tests.torture.scenarios import WORKFLOWS, scratch
from tests.torture.taps import taps

DELIVERIES = 20
EVENTS = 60
ACTORS = ("coordinator", "host", "invocation", "custody", "interpreter")
WEIGHTS = {"execute": 8, "answer": 10, "crash": 3, "interrupt": 2, "order": 1, "cancel": 2, "reopen": 0.3}
EXPECTED = {"busy", "storage_error", "runner_closed", "runner_failed"}
"""The refusals that a mishap may cause."""
REFUSED_ANSWERS = {"already_answered", "expired", "nothing_pending", "unknown_request"}


class Run(NamedTuple):
    finding: str | None
    """The first invariant that did not hold."""
    counts: Counter
    history: list


def simulate(seed, sabotaged=None):
    with scratch() as home, ExitStack() as stack:
        world = World(seed, home)
        for context in (deterministic(world.chance), *taps(world), sabotage.applied(sabotaged)):
            stack.enter_context(context)
        try:
            FrozenTime().run(world.run)
        except (AssertionError, jumar.Refused) as error:
            world.finding = world.finding or repr(error)
    return Run(world.finding, world.counts, world.history)


@functools.cache
def _package(workflow):
    return jumar.load_workflow(WORKFLOWS / f"sim_{workflow}.yaml"), load_script(WORKFLOWS / "sim_replies.yaml")


class World:
    def __init__(self, seed, home):
        self.chance = random.Random(seed)
        self.counts = Counter()
        self.history = []
        self.finding = None
        self._config = jumar.Config(home=home, engine="native" if seed % 4 else "langgraph")
        self.models = {f"d{n}": Model(f"d{n}", self.chance.choice(list(PATHS))) for n in range(DELIVERIES)}
        self._has_schedulers = seed % 3 != 0
        self._runners = [None, None]
        self._closing = [None, None]
        self._calls = []
        self._pending = {}
        self.failing = self.losing = 0

    async def run(self):
        async with task_group() as self._tasks:
            for place in (0, 1):
                await self._tasks.start(self._keep_open, place)
            for model in self.models.values():
                workflow, script = _package(model.workflow)
                await self._runners[0].admission.admit(Order(workflow, {}, None, {"*": script}, model.name))
            # Worlds differ in kind too: in some a fault is rare or absent, and in some it is all over.
            self.failing, self.losing = (self.chance.choice((0, 0.005, 0.02, 0.08)) for _ in range(2))
            weights = [weight * self.chance.choice((0.3, 1, 2)) for weight in WEIGHTS.values()]
            for model in () if self._has_schedulers else self.models.values():
                self._start("execute", model)
            for event in self.chance.choices(list(WEIGHTS), weights, k=EVENTS):
                await anyio.sleep(self.chance.choice((0.002, 0.03, 0.3, 1.0)))
                if unsettled := [model for model in self.models.values() if not model.settled]:
                    self._start(event, model := self.chance.choice(unsettled))
                    await self._look(model)
            await self._calm_down()
            self._tasks.cancel_scope.cancel()

    async def _calm_down(self):
        """With no more faults, a person who answers and resumes must get each Delivery to its end.

        Where schedulers run, that person resumes only what a caller or an error has stopped.
        """
        self.failing = self.losing = 0
        for _ in range(40 if self._has_schedulers else 12):
            await anyio.sleep(40)
            await self._look(*self.models.values(), at_rest=True)
            if not (unsettled := [model for model in self.models.values() if not model.settled]):
                self.counts.update(model.settled.status for model in self.models.values())
                return
            for model in unsettled:
                self._start("answer", model)
        unsettled[0].require(False, f"it is stuck at {self._pending.get(unsettled[0].name)}")

    def note(self, *what):
        self.history.append((round(anyio.current_time(), 3), *what))

    def _start(self, event, model):
        place = self.chance.randrange(2)
        self.note(event, model.name, place)
        self.counts[event] += 1
        self._tasks.start_soon(self._tolerating, getattr(self, f"_{event}"), model, place)

    async def _tolerating(self, action, model, place):
        try:
            if self._runners[place]:
                await action(model, self._runners[place])
        except jumar.Refused as refusal:
            self.note("refused", model.name, refusal.code)
            model.require(refusal.code in EXPECTED, f"{refusal.code}: {refusal}")

    async def _keep_open(self, place, task_status):
        bridges = dict.fromkeys(("question", "wait", "intervention") if place else (), self._bridge)
        while True:
            self._closing[place] = anyio.Event()
            try:
                async with open_home(self._config, bridges) as self._runners[place]:
                    if self._has_schedulers:
                        self._runners[place].scheduler.begin(Scope())
                    task_status.started()
                    task_status = anyio.TASK_STATUS_IGNORED
                    try:
                        await self._closing[place].wait()
                    finally:
                        self._runners[place] = None
                        self.counts["reopened"] += 1
            except jumar.Refused as refusal:
                if refusal.code != "runner_failed":
                    raise

    async def _look(self, *models, at_rest=False):
        async def inspect(model, runner):
            known, is_carried = model.known(), self._is_carried(model)
            self._saw(model, report := await runner.runner.inspect(model.name), known)
            may_run = not at_rest or is_carried or self._is_carried(model)
            model.require(may_run or report.status != "running", "it is shown as running, and nothing runs")

        for model in models:
            await self._tolerating(inspect, model, self.chance.randrange(2))

    def _is_carried(self, model):
        return any(runner and runner.scheduler.duty(model.name) for runner in self._runners)

    def _saw(self, model, report, known):
        self.note("report", model.name, report.status, *report.path)
        model.saw(report, known)
        self._pending[model.name] = report.pending

    async def _execute(self, model, runner):
        known = model.known()
        self._calls.append(scope := anyio.CancelScope())
        try:
            with scope:
                report = await runner.runner.execute(await runner.activation(model.name))
                self._saw(model, report, (known[0], known[1], set()))
        finally:
            self._calls.remove(scope)

    async def _answer(self, model, runner):
        for pending in self._pending.get(model.name, ()):
            value, word = self._think(model, pending)
            if await self._offer(model, runner, value, pending.request):
                model.acknowledged(pending, word)
        if self._has_schedulers:
            outlook = await runner.scheduler.outlook(model.name)
            if outlook.status != "interrupted" or outlook.cause:
                self.counts["left to a scheduler"] += 1
                return
        await self._execute(model, runner)

    async def _bridge(self, request):
        await anyio.sleep(self.chance.choice((0, 1, 3)))
        self.note("bridge", request.delivery, request.step)
        return self._think(self.models[request.delivery], request)[0] if self.chance.random() < 0.6 else None

    def _think(self, model, pending):
        """An answer, and the word in it that no other has."""
        word = f"<{self.chance.getrandbits(32)}>"
        model.offered(pending.step, word)
        if pending.kind != "intervention":
            return {"word": word} if pending.kind == "wait" else word, word
        recover = self.chance.choice(pending.schema["properties"]["recover"]["enum"])
        model.orders[pending.step, recover] += 1
        result = {"parts": ["a"]} if pending.step == "divide" else {"summary": "done"}
        return {"recover": recover} | ({"result": result} if recover == "done" else {}), word

    async def _order(self, model, runner):
        """An order in advance, as `resume --recover` gives one."""
        if (await runner.runner.inspect(model.name)).status == "interrupted":
            recover = self.chance.choice(("continue", "restart"))
            model.order_in_advance(recover)
            await self._offer(model, runner, {"recover": recover}, None)
            await self._execute(model, runner)

    async def _offer(self, model, runner, value, request):
        try:
            return await runner.answer(model.name, value, request)
        except jumar.Refused as refusal:
            if refusal.code not in REFUSED_ANSWERS:
                raise
            return None

    async def _cancel(self, model, runner):
        known, model.is_cancel_asked = model.known(), True
        self._saw(model, await runner.runner.cancel(model.name), (known[0], known[1], set()))

    async def _interrupt(self, model, runner):
        if self._calls:
            self.chance.choice(self._calls).cancel()

    async def _crash(self, model, runner):
        runner.supervisor.kill(self.chance.choice(ACTORS))

    async def _reopen(self, model, runner):
        self._closing[self._runners.index(runner)].set()
