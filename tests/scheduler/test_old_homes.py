"""The scheduler finds what was open in a home of the release."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import anyio
import pytest
from msgspec.json import encode

import jumar
from jumar.scheduler import Scope, is_asked_for
from jumar_actors.kernel import clock
from jumar_actors.kernel.clock import VirtualTime
from tests.release.old_home import FOLDER, HOMES, the_folder, unpack
from tests.support.programs import require


@pytest.mark.slow
def test_an_old_deadline_and_an_old_answer_are_acted_on():
    async def main():
        async with jumar.open(jumar.Config(home=FOLDER / "home", engine="native")) as system:
            system.scheduler.begin(Scope(lambda each: each.delivery.startswith("bare") and is_asked_for(each)))
            await anyio.sleep(1000)
            early = [(await system.runner.inspect(id)).status for id in ("bare-native", "bare-langgraph")]
            await anyio.sleep(deadline - clock.now() + 600)
            return early, (await system.runner.inspect("bare-native")).status

    moment = datetime.fromtimestamp(deadline := clock.now() + 7200, UTC)
    require(FOLDER.resolve() == FOLDER, f"{FOLDER.parent} to be no link, since a home's paths are real ones")
    with the_folder():
        unpack(HOMES / "0.1.0.tar.xz", FOLDER)
        # That home has neither, so both are written here as the release writes them.
        with closing(sqlite3.connect(FOLDER / "home/coordinator.db")) as db, db:
            rows = dict(db.execute("SELECT delivery, pending FROM deliveries WHERE delivery LIKE 'bare-%'"))
            timed = rows["bare-native"].replace(b'"expires_at":null', b'"expires_at":' + encode(moment))
            db.execute("UPDATE deliveries SET pending = ? WHERE delivery = 'bare-native'", (timed,))
        with closing(sqlite3.connect(FOLDER / "home/inbox.db")) as db, db:
            answer = (json.loads(rows["bare-langgraph"])[0]["request"], b'{"value":{"approved":false}}')
            db.execute("INSERT INTO mail VALUES (NULL, 'bare-langgraph', ?, ?)", answer)
        assert VirtualTime(poll_interval=60).run(main) == (["waiting", "failure"], "incomplete")
