"""Which of a project's files say what its database holds. Blocking. These are guesses from names and texts."""

import re
from collections.abc import Mapping

from jumar_actors.git.objects import GITLINK, Objects

_MIGRATION = re.compile(
    rb"(.*/)?(migrations?|migrate|alembic/versions|drizzle)/(?!meta/)(.*/)?(?!__init__|README)[^/]+", re.DOTALL
)
_WHOLE_SCHEMA = re.compile(rb".*(schema|structure|init|tables?|ddl).*\.sql|.*\.prisma|.*schema\.rb", re.DOTALL)
_BY_NAME = re.compile(
    rb".*(?<![a-z])(schemas?|models?|entit(y|ies)|seeds?|fixtures?|db|database)(?![a-z]).*|.*\.(sql|prisma|[ct]sv)",
    re.DOTALL | re.IGNORECASE,
)
_BY_TEXT = re.compile(
    rb"(create|alter) +table|insert +into|\bmapped_column|\bColumn\(|models\.Model|@Entity|(sqlite|pg|create)_?Table",
    re.IGNORECASE,
)
_NEVER = re.compile(rb".*\.(md|rst)|(.*/)?test_[^/]*|.*[._](test|spec)\.\w+", re.DOTALL)


def changed(objects: Objects, baseline: str, tree: str) -> dict[bytes, str]:
    """With their ids in `tree`. One that was deleted has an empty id."""

    def is_schema(path: bytes, texts: list[str]) -> bool:
        if _NEVER.fullmatch(path):
            return False
        return bool(_MIGRATION.fullmatch(path) or _BY_NAME.fullmatch(path)) or any(
            _BY_TEXT.search(objects.content(each)) for each in texts
        )

    return {
        change.path: change.new.id if change.new else ""
        for change in objects.changes(baseline, tree)
        if is_schema(change.path, [each.id for each in (change.old, change.new) if each and each.mode != GITLINK])
    }


def once_migrated(
    objects: Objects, baseline: str, then: Mapping[bytes, str], now: Mapping[bytes, str]
) -> dict[bytes, str]:
    """What a database has after a tool has applied what is new. It skips one that it has seen, even if edited."""
    seen = _seen(objects, baseline, then, now)
    return {path: each for path, each in now.items() if path not in seen} | {
        path: then[path] for path in seen & then.keys()
    }


def unapplied(
    objects: Objects, baseline: str, then: Mapping[bytes, str], now: Mapping[bytes, str], *, with_new: bool
) -> set[bytes]:
    """The migrations that have changed since a database was given them. Also those that it lacks, if asked."""
    differ = {path for path in {*then, *now} if then.get(path) != now.get(path)}
    if with_new:
        return {path for path in differ if _MIGRATION.fullmatch(path) or _WHOLE_SCHEMA.fullmatch(path)}
    return differ & _seen(objects, baseline, then, now)


def _seen(objects: Objects, baseline: str, then: Mapping[bytes, str], now: Mapping[bytes, str]) -> set[bytes]:
    migrations = set(filter(_MIGRATION.fullmatch, {*then, *now}))
    at_first = objects.find(baseline, migrations)
    return {path for path in migrations if then.get(path, path in at_first)}
