"""From a recorded proposal to the settlement. Each stage replays its fact, so a crash between any two costs nothing."""

import secrets

from jumar_actors.coordinator.ledger import Ledger
from jumar_actors.coordinator.peers import Peers
from jumar_actors.coordinator.status import shown
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.coordinator_custody import Preserve, Publish, RetireCustody
from jumar_schemas.channels.coordinator_host import RetireThread
from jumar_schemas.channels.coordinator_invocation import InspectActions, RetireActions
from jumar_schemas.ending import Proposal, Settlement
from jumar_schemas.events import Event
from jumar_schemas.reports import Error, Report


async def settle(peers: Peers, ledger: Ledger, manifest: Manifest, proposal: Proposal) -> Report:
    delivery, ending = manifest.delivery, proposal.ending
    preserved = await peers.custody.call(Preserve(delivery, manifest, proposal.savepoint))
    published = await peers.custody.call(Publish(delivery, manifest, ending.status == "success"))
    if (authorization := ledger.read(delivery).authorization) is None:
        await ledger.authorize(delivery, authorization := secrets.token_hex(16))
    facts = (
        await peers.host.call(RetireThread(delivery, authorization)),
        await peers.invocation.call(RetireActions(delivery, authorization)),
        await peers.custody.call(RetireCustody(delivery, manifest, authorization)),
        await ledger.retire(delivery, authorization),
    )
    kept = preserved.kept and f"Files that no step had committed are kept at {preserved.kept}"
    report = Report(
        delivery,
        ending.status,
        proposal.progress.path,
        proposal.progress.results,
        outputs=ending.outputs,
        reason="\n".join(part for part in (ending.reason, kept) if part) or None,
        worktree=manifest.workspace.worktree if manifest.workspace else None,
        publication=published.publication,
        usage=shown(await peers.invocation.call(InspectActions(delivery))),
        error=Error("publication_conflict", published.why) if published.why else ending.error,
    )
    await ledger.settle(delivery, Settlement(report, facts))
    peers.emit(Event("settled", delivery, text=report.status))
    return report
