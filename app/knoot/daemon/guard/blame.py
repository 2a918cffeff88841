"""Whether a change to a watched file is a loss, and who had a call open when it came. No I/O.

Watched files are looked at as each call ends, so only a call that is open can have made a change.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from knoot.core.state import Party, State
from knoot.daemon.workspace import owners
from knoot.daemon.workspace.activity import Activity, Kind
from knoot.daemon.workspace.owners import Owner

# For this long after a command that we could not read, it may have left a job behind.
AFTERMATH_NS = 5 * 60 * 10**9


class Verdict(Struct):
    gated: Activity | None = None  # a write that we let through, and that accounts for it
    rivals: list[Activity] = []  # which may have done it instead
    running: list[Activity] = []  # if there is no such write
    victims: list[Owner] = []
    is_intrusion: bool = False  # nobody who had a right to the file was at work


class Evidence(Struct, frozen=True):
    state: State
    root: str
    tree: str
    real_path: str
    owners: Sequence[Owner]
    until: int  # when it changed, or the latest that can have been
    parties: Mapping[Activity, Party]  # the calls that had begun by then, and whose they are

    def judge(self, *, trusting: bool) -> Verdict:
        """`trusting` takes a write that was let through, but not reported yet, to have happened."""
        if verdict := self._by_gated_write(trusting):
            return verdict
        if running := self._running():
            victims = _distinct(owner for x in running for owner in self._wronged_by(x))
            is_intrusion = all(self._wronged_by(x) and x.kind is not Kind.EDITOR for x in running)
            return Verdict(running=running, victims=victims, is_intrusion=is_intrusion)
        return Verdict(victims=_distinct(x for x in self._worth_telling() if not x.party.person))

    def _by_gated_write(self, trusting: bool) -> Verdict | None:
        others = [*self._open_here(Kind.UNREADABLE), *(x for x in self._writes() if x.has_landed)]
        jobs = [activity for activity in self.parties if activity.ended and activity.outlives_call]
        left_running = [job for job in jobs if self.real_path in job.targets]
        for write in reversed([*left_running, *self._writes()]):
            rivals = [other for other in others if other.session != write.session]
            is_latest = all(rival.began <= write.began for rival in rivals)
            is_credible = not rivals if write.ended else write.has_landed or is_latest or trusting
            if is_credible and not self._wronged_by(write, only_holders=True):
                return Verdict(write, rivals)
        return None

    def _running(self) -> list[Activity]:
        """Each kind of call counts only if there is none of the likelier kinds."""
        holding = {owner.party.session for owner in self._holders()}
        editors = self._open_here(Kind.EDITOR)
        editors = [x for x in editors if not x.targets or self.real_path in x.targets]
        commands = self._open_here(Kind.UNREADABLE)
        likeliest = [*(x for x in commands if not x.is_doubtful), *self._writes()]
        likeliest += [editor for editor in editors if self.parties[editor].session in holding]
        refused = self._open(Kind.REFUSED)
        refused = [x for x in refused if self.root in x.heads or self.real_path in x.targets]
        # We may have misread one, or it may have reached across from another tree.
        shells = [x for x in self._open(Kind.COMMAND, Kind.UNREADABLE) if self._wronged_by(x)]
        is_held_here = bool(self._holders(only_here=True))
        tiers = (likeliest, commands, editors, refused, shells * is_held_here)
        return list(dict.fromkeys(next(filter(None, tiers), [])))

    def _worth_telling(self) -> list[Owner]:
        """It was an editor or a background job, and a person may well edit what an agent left."""
        if self._holders():
            return self._holders(only_here=True)
        scripts = [activity for activity in self.parties if activity.is_script_in(self.root)]
        recent = [x for x in scripts if x.spans(self.until - AFTERMATH_NS, self.until)]
        return [owner for script in recent for owner in self._wronged_by(script)]

    def _wronged_by(self, activity: Activity, *, only_holders: bool = False) -> list[Owner]:
        # A person who saves a file that nobody holds is about to get the lease.
        only_holders |= activity.kind is Kind.EDITOR
        among = self._holders() or (() if only_holders else self.owners)
        return [x for x in among if owners.is_rival(self.state, x, self.parties[activity])]

    def _holders(self, *, only_here: bool = False) -> list[Owner]:
        holders = (owner for owner in self.owners if owner.is_holder)
        return [x for x in holders if not only_here or x.party.place.tree == self.tree]

    def _writes(self) -> list[Activity]:
        calls = self._open(Kind.EDIT, Kind.COMMAND, Kind.UNREADABLE)
        return [x for x in calls if self.real_path in x.targets or self.real_path in x.reverts]

    def _open_here(self, kind: Kind) -> list[Activity]:
        return [activity for activity in self._open(kind) if self.root in activity.heads]

    def _open(self, *kinds: Kind) -> list[Activity]:
        return [x for x in self.parties if x.kind in kinds and not x.ended]


def _distinct(found: Iterable[Owner]) -> list[Owner]:
    return list({owner.party.session: owner for owner in found}.values())
