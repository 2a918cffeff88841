"""Signing an entry, and sealing it for a room. Ed25519 and ChaCha20-Poly1305."""

import os

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from knoot.core.entries import Entry, Signed
from knoot.trust import signing

NONCE_BYTES = 12
# The same key signs MLS messages, none of which can start like this.
_PURPOSE = b"\xffknoot memory entry 1\0"


class Forged(Exception):
    """It is not what its author wrote, or not where they wrote it."""


def sign(entry: Entry, seed: bytes) -> bytes:
    """The plaintext is what is signed, so anyone can seal it again and it stays its author's."""
    body = msgspec.json.encode(entry)
    signature = signing.sign(_PURPOSE + body, seed)
    return msgspec.json.encode(Signed(msgspec.Raw(body), signing.public_key(seed), signature))


def verify(signed: bytes, repo: str, entry_id: str) -> tuple[Entry, str]:
    """The entry, and the device that signed it. Raises Forged."""
    try:
        parts = msgspec.json.decode(signed, type=Signed)
        entry = parts.open()
    except (ValueError, RecursionError):
        raise Forged("it is not an entry") from None
    if not signing.is_signed(_PURPOSE + bytes(parts.entry), parts.signer, parts.signature):
        raise Forged("its signature is not valid")
    if (entry.repo, entry.id) != (repo, entry_id):
        raise Forged("it was written for another place")
    return entry, parts.signer


def seal(signed: bytes, key: bytes, room: str, repo: str, entry_id: str) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return nonce + ChaCha20Poly1305(key).encrypt(nonce, signed, _place(room, repo, entry_id))


def unseal(sealed: bytes, key: bytes, room: str, repo: str, entry_id: str) -> bytes:
    """Raises Forged."""
    nonce, ciphertext = sealed[:NONCE_BYTES], sealed[NONCE_BYTES:]
    try:
        return ChaCha20Poly1305(key).decrypt(nonce, ciphertext, _place(room, repo, entry_id))
    except (InvalidTag, ValueError):
        raise Forged("it was altered, or sealed for another place") from None


def _place(room: str, repo: str, entry_id: str) -> bytes:
    return msgspec.json.encode(["knoot memory 1", room, repo, entry_id])
