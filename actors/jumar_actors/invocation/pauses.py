"""When a paused attempt tries again, and what the attempts that share a login know of its model."""

import math

import msgspec

from jumar_actors.kernel import clock
from jumar_actors.kernel.signing import digest
from jumar_actors.providers.errors import NeedsPerson, Unavailable
from jumar_actors.storage.store import Statement, Store
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_invocation import Hold

TABLES = (
    "CREATE TABLE holds (login TEXT PRIMARY KEY, until REAL NOT NULL, hold BLOB NOT NULL) WITHOUT ROWID",
    "CREATE TABLE reached (delivery TEXT, endpoint TEXT, PRIMARY KEY (delivery, endpoint)) WITHOUT ROWID",
)
FIRST_WAIT = 2.0
LONGEST_WAIT = 300.0
LONGEST_STATED_WAIT = 366 * 86_400.0
FIRST_CONTACT = 30.0
"""An endpoint that has never answered is more likely set up wrongly than down, so it gets only this long."""


def next_hold(earlier: Hold | None, error: Unavailable | NeedsPerson, why: str, *, has_answered: bool) -> Hold:
    """`earlier` is the hold that this failed try followed, if the model has not replied since."""
    now = clock.now()
    since = earlier.since if earlier else now
    if isinstance(error, NeedsPerson):
        return Hold("refused", why, since, None)
    tries = earlier.tries + 1 if earlier and earlier.reason == error.reason and not earlier.is_stated else 0
    until = now + min(FIRST_WAIT * 1.5 ** min(tries, 50), LONGEST_WAIT)
    stated = min(error.until or 0, now + LONGEST_STATED_WAIT)
    if not has_answered and not names_a_reset(error):
        if now >= since + FIRST_CONTACT:
            advice = "No request of this Delivery has got through. Check that the server is up, and `base_url` if set."
            return Hold(error.reason, f"{why} {advice}", since, None)
        until = min(until, since + FIRST_CONTACT)
    return Hold(error.reason, why, since, math.ceil(max(until, stated)), is_stated=stated > until, tries=tries)


def names_a_reset(error: Exception) -> bool:
    """Only the right server, which knows the login, can say when its limit ends."""
    is_limit = isinstance(error, Unavailable) and error.reason == "usage_limit"
    return is_limit and (getattr(error, "until", None) or 0) > clock.now() + FIRST_CONTACT


class EndpointHealth:
    """One agent's model server, as one Delivery sees it. Changes are statements, to commit with the turn's."""

    def __init__(self, store: Store, delivery: str, agent: Agent, login: str) -> None:
        self._store = store
        self._address = (delivery, digest(f"{agent.provider} {agent.settings}".encode()))
        self.login = login
        self.has_answered = bool(store.row("SELECT 1 FROM reached WHERE delivery = ? AND endpoint = ?", *self._address))

    def shared_hold(self, earlier: Hold | None) -> Hold | None:
        """The wait that another attempt on this login has already run into."""
        row = self._store.row("SELECT hold FROM holds WHERE login = ? AND until > ?", self.login, clock.now())
        hold = msgspec.json.decode(row[0], type=Hold) if row else None
        # Until it has been answered, a Delivery finds out for itself whether it can reach the server at all.
        if hold is None or not (self.has_answered or (hold.reason == "usage_limit" and hold.is_stated)):
            return None
        return msgspec.structs.replace(hold, since=earlier.since if earlier else clock.now(), is_shared=True)

    def answered(self) -> list[Statement]:
        was_known, self.has_answered = self.has_answered, True
        return [] if was_known else [("INSERT OR IGNORE INTO reached VALUES (?, ?)", self._address)]

    def share(self, hold: Hold) -> list[Statement]:
        row = (self.login, hold.until or 0, msgspec.json.encode(hold))
        return [
            ("INSERT OR REPLACE INTO holds VALUES (?, ?, ?)", row),
            ("DELETE FROM holds WHERE until <= ?", (clock.now(),)),
        ]

    def release(self) -> list[Statement]:
        return [("DELETE FROM holds WHERE login = ?", (self.login,))]
