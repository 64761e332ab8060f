"""`Config`, the settings of a Runner, and the home folder that it names."""

import os
import stat
from pathlib import Path
from typing import get_args

import msgspec

from jumar.config.location import home_path
from jumar_actors.language.spelling import hint
from jumar_schemas.activation import EngineKey
from jumar_schemas.errors import Refused

_NETWORK = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "ceph", "lustre", "glusterfs", "sshfs"}


class Config(msgspec.Struct, frozen=True, kw_only=True):
    home: str | os.PathLike[str] | None = None
    """Where all state lives. By default `$JUMAR_HOME`, else the platform's folder for user state."""
    engine: EngineKey = "langgraph"
    max_agents: int = 8
    """How many agent programs may run at once; more wait their turn."""
    max_commands: int = 8
    max_pause: float = 86_400
    """Seconds for which a step may wait for its model in one pause. Past that, the Delivery is `interrupted`."""

    def __post_init__(self) -> None:
        engines = get_args(EngineKey)
        if self.engine not in engines:
            raise Refused("unknown_engine", f"There is no engine {self.engine!r}. {hint(str(self.engine), engines)}")
        for name in ("max_agents", "max_commands"):
            if type(limit := getattr(self, name)) is not int or limit < 1:
                raise Refused("invalid_config", f"{name} must be a whole number of at least 1, not {limit!r}.")
        if type(self.max_pause) not in (int, float) or not self.max_pause >= 0:
            raise Refused("invalid_config", f"max_pause must be a number of seconds, not {self.max_pause!r}.")
        if not isinstance(self.home, str | os.PathLike | None):
            raise Refused("invalid_config", f"home must be a path, not {self.home!r}.")


def make_home(config: Config) -> Path:
    """The home's real path. It is created if needed, and closed to other users."""
    home = home_path(config.home)
    try:
        str(home).encode()
        _refuse_network(home)
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (mode := home.stat().st_mode) & (stat.S_IRWXG | stat.S_IRWXO):
            if mode & stat.S_ISVTX:
                raise PermissionError(0, "it is shared between users")
            home.chmod(mode & stat.S_IRWXU)
    except (OSError, UnicodeError) as error:
        why = "its name is not UTF-8" if isinstance(error, UnicodeError) else error.strerror
        raise Refused(
            "storage_error", f"Cannot use {home} as Jumar's home: {why}. Set JUMAR_HOME to a folder of your own."
        ) from None
    return home


def _refuse_network(home: Path) -> None:
    """SQLite's write-ahead log needs shared memory, so access from a second machine would damage the stores."""
    import psutil

    above = [mount for mount in psutil.disk_partitions(all=True) if home.is_relative_to(mount.mountpoint)]
    # Of two mounts on one folder, the later hides the earlier.
    for mount in sorted(above, key=lambda mount: len(mount.mountpoint))[-1:]:
        if mount.fstype.removeprefix("fuse.") in _NETWORK:
            raise Refused(
                "storage_error",
                f"Cannot use {home} as Jumar's home: it is on a network file system ({mount.fstype}), where SQLite is "
                "not safe. Set JUMAR_HOME to a folder on a local disk. The repository may stay where it is.",
            )
