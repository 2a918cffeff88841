"""One room's MLS group as this machine has it: joining, catching up, admitting and removing."""

import hashlib
import logging
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from knoot.core import memory_api as api
from knoot.core.vouches import fingerprint
from knoot.machine.home import write_atomically
from knoot.memory import mls
from knoot.memory.admission import AdmissionPolicy
from knoot.memory.charter import Charter
from knoot.memory.mls import Handshake, MlsError, Workspace
from knoot.memory.mls_format import Leaf
from knoot.memory.relay_client import RelayClient, to_bytes, to_text
from knoot.trust import signing

log = logging.getLogger(__name__)

# A key package is good for a year. One that has waited this long is made again.
PACKAGE_SECONDS = 30 * 86_400
MAX_ADMISSIONS_KEPT = 20
VERSION = 2


class Admission(Struct):
    device: str
    at: float


class Membership(Struct):
    group: str
    epoch: int
    mark: str
    store: mls.Store
    leaves: dict[int, Leaf]
    shared: Charter  # as the group last heard it

    @property
    def devices(self) -> list[str]:
        return [leaf.device for leaf in self.leaves.values()]


class Request(Struct):
    package: str
    store: mls.Store  # which has its private half
    made: float


class Pending(Struct):
    """A commit that the relay may or may not have. Its sender cannot apply it, so keeps both."""

    commit: api.Commit
    membership: Membership
    charter: Charter


class State(Struct):
    version: int = VERSION
    device: str = ""
    charter: Charter = msgspec.field(default_factory=Charter)
    generation: int = 0
    membership: Membership | None = None
    request: Request | None = None
    pending: Pending | None = None
    was_removed: bool = False
    admissions: list[Admission] = []
    met: set[str] = set()  # every device that it has shared a group with
    founded: float = 0  # when it started this room's memory, with nobody to ask


class Group:
    """`advance` takes it one step towards the relay's view. Each is saved before it is sent."""

    def __init__(
        self,
        folder: Path,
        room: str,
        seed: bytes,
        client: RelayClient,
        policy: Callable[[], AdmissionPolicy],
    ) -> None:
        self.room, self._seed, self._client, self.admission = room, seed, client, policy
        self._device = device = signing.public_key(seed)
        self._path = folder / f"room-{hashlib.sha256(room.encode()).hexdigest()[:24]}.json"
        self._scratch = folder / "scratch"
        self.is_retrying = False  # there is a device that we could not admit yet
        self.strangers: set[str] = set()  # for whom we do not take up a welcome
        self.state = State(device=device)
        with suppress(FileNotFoundError, ValueError):
            self.state = msgspec.json.decode(self._path.read_bytes(), type=State)
        if self.state.version < VERSION:
            _upgrade(self.state)
        if self.state.device != device:  # this machine has a new key; what it knew is still so
            self.state = State(VERSION, device, self.state.charter, self.state.generation)

    @property
    def charter(self) -> Charter:
        return self.state.charter

    def can_write(self, view: api.Room) -> bool:
        """Whether the current key is one that only those who should have it have."""
        is_settled = self._is_in_step(view) and not self._leaves_to_remove(view)
        return is_settled and bool(self.charter.current)

    def advance(self, view: api.Room) -> bool:
        """Take one step. If it did, `view` is out of date and has to be fetched again."""
        member = self.state.membership
        self.is_retrying, self.strangers = False, set()
        if self.state.pending:
            self._send(self.state.pending)
        elif member is None:
            return self._seek_admission(view)
        elif self._is_in_step(view):
            return self._maintain(member, view)
        elif view.group == member.group and view.epoch > member.epoch:
            self._catch_up(member)
        elif view.generation < self.state.generation or (
            view.group == member.group and view.epoch < member.epoch
        ):
            self._found(view)  # the relay has been restored from a backup
        else:
            self._leave("the relay has another group, or another history of this one")
        return True

    def save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self.state), sync=True)

    def _is_in_step(self, view: api.Room) -> bool:
        member = self.state.membership
        ours = member and (member.group, member.epoch, member.mark)
        return not self.state.pending and ours == (view.group, view.epoch, view.mark)

    # Joining

    def _seek_admission(self, view: api.Room) -> bool:
        request = self.state.request
        listed = next((x for x in view.devices if x.device == self._device), None)
        is_posted = request and listed and listed.package == request.package
        if request and listed and is_posted and self._join(request, view, listed.welcomed):
            return True
        if self._has_to_found(view):
            self._found(view)
        elif not view.group:
            return False
        elif request is None or time.time() - request.made > PACKAGE_SECONDS:
            with self._workspace({}) as space:
                package = to_text(space.key_package())
                self.state.request = Request(package, space.store(), time.time())
            self.save()
        elif listed and not is_posted:
            self._client.ask(self.room, api.Asking(self._device, request.package))
        else:
            return False
        return True

    def _has_to_found(self, view: api.Room) -> bool:
        policy = self.admission()
        is_in_join_code = policy.roll and view.generation <= policy.roll.generation
        if not self.charter.keys and (is_in_join_code or not policy.may_found):
            return False
        return not view.group or view.generation < self.state.generation or self._is_abandoned(view)

    def _is_abandoned(self, view: api.Room) -> bool:
        """Nobody is left to admit us, and founding again would strand no entry."""
        strands_none = bool(self.charter.keys) or not view.has_entries
        return strands_none and not self.admitters(view) and not self.state.was_removed

    def admitters(self, view: api.Room) -> list[api.Device]:
        return [
            other
            for other in view.devices
            if other.device in view.members
            and other.device != self._device
            and other.standing == "entitled"
            and not other.is_asking
            and not self.charter.is_removed(other.device, other.key_id)
        ]

    def _found(self, view: api.Room) -> None:
        group, charter = os.urandom(16).hex(), self.charter.copy()
        if not charter.keys:
            charter.known |= self.admission().known
        charter.rotate()
        charter.approved.add(self._device)
        generation = max(view.generation, self.state.generation) + 1
        with self._workspace({}) as space:
            space.found(group)
            member = Membership(group, space.epoch, _mark(), space.store(), space.leaves(), charter)
        commit = api.Commit(
            member.mark, view.group, view.epoch, group, generation, charter.current, member.devices
        )
        self._propose(Pending(commit, member, charter))

    def _join(self, request: Request, view: api.Room, epoch: int) -> bool:
        """False while there is no welcome, or one that has to wait for a person to approve."""
        if not epoch:
            return False
        for commit in self._client.commits(self.room, epoch - 1)[:1]:
            try:
                with self._workspace(request.store) as space:
                    space.join(to_bytes(commit.welcome), view.group)
                    member = Membership(view.group, space.epoch, commit.mark, {}, {}, Charter())
                    sender, theirs = _charter_of(space, commit)
                    member.leaves, member.store = space.leaves(), space.store()
                policy = self.admission()
                if not sender or sender in self.charter.removed | policy.graph.ended:
                    raise MlsError("it is not from a member")
            except MlsError as error:
                log.warning("cannot use a welcome: %s", error)
                break
            if strangers := policy.strangers(self.charter, theirs, member.devices):
                self.strangers = strangers
                return False
            self._enter(member, theirs)
            self.state.generation, self.state.was_removed = view.generation, False
        self.state.request = None  # if this failed, we ask again with a new key package
        self.save()
        return True

    def _enter(self, member: Membership, theirs: Charter) -> None:
        charter = self.charter
        if charter.keys:  # coming back, it will hand its keys to whoever is in the group now
            self._note_admissions(set(member.devices) - self.state.met)
        # This group's keys go only to those whom it trusts, whatever an earlier one had us believe.
        approval = charter.approval if charter.keys else "off"
        charter.approved, charter.known = set(member.devices), set()
        if approval == "off":
            charter.is_open, charter.approval_set = False, 0
        self._merge_charter(member, theirs, has_lost_any=True)
        if charter.is_open and approval != "off":  # nor may it open up the keys that we bring
            charter.set_approval(approval, 0)
        self.state.membership = member

    # Catching up

    def _catch_up(self, before: Membership) -> None:
        """In the relay's order: once a sender is removed, what it sent earlier cannot be read."""
        commits = self._client.commits(self.room, before.epoch)
        member = msgspec.structs.replace(before)
        try:
            with self._workspace(member.store, member.group) as space:
                for commit in commits:
                    space.apply(to_bytes(commit.handshake))
                    if not space.is_member:
                        self.state.was_removed = True
                        raise MlsError("this machine was removed")
                    self._follow(space, member, commit)
                member.store = space.store()
            if not commits:
                raise MlsError("the relay lacks the commits that it lists")
        except MlsError as error:
            self._leave(str(error))
        else:
            self.state.membership = member
            self.save()  # together, because a charter can be decrypted only once

    def _follow(self, space: Workspace, member: Membership, commit: api.Commit) -> None:
        """To the epoch that a commit has led to."""
        before = set(member.leaves.values())
        member.epoch, member.mark, member.leaves = space.epoch, commit.mark, space.leaves()
        admitted = {leaf.device for leaf in set(member.leaves.values()) - before}
        self._note_admissions(admitted)
        sender, theirs = _charter_of(space, commit)
        if sender and self.charter.is_approved(sender):
            self.charter.approved |= admitted
        else:
            theirs = Charter()
        self._merge_charter(member, theirs, has_lost_any=not before <= set(member.leaves.values()))

    def _merge_charter(self, member: Membership, theirs: Charter, *, has_lost_any: bool) -> None:
        """Merge the charter that came with the group's new epoch."""
        charter = self.charter
        self.state.met.update(member.devices)
        # Whoever has left knows every key that we knew, so only a new one will do after that.
        is_fresh = theirs.current not in charter.keys
        is_unchanged = theirs.current == charter.current and not has_lost_any
        is_safe = theirs.current in theirs.keys and (is_fresh or is_unchanged)
        charter.merge(theirs)
        charter.current, member.shared = theirs.current if is_safe else "", theirs

    def _leave(self, why: str) -> None:
        log.info("out of the group of %s: %s", self.room, why)
        self.state.membership, self.charter.current = None, ""
        self.save()

    def _note_admissions(self, devices: set[str]) -> None:
        news = [Admission(device, time.time()) for device in sorted(devices - {self._device})]
        self.state.met |= devices
        self.state.admissions = [*self.state.admissions, *news][-MAX_ADMISSIONS_KEPT:]

    # Admitting and removing

    def _maintain(self, member: Membership, view: api.Room) -> bool:
        for device in view.devices:
            if device.standing == "barred" and device.device in member.devices:
                self.charter.remove(device.device, device.key_id)
        self.admission().note_endings(self.charter)
        if to_remove := self._leaves_to_remove(view):
            first, is_last = to_remove[0], len(to_remove) == 1
            return self._commit(member, lambda x: x.remove(first), rotates=True, tells_keys=is_last)
        self.charter.names = {x.device: x.email for x in view.devices} | self.charter.names
        is_misrecorded = (view.key, set(view.members)) != (self.charter.current, {*member.devices})
        for device in view.devices if not is_misrecorded else ():
            is_welcome = device.is_asking and self.admission().admits(self.charter, device)
            if is_welcome and device.device != self._device and self._admit(member, device):
                return True
        if is_misrecorded or self._has_news(member):
            return self._commit(member, Workspace.update, rotates=not self.charter.current)
        return False

    def _has_news(self, member: Membership) -> bool:
        """A device's name is not worth a commit of its own. It goes with the next one."""
        return msgspec.structs.replace(self.charter, names={}).has_news_for(member.shared)

    def _leaves_to_remove(self, view: api.Room) -> list[int]:
        """The leaves that have to go before anything is written."""
        listed = {device.device: device for device in view.devices}
        member = self.state.membership

        def may_stay(leaf: Leaf) -> bool:
            if not leaf.is_honest or (other := listed.get(leaf.device)) is None:
                return False
            # One that asks again has lost its state, and its old leaf is of no use to it.
            is_present = other.standing == "entitled" and not other.is_asking
            return is_present and self.charter.is_approved(other.device, other.key_id)

        leaves = member.leaves.items() if member else ()
        return [at for at, leaf in leaves if leaf.device != self._device and not may_stay(leaf)]

    def _admit(self, member: Membership, device: api.Device) -> bool:
        def add(space: Workspace) -> Handshake:
            return space.add(to_bytes(device.package), device.device)

        return self._commit(member, add, admits=device)

    def _commit(
        self,
        member: Membership,
        change: Callable[[Workspace], Handshake],
        *,
        rotates: bool = False,
        tells_keys: bool = True,
        admits: api.Device | None = None,
    ) -> bool:
        charter = self.charter.copy()
        if rotates:
            charter.rotate()
        if admits:
            charter.approved.add(admits.device)
        told = charter if tells_keys else msgspec.structs.replace(charter, keys={}, current="")
        try:
            with self._workspace(member.store, member.group) as space:
                handshake = change(space)
                sealed = space.encrypt(msgspec.json.encode(told))
                after = Membership(
                    member.group, space.epoch, _mark(), space.store(), space.leaves(), told
                )
        except MlsError as error:
            if admits:  # its clock may be ahead of ours, and then its package is not valid yet
                log.info("cannot admit %s yet: %s", fingerprint(admits.device), error)
                self.is_retrying = True
            else:
                self._leave(str(error))
            return not admits
        commit = api.Commit(
            *(after.mark, member.group, member.epoch, member.group, self.state.generation),
            *(charter.current, after.devices, to_text(handshake.commit), to_text(sealed)),
        )
        if admits:
            commit.welcome = to_text(handshake.welcome)
            commit.admits, commit.package = admits.device, admits.package
        self._propose(Pending(commit, after, charter))
        return True

    def _propose(self, pending: Pending) -> None:
        self.state.pending = pending
        self.save()  # before it is sent, or a crash would strand us if it were accepted
        self._send(pending)

    def _send(self, pending: Pending) -> None:
        """It can be sent any number of times, which is how we learn what became of it."""
        if self._client.commit(self.room, pending.commit):
            self.state.membership, self.state.request = pending.membership, None
            self.state.generation, self.state.was_removed = pending.commit.generation, False
            if not self.charter.keys and not pending.charter.known:
                self.state.founded = time.time()
            self.charter.merge(pending.charter)
            self.charter.current = pending.charter.current
            self._note_admissions({pending.commit.admits} - {""})
        self.state.pending = None
        self.save()

    def _workspace(self, store: mls.Store, group: str = "") -> AbstractContextManager[Workspace]:
        return mls.workspace(self._scratch, self._seed, store, group)


def _charter_of(space: Workspace, commit: api.Commit) -> tuple[str, Charter]:
    """With the device that sent it, which is empty if it cannot be read."""
    with suppress(MlsError, msgspec.DecodeError, KeyError):
        at, plaintext = space.decrypt(to_bytes(commit.charter))
        if (sender := space.leaves()[at]).is_honest:
            return sender.device, msgspec.json.decode(plaintext, type=Charter)
    return "", Charter()


def _upgrade(state: State) -> None:
    """The first version approved nobody unless the room required it. Its members stay members."""
    state.version = VERSION
    if not state.charter.needs_approval:
        state.charter.approved |= state.met
        state.charter.approved.update(state.membership.devices if state.membership else ())
        state.charter.approved.update(state.pending.commit.members if state.pending else ())


def _mark() -> str:
    return os.urandom(12).hex()
