from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import ClassVar

import anyio
import pytest

from jumar_actors.kernel import supervisor as supervision
from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.children import MAX_CRASHES, Child, ToChild
from jumar_actors.kernel.mailbox import Mailbox
from jumar_actors.kernel.supervisor import Supervisor
from jumar_schemas.base import Message
from jumar_schemas.errors import Refused
from tests.support.lab import refusal

pytestmark = pytest.mark.anyio


class Ours(Message[str], frozen=True):
    pass


class Work(Ours, frozen=True):
    name: str | None = None

    def job(self):
        return self.name


class Look(Ours, frozen=True):
    urgent: ClassVar[bool] = True


class Ask(Ours, frozen=True):
    """For the child: which calls it has had."""


class Theirs(Message[str], frozen=True):
    pass


class Helper(Child):
    is_kept = True

    def __init__(self, parent):
        self.parent, self.seen = parent, []

    def handlers(self):
        return {Work: self.work, Ask: lambda message: (self.seen, anyio.get_current_task().name)}

    async def work(self, message):
        self.seen.append(message.name)
        self.parent.story.append(f"work {message.delivery}")
        if message.name == "refused":
            raise Refused("no", "No.")
        if message.name == "bug" and self.parent.bugs:
            self.parent.bugs -= 1
            raise KeyError("a bug")
        with anyio.CancelScope(shield=message.name == "shielded"):
            await self.parent.go.wait()
        return message.delivery


class Worker(Actor):
    def __init__(self, story, name="worker", bugs=0):
        self.story, self.name, self.go, self.bugs = story, name, anyio.Event(), bugs

    @asynccontextmanager
    async def running(self):
        if self.name == "broken":
            raise Refused("no_start", "It cannot start.")
        self.story.append(f"start {self.name}")
        yield
        self.story.append(f"stop {self.name}")

    def handlers(self):
        return {Look: self.look, Theirs: self.look}

    def child_for(self, message):
        return ToChild(lambda: Helper(self), message.delivery)

    def look(self, message):
        return "seen"


@asynccontextmanager
async def served(actor, mailbox, most=100):
    def on_crash(delivery, bug):
        actor.story.append(f"crash {delivery}")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(actor.serve, "worker", mailbox, on_crash, most, name="jumar worker")
        yield tasks, mailbox.channel(Ours)
        tasks.cancel_scope.cancel()


async def test_a_message_of_another_channel_is_refused():
    async with served(Worker([]), Mailbox()) as (_, channel):
        assert (await refusal(channel.call(Theirs("d")))).code == "wrong_channel"


async def test_work_past_the_bounds_queues_and_urgent_calls_pass_it():
    worker, mailbox, replies = Worker(story := []), Mailbox(capacity=2), []

    async def send(delivery):
        replies.append(await channel.call(Work(delivery)))

    async with served(worker, mailbox, most=1) as (_, channel), anyio.create_task_group() as senders:
        for delivery in "abcdef":
            senders.start_soon(send, delivery)
        await anyio.wait_all_tasks_blocked()
        assert (len(story), len(mailbox.work.calls)) == (1, 2)
        assert await channel.call(Look("a")) == "seen"
        worker.go.set()
    assert sorted(replies) == list("abcdef")


async def test_a_child_takes_one_message_at_a_time_but_can_be_reached_during_a_job():
    worker = Worker(story := [])
    async with served(worker, Mailbox()) as (tasks, channel):
        for message in (Work("plain"), Work("plain"), Work("busy", "job")):
            tasks.start_soon(channel.call, message)
        await anyio.wait_all_tasks_blocked()
        assert sorted(story) == ["work busy", "work plain"]
        assert await channel.call(Ask("busy")) == (["job"], "jumar worker/busy")


async def test_a_refusal_leaves_a_child_as_it_is():
    async with served(Worker([]), Mailbox()) as (_, channel):
        assert (await refusal(channel.call(Work("d", "refused")))).code == "no"
        assert (await channel.call(Ask("d")))[0] == ["refused"]


async def test_a_bug_drops_the_state_and_the_jobs_of_that_child_alone_and_its_calls_are_sent_again():
    worker = Worker(story := [], bugs=1)
    async with served(worker, Mailbox()) as (_, channel):
        async with anyio.create_task_group() as senders:
            senders.start_soon(channel.call, Work("good", "job"))
            senders.start_soon(channel.call, Work("bad", "job"))
            await anyio.wait_all_tasks_blocked()
            senders.start_soon(channel.call, Work("bad", "bug"))
            await anyio.wait_all_tasks_blocked()
            worker.go.set()
        assert sorted((await channel.call(Ask("bad")))[0]) == ["bug", "job"]
    assert [story.count(each) for each in ("work good", "work bad", "crash bad")] == [1, 4, 1]


async def test_a_bug_that_stays_is_reported_after_a_few_waits():
    worker, began = Worker(story := [], bugs=99), anyio.current_time()
    async with served(worker, Mailbox()) as (_, channel):
        assert (await refusal(channel.call(Work("d", "bug")))).code == "internal_error"
        assert (await channel.call(Ask("d")))[0] == []
    assert story.count("crash d") == MAX_CRASHES and anyio.current_time() - began >= 0.25


async def test_calls_for_one_job_share_a_run_and_are_stopped_together():
    worker, codes = Worker(story := []), []

    async def send():
        codes.append((await refusal(channel.call(Work("d", "job")))).code)

    async with served(worker, Mailbox()) as (_, channel), anyio.create_task_group() as senders:
        senders.start_soon(send)
        senders.start_soon(send)
        await anyio.wait_all_tasks_blocked()
        await worker.children.stop_jobs("d")
    assert (story, codes) == (["work d"], ["stopped", "stopped"])


async def test_a_stop_waits_for_the_job_and_does_not_reach_the_next():
    worker = Worker([])
    async with served(worker, Mailbox()) as (tasks, channel):
        tasks.start_soon(channel.call, Work("d", "shielded"))
        await anyio.wait_all_tasks_blocked()
        tasks.start_soon(worker.children.stop_jobs, "d")
        await anyio.wait_all_tasks_blocked()
        worker.go.set()
        await anyio.wait_all_tasks_blocked()
        assert await channel.call(Work("d", "job")) == "d"


async def test_a_cancelled_sender_starts_nothing():
    async with served(Worker(story := []), Mailbox()) as (_, channel):
        await channel.call(Look("d"))
        with anyio.CancelScope() as scope:
            scope.cancel()
            await channel.call(Work("d"))
        await anyio.wait_all_tasks_blocked()
    assert story == []


async def test_a_handler_inherits_from_its_actor_and_not_from_the_sender():
    whose = ContextVar("whose")

    class Heir(Worker):
        def look(self, message):
            return whose.get()

    whose.set("the actor's")
    async with served(Heir([]), Mailbox()) as (_, channel):
        await anyio.wait_all_tasks_blocked()
        whose.set("the sender's")
        assert await channel.call(Look("d")) == "the actor's"


async def test_actors_start_in_order_and_stop_in_reverse_even_after_a_failed_start():
    supervisor, story = Supervisor(lambda event: None), []
    for name in ("one", "two", "broken", "never"):
        supervisor.add(name, lambda name=name: Worker(story, name))
    assert (await refusal(supervisor.running().__aenter__())).code == "no_start"
    assert story == ["start one", "start two", "stop two", "stop one"]


async def test_a_call_is_sent_again_to_a_restarted_actor_until_the_limit_stops_everything(monkeypatch):
    monkeypatch.setattr(supervision, "BACKOFF", (0, 0))
    supervisor, story = Supervisor(lambda event: None), []
    channel = supervisor.add("worker", lambda: Worker(story)).channel(Ours)
    other = supervisor.add("other", lambda: Worker([])).channel(Ours)

    async def host():
        async with supervisor.running():
            tasks.start_soon(caller)
            while True:
                await anyio.wait_all_tasks_blocked()
                supervisor.kill("worker")

    async def caller():
        story.append((await refusal(channel.call(Work("d")))).code)

    async with anyio.create_task_group() as tasks:
        assert (await refusal(host())).code == "runner_failed"
    assert (story.count("work d"), story.count("runner_failed")) == (3, 1)
    assert (await refusal(other.call(Look("d")))).code == "runner_failed"
