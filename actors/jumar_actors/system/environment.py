"""What child processes inherit, and what they must not.

A Delivery's variables are the process's own, or those that the embedding host gives for its labels. The Host and
Custody read them from its `Environment`. Admission and the adapters, which look for keys and logins in many places,
read them from `shell()` while that Environment is `in_use`.
"""

# ruff: noqa: SLF001 - an Environment makes narrower copies of itself
import copy
import functools
import logging
import os
import re
import traceback
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Self, TypeAlias, TypeVar
from urllib.parse import quote, unquote_to_bytes
from weakref import WeakValueDictionary

from jumar_actors.kernel.time_limits import time_limit
from jumar_actors.system import functions, secret_files
from jumar_actors.system.secret_values import SHORTEST_SECRET, blanked, looks_secret, secrets_in, secrets_of
from jumar_schemas.activation import Manifest
from jumar_schemas.base import Pairs
from jumar_schemas.errors import Refused

T = TypeVar("T")
EnvironmentSource: TypeAlias = Callable[[dict[str, str]], Awaitable[Mapping[str, str]] | Mapping[str, str]]
"""The host's function from a Delivery's labels to its variables."""
_RawVariables: TypeAlias = tuple[tuple[str | bytes, str | bytes], ...]

# From `git rev-parse --local-env-vars`, and the namespace. Under a git hook they point into the user's repository.
GIT_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("ALTERNATE_OBJECT_DIRECTORIES", "CONFIG", "CONFIG_PARAMETERS", "CONFIG_COUNT", "OBJECT_DIRECTORY", "DIR"),
        *("WORK_TREE", "IMPLICIT_WORK_TREE", "GRAFT_FILE", "INDEX_FILE", "NO_REPLACE_OBJECTS", "REPLACE_REF_BASE"),
        *("PREFIX", "INTERNAL_SUPER_PREFIX", "SHALLOW_FILE", "COMMON_DIR", "NAMESPACE"),
    )
)
_KEY_NAME = re.compile(
    r"(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE|PAT|HEADERS|BEARER_TOKEN_\w+)$", re.IGNORECASE
)
_OPENS_KEYS = ("SSH_AUTH_SOCK",)
_REFERENCE = re.compile(r"\x1f(\S+) #(\d+)\x1f")
_NO_HOME = "/nonexistent"
ASK_TIMEOUT = 60.0
"""Seconds for the host's `environment`. No step's timeout covers it."""
_shell: ContextVar[Mapping[str, str] | None] = ContextVar("jumar shell", default=None)
_IN_USE_ALREADY = nullcontext()


def is_secret_name(variable: str) -> bool:
    """Whether a variable that a Provider's settings pass on is one of its keys."""
    return bool(_KEY_NAME.search(variable))


def shell() -> Mapping[str, str]:
    """The variables of the Environment that is in use, or else the process's."""
    return os.environ if (variables := _shell.get()) is None else variables


def user_path(name: str = "") -> Path:
    """A path in the home folder of `shell()`. A Delivery that was given no HOME must not find the host's logins."""
    return Path(os.path.expanduser("~") if shell() is os.environ else shell().get("HOME") or _NO_HOME, name)


def environment_missing() -> Refused:
    why = "The Delivery gets its variables from the program that admitted it, and must not get those of this process."
    return Refused("code_missing", f"{why} It goes on in a program that passes `environment` to jumar.open.")


class Environment:
    """Variables, with the secrets among them set apart. No step gets `credentials`, which are the Providers' keys."""

    def __init__(self, credentials: Iterable[str], source: EnvironmentSource | None = None) -> None:
        self.source = source
        self.given: Mapping[str, str] | None = None
        """The variables, unless they are the process's."""
        self._credentials = frozenset(credentials)
        self._declared: frozenset[str] = frozenset()
        self._allowed: tuple[str, ...] = ()
        self._labels: Pairs = ()
        self._is_fetched = False
        self._secrets: list[str] | None = None
        self._nonce = ""
        self._lacks_secrets = False
        self._project = secret_files.Project()
        self._in_files: dict[str, str] = {}
        self._live: WeakValueDictionary[str, Environment] = WeakValueDictionary()

    @classmethod
    def empty(cls) -> Self:
        environment = cls(())
        environment.given = {}
        return environment

    @property
    def variables(self) -> Mapping[str, str]:
        return shell() if self.given is None else self.given

    def also_hiding(self, credentials: Iterable[str], declared: Iterable[str] = ()) -> Self:
        """For one run or turn. It reads the secrets once, whereas the Runner's own reads them anew at each use."""
        narrower = copy.copy(self)
        narrower._credentials = self._credentials.union(credentials)
        narrower._declared = self._declared.union(declared)
        narrower._note_secrets()
        return narrower

    def allowing(self, names: Iterable[str]) -> Self:
        """`for_agent` lets these through."""
        if (allowed := tuple(names)) == self._allowed:
            return self
        wider = copy.copy(self)
        wider._allowed = allowed
        return wider

    def of(self, manifest: Manifest) -> "Environment":
        """A Delivery's own. The actors share it, so that each blanks every secret that any step was given."""
        if (own := self._live.get(manifest.delivery)) is not None and own._nonce == manifest.nonce:
            own._note_secrets()
            return own
        own = self._for(manifest.labels, manifest.own_environment).also_hiding(manifest.credentials, manifest.secrets)
        own._nonce = manifest.nonce
        if space := manifest.workspace:
            is_deep = any("/" in each or "**" in each for each in space.copy)
            own._project = secret_files.Project(space.repo, space.worktree, is_deep)
        self._live[manifest.delivery] = own
        return own

    def of_running(self, delivery: str) -> "Environment":
        """The one that `of` gave to the Host. Once the run is over, a host's variables are no longer known."""
        return self._live.get(delivery) or self._for((), False)

    async def for_labels(self, labels: Pairs, *, is_own: bool = False) -> "Environment":
        """For a Delivery that is being admitted."""
        own = self._for(labels, is_own)
        await own.refresh()
        return own

    async def for_blanking(self, manifest: Manifest) -> "Environment":
        """For a text from outside, which must also pass `check_can_blank`."""
        if not self.source:
            own = self.also_hiding(manifest.credentials, manifest.secrets)
            own._lacks_secrets = manifest.own_environment
            return own
        own = self.of(manifest)
        await own.refresh()
        return own

    def check_can_blank(self, value: object, schema: str = "") -> None:
        """Refuses a text that may hold a secret which is not known here. One that the schema spells out holds none."""
        if not self._lacks_secrets:
            return
        if isinstance(value, list | dict):
            for item in (*value, *(value.values() if isinstance(value, dict) else ())):
                self.check_can_blank(item, schema)
        elif isinstance(value, str) and len(value) >= SHORTEST_SECRET and value not in schema:
            why = "This process does not know the Delivery's secrets, so it cannot blank them, and stores no free text."
            raise Refused("code_missing", f"{why} Send it through a program that passes `environment` to jumar.open.")

    def read_files(self) -> None:
        """Blank the secrets in the user's usual files too. A login, as by `setup`, may have just added one."""
        self.hide(secret_files.usual_values(self._project, self.variables))

    def for_caretaker(self) -> dict[str, object]:
        """What another process needs in order to blank as this does."""
        variables = secret_files.locating(self.variables)
        return {"secrets": self.secrets(), "project": self._project, "variables": variables}

    def hide(self, in_files: Mapping[str, str]) -> None:
        """Blank these secrets too. Each comes with its file."""
        if in_files.keys() - self._in_files.keys():
            self._in_files = {**self._in_files, **in_files}
            self._note_secrets()

    def origin(self, secret: str) -> str:
        return self.secret_names().get(secret) or self._in_files.get(secret, "an earlier key")

    async def refresh(self) -> None:
        """Ask the host again, if the variables come from there. Raises `Refused`."""
        if self.source:
            self.given, self._is_fetched = await _ask(self.source, self._labels), True
            self._note_secrets()
        elif self.given is not None:
            raise environment_missing()

    async def fetch_if_possible(self) -> None:
        """For reading and for ending a Delivery, which must work even when its tenant is gone."""
        if self.source and not self._is_fetched:
            with suppress(Refused):
                await self.refresh()

    def in_use(self) -> AbstractContextManager[None]:
        return _IN_USE_ALREADY if _shell.get() is self.given else _using(self.given)

    def for_child(self) -> dict[str, str]:
        return _inherited(self._raw_variables(), self._credentials).copy()

    def for_agent(self) -> dict[str, str]:
        def is_secret(name: str, value: str) -> bool:
            is_route = _is_route(name) and name not in self._declared
            return not is_route and (name in self._declared or name in _OPENS_KEYS or looks_secret(name, value))

        inherited = self.for_child().items()
        return self.without_secrets({k: v for k, v in inherited if k in self._allowed or not is_secret(k, v)})

    def without_secrets(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Leaves out those that hold a secret which is not allowed, whatever their own names."""
        allowed = {text for name in self._allowed for text in self._secrets_of(name)}
        if self._in_files:  # a variable has one of these only if the workflow put it there
            allowed |= self._in_files.keys() - self.secret_names().keys()
        withheld = [secret for secret in self.secrets() if secret not in allowed]
        holders = {name for secret in withheld for name, value in variables.items() if secret in value}
        holders = {name for name in holders if name not in self._allowed and not _is_route(name)}
        return {name: value for name, value in variables.items() if name not in holders}

    def secrets(self) -> list[str]:
        """The longest first."""
        return sorted(self.secret_names(), key=len, reverse=True) if self._secrets is None else self._secrets

    def secret_names(self) -> dict[str, str]:
        """Each secret that the variables hold now, with the name of one that holds it."""
        return dict(_secrets_among(self._raw_variables(), self._credentials, self._declared))

    def is_credential(self, name: str) -> bool:
        return name in self._credentials

    def redact(self, value: T) -> T:
        """A text or JSON value with every secret blanked."""
        secrets = self.secrets()
        return blanked(value, secrets) if secrets else value

    def by_reference(self, line: str) -> str:
        """A line that can be stored, and from which `resolved` brings back the secrets that commands may have."""
        for text, name in sorted(self.secret_names().items(), key=lambda pair: -len(pair[0])):
            if name not in self._credentials:
                line = line.replace(text, f"\x1f{name} #{self._secrets_of(name).index(text)}\x1f")
        for text, file in sorted(self._in_files.items(), key=lambda pair: -len(pair[0])):
            if text in line and text in (values := list(secret_files.values_in([file]))):
                line = line.replace(text, f"\x1f{quote(os.fsencode(file))} #{values.index(text)}\x1f")
        return self.redact(line)

    def resolved(self, line: str) -> str:
        def secret(found: re.Match[str]) -> str:
            if found[1].startswith("/"):
                self.hide(values := secret_files.values_in([os.fsdecode(unquote_to_bytes(found[1]))]))
                return next(iter(list(values)[int(found[2]) :]), "")
            return next(iter(self._secrets_of(found[1])[int(found[2]) :]), self.for_child().get(found[1], ""))

        return _REFERENCE.sub(secret, line)

    def _raw_variables(self) -> _RawVariables:
        variables = self.variables
        # Its own table, since decoding all of `os.environ` twice for each Delivery took 7% of a scripted run.
        return tuple(os.environ._data.items() if variables is os.environ else variables.items())  # type: ignore[attr-defined]

    def _secrets_of(self, name: str) -> tuple[str, ...]:
        return _secrets_in(name, self.variables.get(name, ""), self._credentials, self._declared)

    def _note_secrets(self) -> None:
        """Earlier ones stay, since a key that was replaced may still be good."""
        self._secrets = sorted({*(self._secrets or ()), *self.secret_names(), *self._in_files}, key=len, reverse=True)

    def _for(self, labels: Pairs, is_own: bool) -> Self:
        own = copy.copy(self)
        own._labels = labels
        if is_own or self.source:
            # Until the host is asked, it has only enough to find git.
            own.given = (not self.source and _shell.get()) or {"PATH": os.environ.get("PATH", os.defpath)}
        return own


@contextmanager
def _using(variables: Mapping[str, str] | None) -> Iterator[None]:
    token = _shell.set(variables)
    try:
        yield
    finally:
        _shell.reset(token)


def _secrets_in(name: str, value: str, credentials: frozenset[str], declared: frozenset[str]) -> tuple[str, ...]:
    if name in credentials:
        return tuple(text for text in secrets_in(name, value) if len(text) >= SHORTEST_SECRET)
    return secrets_of(name, value, name in declared)


@functools.lru_cache(maxsize=8)
def _inherited(variables: _RawVariables, credentials: frozenset[str]) -> dict[str, str]:
    decoded = ((os.fsdecode(name), os.fsdecode(value)) for name, value in variables)
    return {name: value for name, value in decoded if name not in credentials and name not in GIT_VARIABLES}


def _is_route(name: str) -> bool:
    """A URL in such a variable may hold a password, but without it an agent reaches neither its model nor packages."""
    return name.upper().endswith(("PROXY", "INDEX", "INDEX_URL", "REGISTRY"))


@functools.lru_cache(maxsize=8)
def _secrets_among(variables: _RawVariables, credentials: frozenset[str], declared: frozenset[str]) -> Pairs:
    decoded = ((os.fsdecode(name), os.fsdecode(value)) for name, value in variables)
    return tuple((text, name) for name, value in decoded for text in _secrets_in(name, value, credentials, declared))


async def _ask(source: EnvironmentSource, labels: Pairs) -> dict[str, str]:
    """No message quotes the host's own, or a value: either may hold a secret that is not known here."""
    async with functions.slot_for(source, functions.ENVIRONMENT_THREADS), time_limit(ASK_TIMEOUT) as limit:
        variables, error = await functions.invoke(functools.partial(source, dict(labels)), waits=False)
    if limit.has_passed:
        why = f"`environment` gave no answer within {ASK_TIMEOUT:.0f}s for the labels {dict(labels)}."
        raise Refused("environment_unavailable", why)
    if error is not None:
        why = f"`environment` raised {type(error).__name__} for the labels {dict(labels)}."
        logging.getLogger("jumar").error("%s\n%s", why, "".join(traceback.format_tb(error.__traceback__)).rstrip())
        raise Refused("environment_unavailable", f"{why} The log `jumar` says where.") from error
    if not isinstance(variables, Mapping):
        raise Refused(
            "environment_unavailable", f"`environment` must return a mapping, not {type(variables).__name__}."
        )
    for name, value in variables.items():
        if not (isinstance(name, str) and re.fullmatch(r"[^=\0]+", name)):
            raise Refused(
                "environment_unavailable", "`environment` gave a name that is no text, is empty, or holds a =."
            )
        if not isinstance(value, str) or "\0" in value:
            raise Refused(
                "environment_unavailable", f"`environment` gave {name} a value that is no text, or holds a NUL."
            )
    return dict(variables)
