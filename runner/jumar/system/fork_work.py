"""Which Work a fork belongs to."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from jumar.prune.works import Works
from jumar_schemas.activation import Activation
from jumar_schemas.events import Emit, Event
from jumar_schemas.wording import either

if TYPE_CHECKING:
    from jumar.work import WorkCore


async def fork_in_work(
    admit: Callable[[], Awaitable[Activation]],
    work: str | None,
    works: Works,
    core: Callable[[], "WorkCore"],
    emit: Emit,
) -> Activation:
    """The one that is named, else its source's. There it is a child of the source's Execution."""
    if work is not None:
        from jumar.work.records import check_open

        check_open(named := await core().get(work))
        work = named.id
    activation = await admit()
    fork = activation.manifest.fork
    source = await works.reference(fork.source) if fork else None
    if work is None and source and not await works.reference(activation.delivery):
        if source.is_open:
            work = source.work
        else:
            why = f"Its source's Work, {source.work}, is closed, so this fork is in none."
            why += either(" See: jumar work reopen --help", "")
            emit(Event("notice", activation.delivery, text=why))
    if work is not None:
        parent = source.execution if source and source.work == work else None
        await core().attach(work, "delivery", {"id": activation.delivery}, parent=parent)
    return activation
