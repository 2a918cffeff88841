"""Join codes: a device key, its relay's address, and a voucher that the relay never sees."""

import base64
import re
from contextlib import suppress

from msgspec import Struct

from knoot.core.address import RelayAddress
from knoot.machine.home import Problem

# The voucher comes last and has one length, so a code that is cut short names no other relay.
_CODE = re.compile(r"(knt_\w+)\.([\w-]+)\.([\w-]{87})", re.ASCII)


class Voucher(Struct, frozen=True):
    seed: bytes  # of a one-time key, which `maker` has vouched for
    maker: str  # the public key of the machine that printed it
    is_own: bool = False  # that machine is taken for the same person's

    @classmethod
    def parse(cls, text: str) -> "Voucher":
        content = _decode(text)
        return cls(content[:32], content[32:64].hex(), any(content[64:]))

    def __str__(self) -> str:
        return _encode(self.seed + bytes.fromhex(self.maker) + bytes([self.is_own]))


class JoinCode(Struct, frozen=True):
    token: str
    relay: RelayAddress | None = None
    voucher: str = ""

    @classmethod
    def parse(cls, text: str) -> "JoinCode":
        """A bare key is a code with neither a relay nor a voucher."""
        if not (text.startswith("knt_") and "." in text):
            return cls(text)
        if parts := _CODE.fullmatch(text.rstrip(".,")):
            with suppress(ValueError):
                return cls(parts[1], RelayAddress.parse(_decode(parts[2]).decode()), parts[3])
        if text.rstrip(".,").isidentifier():  # a key at the end of a sentence
            return cls(text.rstrip(".,"))
        raise Problem("That join code is cut short or damaged. Copy all of it again.")

    def __str__(self) -> str:
        if self.relay is None or not self.voucher:
            return self.token
        return f"{self.token}.{_encode(self.relay.http.encode())}.{self.voucher}"


def _encode(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(f"{text}==")
