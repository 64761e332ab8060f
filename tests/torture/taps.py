"""Where the simulation watches the product, and where it makes writes fail and replies go missing."""

import logging
import sqlite3
from unittest.mock import patch

import anyio

from jumar.inbox.store import StoredInbox
from jumar_actors.invocation.turn import Turn
from jumar_actors.kernel.mailbox import ActorDied, OpenCall
from jumar_actors.providers.script import ScriptProvider
from jumar_actors.storage import store


def taps(world):
    commit_batch, finish, play, end, cancel = (
        store.commit_batch,
        OpenCall.finish,
        ScriptProvider.play,
        Turn.end,
        StoredInbox.cancel,
    )

    def committing(writes, staged, db):
        if world.chance.random() >= world.failing:
            return commit_batch(writes, staged, db)
        world.counts["failed write"] += 1
        if world.chance.random() < 0.3:  # as when a sync fails: it is reported lost, and is there after all
            commit_batch(writes, staged, db)
        db.rollback()
        return [sqlite3.OperationalError("injected failure")] * len(writes)

    def finishing(call, value=None, error=None):
        if world.chance.random() < world.losing:
            world.counts["lost reply"] += 1
            value, error = None, ActorDied()
        finish(call, value, error)

    async def playing(player, turn):
        model, dispatch, progress = world.models[turn.delivery], turn.dispatch, turn.progress
        world.note("turn", turn.delivery, dispatch.attempt, progress.turn)
        check(model.began, dispatch.step, dispatch.attempt, progress.turn, progress.message)
        try:
            return await play(player, turn)
        finally:
            check(model.stopped, dispatch.step, dispatch.attempt, anyio.current_time())

    def check(invariant, *arguments):
        try:
            invariant(*arguments)
        except AssertionError as error:  # raised from here, it would only fail this Delivery's step
            world.finding = world.finding or str(error)

    async def ending(turn, outcome):
        model, attempt, name = world.models[turn.delivery], turn.dispatch.attempt, type(outcome).__name__
        model.stands(attempt, {"cut", name})
        journalled = await end(turn, outcome)
        model.stands(attempt, {name})
        return journalled

    async def cancelling(inbox, delivery):
        await cancel(inbox, delivery)
        world.models[delivery].cancelled_at = min(world.models[delivery].cancelled_at, anyio.current_time())

    def complaining(message, *arguments, exc_info=None):
        world.finding = world.finding or f"{message}: {exc_info!r}"

    return (
        patch.object(store, "commit_batch", committing),
        patch.object(OpenCall, "finish", finishing),
        patch.object(ScriptProvider, "play", playing),
        patch.object(Turn, "end", ending),
        patch.object(StoredInbox, "cancel", cancelling),
        patch.object(logging.getLogger("jumar.kernel"), "error", complaining),
    )
