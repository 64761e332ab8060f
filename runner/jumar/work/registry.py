"""Providers and Ref types, by exact key. There is no discovery, priority or fallback."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from jumar.work import refs
from jumar.work.provider import Provider
from jumar.work.refs import Ref
from jumar_actors.language.spelling import hint
from jumar_schemas.errors import Refused


class Registry:
    def __init__(self) -> None:
        self._providers: dict[str, Provider | Callable[[], Provider]] = {}
        self._types = list(refs.TYPES)

    def add_provider(self, key: str, provider: Provider | Callable[[], Provider]) -> None:
        _check_new("provider", key, self._providers)
        if not (isinstance(provider, Provider) or callable(provider)):
            raise _no_provider(key)
        self._providers[key] = provider

    def add_type(self, name: str) -> None:
        _check_new("Ref type", name, self._types)
        self._types.append(name)

    def has(self, key: str) -> bool:
        return isinstance(key, str) and key in self._providers

    def provider(self, key: str) -> Provider:
        if not self.has(key):
            raise Refused(
                "unknown_provider", f"No provider {key!r:.80} is registered here. {hint(str(key), self._providers)}"
            )
        provider = self._providers[key]
        if not isinstance(provider, Provider):
            if not isinstance(provider := provider(), Provider):
                raise _no_provider(key)
            self._providers[key] = provider
        return provider

    def checked(self, given: Iterable[Ref]) -> tuple[Ref, ...]:
        """Returns checked copies, because a Ref's metadata may have been changed after it was made."""
        copies = []
        for ref in given if isinstance(given, Iterable) else [given]:
            if not isinstance(ref, Ref):
                raise Refused("invalid_ref", f"Expected a jumar.work.Ref, and got a {type(ref).__name__}.")
            if ref.type not in self._types:
                raise Refused(
                    "unknown_ref_type", f"No Ref type {ref.type!r} is registered. {hint(ref.type, self._types)}"
                )
            copies.append(Ref(*msgspec.structs.astuple(ref)[: len(Ref.__struct_fields__)]))
        return tuple(copies)


def _check_new(what: str, key: Any, taken: Iterable[str]) -> None:
    if not (isinstance(key, str) and refs.NAME.fullmatch(key)):
        raise Refused(
            "invalid_config", f"{key!r:.80} cannot name a {what}. Use a letter, then letters, digits, _, . and -."
        )
    if key in taken:
        raise Refused("invalid_config", f"A {what} {key!r} is registered already. Choose another key.")


def _no_provider(key: str) -> Refused:
    return Refused("invalid_config", f"{key!r} must be a jumar.work.Provider, or a function that makes one.")
