"""The Operator's operations. All but `resolve` take an exact id, and raise `Refused` if the home has no such one."""

from jumar.operator.owners import Owners
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused
from jumar_schemas.history import ArtifactVersion, Diff, Filter, Page, Row, Timeline, Transcript
from jumar_schemas.reports import Status

EVERYTHING = Filter()
MAX_CANDIDATES = 10
PAGE_OF_PATCH = 1 << 20


class Operator:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners

    def resolve(self, prefix: str) -> str:
        """The id itself if there is one, or else the only one that starts so."""
        records = self._owners.admission
        found = records.catalogue.starting_with(prefix, MAX_CANDIDATES + 1) if prefix and prefix.isascii() else []
        if not found or (found[0] != prefix and records.is_condemned(prefix)):
            raise records.unknown(prefix)
        if len(found) == 1 or found[0] == prefix:
            return found[0]
        listed = ", ".join(found[:MAX_CANDIDATES]) + (", ..." if len(found) > MAX_CANDIDATES else "")
        raise Refused("ambiguous_delivery", f"Several Deliveries start with {prefix!r}: {listed}. Give more of the id.")

    def activation(self, delivery: str) -> Activation:
        """Its Manifest and its workflows. Unlike the System's, this makes no worktree."""
        return self._owners.admission.activation(delivery)

    async def page(self, chosen: Filter = EVERYTHING, *, limit: int = 100, before: int | None = None) -> Page:
        """Newest first."""
        raise NotImplementedError

    async def row(self, delivery: str) -> Row:
        raise NotImplementedError

    async def counts(self) -> dict[Status, int]:
        """How many Deliveries have each status."""
        raise NotImplementedError

    async def timeline(self, delivery: str) -> Timeline:
        raise NotImplementedError

    async def transcript(self, delivery: str, attempt: str) -> Transcript:
        """`attempt` is a key from the timeline."""
        raise NotImplementedError

    async def diff(self, delivery: str, key: str | None = None, *, limit: int | None = PAGE_OF_PATCH) -> Diff:
        """What the Delivery has committed so far, or what the visit or attempt with this key changed."""
        raise NotImplementedError

    async def artifacts(self, delivery: str) -> list[ArtifactVersion]:
        """Every version, oldest first."""
        raise NotImplementedError

    async def revision(self, delivery: str | None = None) -> str:
        """Differs once this Delivery, or the home, has changed. Take it before you read what it is to cover."""
        raise NotImplementedError

    async def changed(self, since: str, delivery: str | None = None) -> str:
        """Wait until the revision is another, and give that."""
        raise NotImplementedError
