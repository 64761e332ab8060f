"""The agenda: the Deliveries that a scheduler should look at, each with the time from which it should.

An entry is only a reason to look. Each new reason gives it a new position, so a scheduler that reads on from its
bookmark meets it once, and one that leaves it alone does not meet it again.
"""

from jumar_actors.storage.store import Statement
from jumar_schemas.reports import Pending

TABLES = (
    "CREATE TABLE agenda (position INTEGER PRIMARY KEY AUTOINCREMENT, delivery TEXT NOT NULL UNIQUE, at REAL NOT NULL)",
    "CREATE INDEX times ON agenda (at)",
    # How far the admissions and the inbox have been copied to the agenda.
    "CREATE TABLE copied (arrivals INTEGER NOT NULL, mail INTEGER NOT NULL)",
    "INSERT INTO copied VALUES (0, 0)",
    "CREATE TABLE detached (delivery TEXT PRIMARY KEY, keeper TEXT, max_pause REAL) WITHOUT ROWID",
    "CREATE INDEX keepers ON detached (keeper)",
    "CREATE INDEX owners ON deliveries (owner) WHERE owner IS NOT NULL",
    """CREATE TRIGGER off_the_agenda AFTER UPDATE OF settlement ON deliveries BEGIN
        DELETE FROM agenda WHERE delivery = new.delivery; DELETE FROM detached WHERE delivery = new.delivery;
    END""",
    # Format 1 has deadlines only inside its requests. The first look puts each in its place.
    """INSERT INTO agenda SELECT NULL, delivery, 0 FROM deliveries
        WHERE status IN ('waiting', 'intervention') AND instr(CAST(pending AS TEXT), '"expires_at":"')""",
)
NOBODY = "nobody"
"""The owner of a Delivery that a scheduler was driving when it stopped. Like a dead one, it leaves an orphan."""


def first_deadline(pending: tuple[Pending, ...]) -> float | None:
    return min((each.expires_at.timestamp() for each in pending if each.expires_at), default=None)


def renew(delivery: str, at: float | None) -> Statement:
    """For an owner that lets go. An earlier entry stands, since the owner may not have seen its reason."""
    sql = """REPLACE INTO agenda SELECT NULL, ?1, at FROM (
        SELECT min(at) AS at FROM (SELECT at FROM agenda WHERE delivery = ?1 UNION ALL SELECT ?2)
    ) WHERE at IS NOT NULL"""
    return sql, (delivery, at)
