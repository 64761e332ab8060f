"""The way in: every check first, then the Manifest, then the worktree."""

import functools
from dataclasses import dataclass, field

from jumar.admission import workspace
from jumar.admission.fork.anchors import add_anchored
from jumar.admission.labels import checked_labels
from jumar.admission.orders import ForkOrder, Order
from jumar.admission.parts import AdmissionParts
from jumar_actors.kernel.tasks import committing
from jumar_actors.kernel.threads import import_in_thread, in_checkout_thread
from jumar_actors.storage.files import file_lock
from jumar_actors.storage.throttle import WriteThrottle
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused, io_refusal
from jumar_schemas.events import Event


@dataclass
class Admission(AdmissionParts):
    _throttle: WriteThrottle = field(default_factory=WriteThrottle.current)

    async def admit(self, order: Order) -> Activation:
        # It needs the loader and git, which are slow to import and of no use to a Runner that only inspects.
        await import_in_thread("jumar.admission.freeze")
        from jumar.admission.freeze import freeze

        if turn := self._throttle.turn(is_new=True):
            await turn
        try:
            with (await self.environment.for_labels(checked_labels(order.labels))).in_use():
                frozen = await freeze(self, order)
            if frozen.is_replay:
                return await self.prepared(frozen.activation)
            manifest = frozen.activation.manifest
            delivery, is_anchored = manifest.delivery, bool(order.lineage and order.lineage.start)
            # A cancellation must not leave this half done. After a crash, `prepared` finishes it.
            with committing():
                add = functools.partial(add_anchored, self.home, self.records) if is_anchored else self.records.add
                if not await add(frozen.activation, frozen.resources):
                    return await self.admit(order)
                try:
                    await self.prepared(frozen.activation)
                except (Refused, OSError):
                    if await self.records.withdraw(delivery):
                        await in_checkout_thread(workspace.discard_workspace, self.home, manifest)
                    raise
        except OSError as error:
            raise io_refusal(error) from error
        for notice in frozen.notices:
            self.emit(Event("notice", delivery, text=notice))
        return frozen.activation

    async def fork(self, request: ForkOrder) -> Activation:
        await import_in_thread("jumar.admission.fork.order")
        from jumar.admission.fork.order import check_replay, write_order

        try:
            if isinstance(request.id, str) and request.id.isascii() and (known := self.records.find(request.id)):
                await check_replay(self, request, known)
                return await self.prepared(known)
            source = self.records.activation(request.source).manifest
            with (await self.environment.for_labels(source.labels, is_own=source.own_environment)).in_use():
                order = await write_order(self, request)
        except OSError as error:
            raise io_refusal(error) from error
        return await self.admit(order)

    async def prepared(self, activation: Activation) -> Activation:
        """The activation, once its worktree is there, and a fork's messages."""
        delivery, manifest = activation.delivery, activation.manifest
        if manifest.fork and manifest.fork.messages:
            await self.messages.inherit(delivery, manifest.fork.messages)
        if manifest.workspace and not self.records.is_prepared(delivery):
            async with file_lock(self.home / "locks" / "admission", delivery):
                if not self.records.is_prepared(self.records.activation(delivery).delivery):
                    await (own := self.environment.of(manifest)).refresh()
                    await in_checkout_thread(workspace.prepare_workspace, self.home, manifest, own)
                    await self.records.note_prepared(delivery)
        return activation
