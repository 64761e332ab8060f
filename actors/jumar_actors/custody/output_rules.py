"""What becomes of each builder's output before a program runs. No file is touched here."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from jumar_actors.custody.facts import Built, OutputRecord
from jumar_schemas.channels.host_custody import Builder, ClearOutput


def aged(record: OutputRecord, sharing: Collection[bytes] | None = None) -> OutputRecord:
    """After the files have changed, or an agent may have built from a draft of them. Or only for these entries."""
    built = tuple(
        replace(each, state="old")
        if each.state == "fresh" and (sharing is None or not each.entries.isdisjoint(sharing))
        else each
        for each in record.built
    )
    return replace(record, built=built, is_stale=True)


def with_old_data(built: Built, files: str, schema: Mapping[bytes, str]) -> Built:
    """A step's data may be the run's work, so it is output only if its schema has changed or its step runs again."""
    is_work = built.builder.kind == "command" and not built.output
    is_old = built.schema != schema if is_work else built.files != files
    return replace(built, output=built.output | built.data) if is_old and built.state == "old" else built


def can_run_again(built: Built, order: ClearOutput) -> bool:
    return built.builder.place in order.places and not built.builder.only_follows


def lasting(built: Sequence[Built], order: ClearOutput) -> set[bytes]:
    """The entries that the program may need, and that are not to be made again."""
    again = [each for each in built if can_run_again(each, order) and (each.output or each.builder.kind == "setup")]
    to_build = {entry for each in again if each.has_code and each.state != "fresh" for entry in each.output}
    found: set[bytes] = set()
    for each in (each for each in built if each not in again):
        if each.builder.kind != "check":
            found |= each.entries - withheld([each], order) - (set() if each.builder.is_kept else to_build)
        elif order.purpose == "other" and order.builder.kind != "setup":  # it may report what a test recorded
            found |= each.data.difference(*(other.entries for other in again))
    return found


def withheld(built: Sequence[Built], order: ClearOutput) -> set[bytes]:
    """The old output of earlier steps that cannot run again. It is not tested or shipped. If built, nothing gets it."""
    steps = (each for each in built if each.builder.kind != "check" and not each.builder.is_kept)
    old = (each for each in steps if each.state != "fresh" and not can_run_again(each, order))
    return {entry for each in old if order.purpose != "other" or _is_built(each) for entry in each.output}


def lacking(record: OutputRecord, order: ClearOutput) -> set[bytes]:
    """What the program runs without. A second build is not fit to ship if the first was signed or held a secret."""
    if order.purpose != "ship":
        return withheld(record.built, order) - record.stamps.keys()
    with_secret = [each for each in record.built if each.had_secret]
    made_again = (each.output for each in with_secret if each.state == "fresh" and not each.is_rebuilt)
    without_secret = rebuilt(with_secret).difference(*made_again)
    return (withheld(record.built, order) - (record.stamps.keys() - rebuilt(record.built))) | without_secret


def rebuilt(built: Sequence[Built]) -> set[bytes]:
    return {entry for each in built if each.is_rebuilt for entry in each.output}


def _is_built(built: Built) -> bool:
    return built.builder.is_build and built.has_code


def is_for_later(built: Built, order: ClearOutput) -> bool:
    """Later steps may need this very output, so it is set aside and not removed."""
    return built.builder.kind == "command" or (built.builder.kind == "setup" and not can_run_again(built, order))


def is_due(old: Built, staying: Collection[bytes], order: ClearOutput, schema: Mapping[bytes, str]) -> bool:
    """Whether it must run again, whatever else is removed."""
    has_more_to_migrate = _can_migrate(old, order, is_empty=False) and old.schema != schema
    is_outdated = old.output.difference(staying) or old.builder.is_unseen or has_more_to_migrate
    return bool(is_outdated) and can_run_again(old, order)


def on_new_servers(record: OutputRecord, order: ClearOutput) -> OutputRecord:
    """A database server that has started again may have lost its tables."""
    if not (order.servers and record.servers and order.servers.start != record.servers):
        return record
    is_empty = order.servers.start_empty
    built = tuple(
        replace(each, state="due") if _can_migrate(each, order, is_empty=is_empty) and not each.data else each
        for each in record.built
    )
    return replace(record, built=built, servers=order.servers.start, applied=None if is_empty else record.applied)


def _can_migrate(built: Built, order: ClearOutput, *, is_empty: bool) -> bool:
    """Whether running it again brings a database up to date, and the program will not do that itself."""
    builder = built.builder
    does_so = builder.migrates == "what is new" or (is_empty and builder.migrates is not None)
    return does_so and can_run_again(built, order) and not order.builder.migrates


def once_removed(built: Built, gone: set[bytes], staying: set[bytes], order: ClearOutput) -> Built | None:
    if built.state != "old":
        return built
    if built.builder.kind == "check":
        entries = built.entries & staying
        return replace(built, entries=entries, output=built.output & staying) if entries else None
    return replace(built, state="due") if built.entries & gone and can_run_again(built, order) else built


def once_back(built: Built, entries: set[bytes], anew: set[bytes]) -> Built:
    """After these entries were set aside. A build that failed is tried again from its old output."""
    return _without(replace(built, state="old") if built.entries & entries else built, anew)


def next_build(record: OutputRecord, order: ClearOutput) -> Builder | None:
    due = [each for each in record.built if each.state == "due" and each.builder.place in order.places]
    if not (first := min(due, key=lambda each: order.places.index(each.builder.place), default=None)):
        return None
    # An agent's migration must not reach a server that is not the workflow's own.
    is_risky = first.builder.migrates and first.schema != record.schema and not order.servers
    return replace(first.builder, is_offline=True) if is_risky else first.builder


def has_skipped(own: Built, there: Collection[bytes]) -> bool:
    """Yarn runs no build of a package that it finds installed."""
    missing = own.output.difference(there)
    is_much = (missing and missing == own.output) or any(entry.endswith(b"/") for entry in missing)
    return bool(is_much and own.packages) and not own.is_second_try and own.builder.kind == "setup"


def without_last_run(built: Sequence[Built], order: ClearOutput) -> list[Built]:
    """A command that runs again on other files makes its output anew, whatever later commands added to that."""
    left, freed = [], frozenset[bytes]()
    for each in built:
        runs_now = (
            each.builder.name in order.repeats and each.state != "fresh" and not _feeds_others(each, built, order)
        )
        if runs_now and each.builder.kind == "command" and each.output and not (each.has_code or each.data):
            left.append(replace(each, state="fresh"))  # it may add rows to its tables
        elif runs_now:
            freed |= each.entries
        elif each.builder.kind == "setup" or not each.entries & freed:
            left.append(each)
        elif each.entries - freed:
            left.append(_without(each, freed))
    return left


def _feeds_others(first: Built, built: Sequence[Built], order: ClearOutput) -> bool:
    """A later build, such as a packing step, is about to run again and may need its output."""
    ranks = [order.places.index(each.builder.place) for each in built if each.output and can_run_again(each, order)]
    return can_run_again(first, order) and order.places.index(first.builder.place) < max(ranks, default=0)


def _without(built: Built, entries: Collection[bytes]) -> Built:
    left = built.entries.difference(entries)
    return replace(built, entries=left, output=built.output & left, data=built.data & left)
