"""Host -> Custody: questions about paths. They change nothing."""

from jumar_schemas.channels.host_custody import HostToCustody
from jumar_schemas.workspace import Savepoint


class SavedPaths(HostToCustody[tuple[str, ...]], frozen=True):
    """Every file of a savepoint, as `os.fsdecode` spells it."""

    savepoint: Savepoint


class UnignoredPaths(HostToCustody[tuple[str, ...]], frozen=True):
    """Those of these that neither git nor `scratch` ignores. They need not exist; a folder's ends in a slash."""

    paths: tuple[str, ...]


class ChangedPaths(HostToCustody[tuple[str, ...]], frozen=True):
    """The printable path of every file that differs between two savepoints."""

    old: Savepoint
    new: Savepoint
