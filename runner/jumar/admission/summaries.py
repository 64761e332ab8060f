"""A short row for each Manifest: the text that a search reads, the source of a fork, and the package's file."""

from typing import NamedTuple

from jumar_actors.storage.store import Store
from jumar_schemas.errors import Refused

MAX_SEARCH = 500
# What a search looks in. A line break parts the texts, so no word of a search spans two.
_SUMMARY = """INSERT INTO summaries SELECT position, lower(delivery || char(10) || workflow
        || ifnull(char(10) || substr(json_extract(body, '$.workspace.publish'), length('refs/heads/') + 1), '')
        || ifnull((SELECT group_concat(char(10) || json_extract(value, '$[0]') || '=' || json_extract(value, '$[1]'),
            '') FROM json_each(body, '$.labels')), '')
        || ifnull((SELECT group_concat(char(10) || atom, '') FROM json_tree(json_extract(body, '$.inputs'))
            WHERE type IN ('text', 'integer', 'real')), '')
    ), json_extract(body, '$.fork.source'), NULL
    FROM (SELECT *, CASE WHEN json_valid(CAST(manifest AS TEXT)) THEN CAST(manifest AS TEXT) END AS body
        FROM manifests {})"""
SUMMARY_TABLES = (
    "CREATE TABLE summaries (position INTEGER PRIMARY KEY, text TEXT NOT NULL, source TEXT, package TEXT)",
    "CREATE INDEX forks ON summaries (source) WHERE source IS NOT NULL",
    _SUMMARY.format(""),
    f"""CREATE TRIGGER add_summary AFTER INSERT ON manifests BEGIN
        {_SUMMARY.format("WHERE position = NEW.position")};
    END""",
    """CREATE TRIGGER drop_summary AFTER DELETE ON manifests BEGIN
        DELETE FROM summaries WHERE position = OLD.position;
    END""",
)
_KNOWN = "is_prepared AND delivery NOT IN (SELECT delivery FROM condemned)"


def matching(search: str) -> tuple[str, tuple[str, ...]]:
    """A condition on `text` that asks for each word, and its values."""
    if not (isinstance(search, str) and search.isprintable() and len(search) <= MAX_SEARCH):
        raise Refused("invalid_argument", f"A search is one line of text, of at most {MAX_SEARCH} characters.")
    conditions, values = zip(*map(_has, dict.fromkeys(search.split() or [search])), strict=True)
    return " AND ".join(conditions), values


def _has(word: str) -> tuple[str, str]:
    """SQLite knows the case of ASCII letters only, so GLOB is told the others."""
    if all(letter.isascii() or letter.lower() == letter.upper() for letter in word):
        return "instr(text, ?)", word.lower()

    def either_case(letter: str) -> str:
        cases = {letter.lower()} if letter.isascii() else {letter, letter.lower(), letter.upper()}
        cases = {each for each in cases if len(each) == 1}
        return f"[{''.join(sorted(cases))}]" if len(cases) > 1 or letter in "*?[" else cases.pop()

    return "text GLOB ?", f"*{''.join(map(either_case, word))}*"


class PackageUse(NamedTuple):
    """The latest Delivery of one package in one repository, forks aside."""

    delivery: str
    workflow: str
    repo: str | None
    file: str | None
    """None unless the command line or the page read it from a file of the user's."""


class Summaries:
    def __init__(self, store: Store) -> None:
        self._store = store

    def forks_of(self, delivery: str) -> list[str]:
        """Oldest first. A fork that is older than the Delivery came from another, which had this id and was pruned."""
        query = f"""SELECT delivery FROM summaries CROSS JOIN manifests USING (position) WHERE source = ?1 AND {_KNOWN}
            AND position > (SELECT position FROM manifests WHERE delivery = ?1) ORDER BY position"""
        return [each for (each,) in self._store.rows(query, delivery)]

    def uses(self) -> list[PackageUse]:
        """Newest first."""
        query = f"""SELECT delivery, workflow, repo, package, max(position) AS latest
            FROM manifests JOIN summaries USING (position) WHERE source IS NULL AND {_KNOWN}
            GROUP BY workflow, repo, package ORDER BY latest DESC"""
        return [PackageUse(*row[:-1]) for row in self._store.rows(query)]

    async def note_package(self, delivery: str, file: str) -> None:
        update = "UPDATE summaries SET package = ? WHERE position = (SELECT position FROM manifests WHERE delivery = ?)"
        await self._store.write((update, (file, delivery)))
