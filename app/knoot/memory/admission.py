"""Whom a machine lets into a room's group, and which groups it joins. No I/O."""

from collections.abc import Iterable

from msgspec import Struct

from knoot.core import memory_api as api
from knoot.core.vouches import Roll
from knoot.memory.charter import Charter
from knoot.trust.graph import TrustGraph


class AdmissionPolicy(Struct, frozen=True):
    """Decides by a room's charter, and by what this machine knows apart from that."""

    device: str
    graph: TrustGraph
    # Those that it trusts from its join code and its other rooms. With none, it has to take the
    # relay's word for its first group.
    known: set[str]
    roll: Roll | None = None  # of this room, from its join code
    may_found: bool = True

    def admits(self, charter: Charter, other: api.Device) -> bool:
        if charter.is_approved(other.device, other.key_id):
            return True
        if charter.is_strict_with(other.device, other.key_id):
            return False
        roots = {self.device, *charter.trusted}
        return other.device in self.graph.teammates(roots, charter.removed)

    def note_endings(self, charter: Charter) -> None:
        """So that members who come later know of them too, whatever the relay then says."""
        known = self.graph.acquaintances({self.device, *charter.trusted})
        endings = dict.fromkeys(known & self.graph.ended - {self.device}, "")
        endings |= {code.key: code.key_id for code in self.graph.void_codes(known)}
        for device in endings.keys() - {x.device for x in charter.removals.values()}:
            charter.remove(device, endings[device])

    def strangers(self, ours: Charter, theirs: Charter, members: Iterable[str]) -> set[str]:
        """Those whom a group has or would admit, and whom we would not give our keys to.

        It is not enough that we trust whoever asks us in: they may have been deceived themselves.
        """
        roots = ours.approved | ours.known if ours.keys else self.known
        if ours.is_open or not roots or (not ours.keys and self.roll and self.roll.is_open):
            return set()
        inside = {*members, *(theirs.approved - theirs.removed)} - {self.device}
        unknown = (inside | theirs.trusted) - self.graph.acquaintances({self.device, *roots})
        return unknown | (inside - ours.approved if ours.needs_approval else set())
