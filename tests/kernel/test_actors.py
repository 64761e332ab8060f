from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import ClassVar

import anyio
import pytest

from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.mailbox import Mailbox
from jumar_actors.kernel.supervisor import MAX_RESTARTS, Supervisor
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


class Theirs(Message[str], frozen=True):
    pass


class Worker(Actor):
    def __init__(self, story, name="worker"):
        super().__init__()
        self.story, self.name, self.go = story, name, anyio.Event()

    @asynccontextmanager
    async def running(self):
        if self.name == "broken":
            raise Refused("no_start", "It cannot start.")
        self.story.append(f"start {self.name}")
        yield
        self.story.append(f"stop {self.name}")

    def handlers(self):
        return {Work: self.work, Look: self.look, Theirs: self.look}

    async def work(self, message):
        self.story.append(f"work {message.delivery}")
        if message.delivery == "bad":
            raise KeyError("a bug")
        await self.go.wait()
        return message.delivery

    async def look(self, message):
        return "seen"


@asynccontextmanager
async def served(actor, mailbox, max_children=100):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(actor.serve, mailbox, max_children)
        yield tasks, mailbox.channel(Ours)
        tasks.cancel_scope.cancel()


async def test_a_message_of_another_channel_is_refused():
    async with served(Worker([]), Mailbox()) as (_, channel):
        assert (await refusal(channel.call(Theirs("d")))).code == "wrong_channel"


async def test_work_past_the_bounds_queues_and_urgent_calls_pass_it():
    worker, mailbox, replies = Worker(story := []), Mailbox(capacity=2), []

    async def send(delivery):
        replies.append(await channel.call(Work(delivery)))

    async with served(worker, mailbox, max_children=1) as (_, channel), anyio.create_task_group() as senders:
        for delivery in "abcdef":
            senders.start_soon(send, delivery)
        await anyio.wait_all_tasks_blocked()
        assert (len(story), len(mailbox.work.calls)) == (1, 2)
        assert await channel.call(Look("a")) == "seen"
        worker.go.set()
    assert sorted(replies) == list("abcdef")


async def test_a_bug_in_one_delivery_fails_only_its_own_call():
    worker = Worker([])
    async with served(worker, Mailbox()) as (_, channel):
        assert (await refusal(channel.call(Work("bad")))).code == "internal_error"
        worker.go.set()
        assert await channel.call(Work("good")) == "good"


async def test_calls_for_one_job_share_a_run_and_are_stopped_together():
    worker, codes = Worker(story := []), []

    async def send():
        codes.append((await refusal(channel.call(Work("d", "job")))).code)

    async with served(worker, Mailbox()) as (_, channel), anyio.create_task_group() as senders:
        senders.start_soon(send)
        senders.start_soon(send)
        await anyio.wait_all_tasks_blocked()
        await worker.stop_jobs("d")
    assert (story, codes) == (["work d"], ["stopped", "stopped"])


async def test_a_stop_does_not_reach_the_next_job_of_the_same_task():
    class Shielded(Worker):
        async def work(self, message):
            with anyio.CancelScope(shield=message.delivery == "first"):
                return await super().work(message)

    worker = Shielded([])
    async with served(worker, Mailbox()) as (tasks, channel):
        tasks.start_soon(channel.call, Work("first", "job"))
        await anyio.wait_all_tasks_blocked()
        tasks.start_soon(worker.stop_jobs, "first")
        await anyio.wait_all_tasks_blocked()
        worker.go.set()
        await anyio.wait_all_tasks_blocked()
        assert await channel.call(Work("second", "job")) == "second"


async def test_a_cancelled_sender_starts_nothing():
    async with served(Worker(story := []), Mailbox()) as (_, channel):
        await channel.call(Look("d"))
        with anyio.CancelScope() as scope:
            scope.cancel()
            await channel.call(Work("d"))
        await anyio.wait_all_tasks_blocked()
    assert story == []


async def test_a_child_inherits_from_its_actor_and_not_from_the_sender():
    whose = ContextVar("whose")

    class Heir(Worker):
        async def look(self, message):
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


async def test_a_call_is_sent_again_to_a_restarted_actor_until_the_limit_stops_everything():
    supervisor, story = Supervisor(lambda event: None), []
    channel = supervisor.add("worker", lambda: Worker(story)).channel(Ours)
    other = supervisor.add("other", lambda: Worker([])).channel(Ours)

    async def keep_killing():
        for _ in range(MAX_RESTARTS + 1):
            await anyio.wait_all_tasks_blocked()
            supervisor.kill("worker")

    async with supervisor.running(), anyio.create_task_group() as tasks:
        tasks.start_soon(keep_killing)
        assert (await refusal(channel.call(Work("d")))).code == "runner_failed"
        await anyio.wait_all_tasks_blocked()
        assert (await refusal(other.call(Look("d")))).code == "runner_failed"
    assert story.count("work d") == MAX_RESTARTS + 1
