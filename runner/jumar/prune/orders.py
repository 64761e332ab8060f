"""From the arguments of `system.prune` to an order."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from jumar_actors.kernel import clock
from jumar_actors.language import durations
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter, PruneOrder
from jumar_schemas.reports import Status

Age: TypeAlias = timedelta | float | str | datetime


def order_of(
    older_than: Age | None,
    ids: Sequence[str] | None,
    statuses: Sequence[Status] | None,
    workflow: str | None,
    repo: str | os.PathLike[str] | None,
    *,
    all: bool,
    works: bool,
    force: bool,
    dry_run: bool,
) -> PruneOrder:
    if isinstance(ids, str) or isinstance(statuses, str):
        raise Refused("invalid_argument", "`ids` and `statuses` are lists of texts.")
    if workflow == "" or repo == "":  # an empty variable must not widen a prune
        raise Refused("invalid_argument", "`workflow` and `repo` cannot be empty. Give a value, or leave it out.")
    ids, statuses = None if ids is None else tuple(ids), None if statuses is None else tuple(statuses)
    is_empty = () in (ids, statuses)  # nor must a list that came out empty
    chosen = Filter(statuses=statuses or (), workflow=workflow, repo=None if repo is None else os.fspath(repo))
    is_narrow = is_empty or bool(ids) or chosen != Filter()
    has_criteria = is_narrow or older_than is not None or all
    if works and (is_narrow or not has_criteria):
        raise Refused("invalid_argument", "`works` goes with `older_than` or `all`, and with no other choice.")
    return PruneOrder(
        chosen=chosen if has_criteria and not is_empty else None,
        deliveries=() if is_empty else ids or (),
        before=None if older_than is None else _moment(older_than),
        works=works,
        force=force,
        dry_run=dry_run,
    )


def _moment(given: Age) -> datetime:
    try:
        if isinstance(given, datetime):
            return given.astimezone(UTC)
        age = durations.parse(given) if isinstance(given, str) else given
        age = age if isinstance(age, timedelta) else timedelta(seconds=age)
        if age >= timedelta() and not isinstance(given, bool):
            return datetime.fromtimestamp(clock.now(), UTC) - age
    except (TypeError, ValueError, OverflowError):
        pass
    kinds = 'a timedelta, a number of seconds, a text such as "30d", or a datetime'
    raise Refused("invalid_argument", f"`older_than` is {kinds}, and not {given!r:.80}.")
