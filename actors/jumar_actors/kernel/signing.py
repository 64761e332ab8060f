"""Digests of frozen values, and signatures on them."""

import hashlib
import hmac

import msgspec

_encode = msgspec.json.Encoder(order="deterministic").encode


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical(value: msgspec.Struct) -> bytes:
    """RFC 8785 JSON: the same bytes from every version of every library."""
    import rfc8785

    return rfc8785.dumps(msgspec.to_builtins(value))


class Signer:
    """The value's type is signed with it, so a signature on one kind of value is no use for another."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def sign(self, value: msgspec.Struct) -> str:
        return hashlib.blake2b(
            type(value).__name__.encode() + _encode(value), key=self._key, digest_size=32
        ).hexdigest()

    def verifies(self, value: msgspec.Struct, signature: str) -> bool:
        return hmac.compare_digest(self.sign(value).encode(), signature.encode())
