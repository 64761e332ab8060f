"""Who may use the server. Every token ends with the start that made it, and a browser renews its own after a restart.

Whatever takes the port while the server is down gets the old token. So a renewal also takes a cookie, which no script
can read and which the browser sends to one secret path alone. The home has only digests of tokens and cookies, since an
agent that could read them could answer its own requests.
"""

import hashlib
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

FOLDER = "web-logins"
MAX_UNUSED = 30 * 86_400
"""Seconds. A login that was not used for so long cannot be renewed."""
RENEWAL = "/login/"


class Renewal(NamedTuple):
    path: str
    proof: str
    """The digest of the cookie."""


class BrowserLogin(NamedTuple):
    token: str
    path: str
    cookie: str


class Logins:
    def __init__(self, home: Path, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        """The one that is printed."""
        # By port, or a program that holds the old port could pass a renewal on to a server at a new one.
        self._folder = home / FOLDER / str(port)
        self._live = {digest(self.token)}
        self._earlier: dict[str, Renewal] = {}
        for file in (home / FOLDER).glob("*/*"):
            with suppress(OSError, ValueError):
                if time.time() - file.stat().st_mtime > MAX_UNUSED:
                    file.unlink()
                elif file.parent == self._folder:
                    path, proof = file.read_text().split()
                    self._earlier[file.name] = Renewal(path, proof)

    def is_printed(self, token: str) -> bool:
        return digest(token) == digest(self.token)

    def admits(self, token: str) -> bool:
        if (name := digest(token)) not in self._live:
            return False
        with suppress(OSError):
            if time.time() - (file := self._folder / name).stat().st_mtime > 3600:
                file.touch()
        return True

    def has_digest(self, given: str) -> bool:
        return given in self._live or given in self._earlier

    def renewal_path(self, token: str) -> str | None:
        """Once the path has been told it is no secret, so no later start honours it."""
        if not (renewal := self._earlier.get(name := digest(token))):
            return None
        with suppress(OSError):
            (self._folder / name).unlink()
        return renewal.path

    def may_renew(self, token: str, path: str, cookie: str) -> bool:
        return self._earlier.get(digest(token)) == (path, digest(cookie))

    def new(self) -> BrowserLogin:
        """If the home cannot be written, it still lasts until this server stops."""
        token, path, cookie = (secrets.token_urlsafe(24) for _ in range(3))
        login = BrowserLogin(token, RENEWAL + path, cookie)
        self._live.add(digest(token))
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / digest(token)).write_text(f"{login.path} {digest(cookie)}")
        return login


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
