"""What is said and done about another owner: one that is stopped, and one that died and left commands running."""

from jumar_actors.coordinator.ledger import Ledger
from jumar_actors.coordinator.peers import Peers
from jumar_actors.kernel.threads import import_in_thread, in_process_thread
from jumar_schemas.channels.coordinator_host import ReadOrphans
from jumar_schemas.events import Event
from jumar_schemas.wording import either


async def wake_if_stopped(peers: Peers, ledger: Ledger, delivery: str) -> None:
    """Only the owner can carry out a cancellation, and one that is stopped would never hear of it."""
    record = ledger.read(delivery)
    if record.owner and not ledger.is_mine(record) and ledger.is_driven(delivery, record):
        await import_in_thread("jumar_actors.system.stopped_owner")
        from jumar_actors.system.stopped_owner import wake

        if pid := await in_process_thread(wake, record.owner):
            text = f"Process {pid}, which drives {delivery}, was stopped, as by Ctrl-Z. It was woken to cancel it."
            peers.emit(Event("notice", delivery, text=text))


async def about_orphans(peers: Peers, delivery: str) -> str | None:
    """For the report of an interrupted Delivery."""
    if not (orphans := await peers.host.call(ReadOrphans(delivery))):
        return None
    wait = either(f"To wait for it instead: jumar resume {delivery} --wait", "You may wait for it first.")
    lines = [f"Its driver has died, but `{each.command}` still runs, as process {each.pid}." for each in orphans]
    return "\n".join([*lines, f"A resume or a cancel ends that. {wait}"])


async def announce_orphans(peers: Peers, delivery: str) -> None:
    """Just before they are killed."""
    for each in await peers.host.call(ReadOrphans(delivery)):
        text = f"`{each.command}` was still running, as process {each.pid}, though its driver had died. Ending it now."
        peers.emit(Event("notice", delivery, text=text))
