"""Keeping the names of new files from the relay. One may be a person's stray file, and private.

The cipher's library is imported on first use, since it is a tenth of the daemon's memory.
"""

import base64
import hashlib
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from knoot.core.footprints import HIDDEN, Layer

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV


def hidden(layer: Layer, key: bytes) -> Layer:
    """A name is always hidden alike, so that a later patch can name the file."""
    return {
        path if change.blob or change.is_folder else _hide(path, key): (
            replace(change, moved_to=_hide(change.moved_to, key)) if change.moved_to else change
        )
        for path, change in layer.items()
    }


def revealed(layer: Layer, key: bytes) -> Layer:
    """Without the right key, its new files are left out and its moved ones stay where they were."""
    return {
        name: replace(change, moved_to=_reveal(change.moved_to, key)) if change.moved_to else change
        for path, change in layer.items()
        if (name := _reveal(path, key))
    }


def _cipher(key: bytes) -> "AESSIV":
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return AESSIV(hashlib.sha512(key).digest())


@lru_cache(maxsize=10_000)
def _hide(path: str, key: bytes) -> str:
    return HIDDEN + base64.urlsafe_b64encode(_cipher(key).encrypt(path.encode(), None)).decode()


@lru_cache(maxsize=10_000)
def _reveal(path: str, key: bytes) -> str | None:
    if not path.startswith(HIDDEN):
        return path
    from cryptography.exceptions import InvalidTag

    try:
        return _cipher(key).decrypt(base64.urlsafe_b64decode(path[len(HIDDEN) :]), None).decode()
    except (InvalidTag, ValueError):
        return None
