"""The channels that are joined to a repository's chat, and whose their accounts are."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from knoot.core.names import Label
from knoot.core.proofs import FORWARDED, Proofs, digest


class Via(Struct, frozen=True, omit_defaults=True):
    """Where on a platform a message was written."""

    platform: Label
    channel: Label
    thread: Label  # its own id, if it starts one
    message: Label
    account: Label
    # If it names nobody, who may answer: any listener, the one who answers in its thread, or none.
    audience: Literal["listeners", "thread", "nobody"] = "nobody"

    @property
    def id(self) -> str:
        """Of its command and its proof, so that neither counts twice."""
        return FORWARDED + digest(f"{self.platform} {self.channel} {self.message}")[:32]


class Gateway(Struct, frozen=True):
    platform: Label
    channel: Label
    label: Label
    author: str
    device: str


class Offer(Struct, frozen=True):
    """A member's code, which the log knows only by a digest of a digest."""

    check: str
    expires: datetime
    key_id: str  # the member's device key
    proofs: Proofs = ()


class Link(Struct, frozen=True):
    """An account that is a member's, as far as one machine's gateways are concerned."""

    member: str
    device: str
    platform: str
    account: str
    label: str
    key_id: str  # of the machine that made the code. The link ends with it
    key: str  # which that machine signs with
    proofs: Proofs = ()  # by the gateway's machine, which goes by nothing else

    def is_from(self, epoch: str) -> bool:
        """A restored log may have lost an unlinking, so a link lasts only as long as its epoch."""
        return bool(self.proofs) and self.proofs[0].about == epoch


class Gateways(Struct):
    channels: dict[str, Gateway] = {}
    offers: dict[str, Offer] = {}  # by member
    links: list[Link] = []
    said: int = 0  # the position of the last event that a gateway passes on


def link_text(platform: str, account: str, key: str) -> str:
    """What is signed."""
    return f"{platform}\n{account}\n{key}"
