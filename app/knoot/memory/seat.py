"""This machine's place in one room's MLS group: getting in, keeping up, admitting and removing."""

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
from knoot.machine.home import write_atomically
from knoot.memory import mls
from knoot.memory.charter import Charter
from knoot.memory.courier import Courier, to_bytes, to_text
from knoot.memory.mls import Handshake, MlsError, Workspace
from knoot.memory.mls_format import Leaf

log = logging.getLogger(__name__)

# A key package is good for a year. One that has waited this long is made again.
PACKAGE_SECONDS = 30 * 86_400
MAX_ADMISSIONS_KEPT = 20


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
    version: int = 1
    device: str = ""
    charter: Charter = msgspec.field(default_factory=Charter)
    generation: int = 0
    membership: Membership | None = None
    request: Request | None = None
    pending: Pending | None = None
    was_removed: bool = False
    admissions: list[Admission] = []
    met: set[str] = set()  # every device that it has shared a group with


class Seat:
    def __init__(self, folder: Path, room: str, seed: bytes, device: str, courier: Courier) -> None:
        self.room, self._seed, self._device, self._courier = room, seed, device, courier
        self._path = folder / f"room-{hashlib.sha256(room.encode()).hexdigest()[:24]}.json"
        self._scratch = folder / "scratch"
        self.is_retrying = False  # there is a device that we could not admit yet
        self.state = State(device=device)
        with suppress(FileNotFoundError, ValueError):
            self.state = msgspec.json.decode(self._path.read_bytes(), type=State)
        if self.state.device != device:  # this machine has a new key; what it knew is still so
            self.state = State(1, device, self.state.charter, self.state.generation)

    @property
    def charter(self) -> Charter:
        return self.state.charter

    def can_write(self, view: api.Room) -> bool:
        """Whether the current key is one that only those who should have it have."""
        return self._is_in_step(view) and not self._unwelcome(view) and bool(self.charter.current)

    def advance(self, view: api.Room) -> bool:
        """Take one step. If it did, `view` is out of date and has to be fetched again."""
        member = self.state.membership
        self.is_retrying = False
        if self.state.pending:
            self._send(self.state.pending)
        elif member is None:
            return self._seek_admission(view)
        elif self._is_in_step(view):
            return self._do_duties(member, view)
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

    # Getting in

    def _seek_admission(self, view: api.Room) -> bool:
        request = self.state.request
        listed = next((x for x in view.devices if x.device == self._device), None)
        is_posted = request and listed and listed.package == request.package
        if request and listed and is_posted and listed.welcomed:
            self._join(request, view, listed.welcomed)
        elif not view.group or view.generation < self.state.generation or self._is_deserted(view):
            self._found(view)
        elif request is None or time.time() - request.made > PACKAGE_SECONDS:
            with self._workspace({}) as space:
                self.state.request = Request(
                    to_text(space.key_package()), space.store(), time.time()
                )
            self.save()
        elif listed and not is_posted:
            self._courier.ask(self.room, api.Asking(self._device, request.package))
        else:
            return False
        return True

    def _is_deserted(self, view: api.Room) -> bool:
        """Nobody is left to admit us, and founding again would strand no entry."""
        return (
            not self.admitters(view)
            and not self.state.was_removed
            and (bool(self.charter.keys) or not view.has_entries)
        )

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

    def _join(self, request: Request, view: api.Room, epoch: int) -> None:
        self.state.request = None  # if this fails, we ask again with a new key package
        for commit in self._courier.commits(self.room, epoch - 1)[:1]:
            try:
                with self._workspace(request.store) as space:
                    space.join(to_bytes(commit.welcome), view.group)
                    member = Membership(view.group, 0, "", {}, {}, Charter())
                    self._take_in(space, member, commit)
                    member.store = space.store()
            except MlsError as error:
                log.warning("cannot use a welcome: %s", error)
            else:
                self.state.membership, self.state.was_removed = member, False
                self.state.generation = view.generation
        self.save()

    # Keeping up

    def _catch_up(self, before: Membership) -> None:
        """In the relay's order: once a sender is removed, what it sent earlier cannot be read."""
        commits, member = (
            self._courier.commits(self.room, before.epoch),
            msgspec.structs.replace(before),
        )
        try:
            with self._workspace(member.store, member.group) as space:
                for commit in commits:
                    space.apply(to_bytes(commit.handshake))
                    if not space.is_member:
                        self.state.was_removed = True
                        raise MlsError("this machine was removed")
                    self._take_in(space, member, commit)
                member.store = space.store()
            if not commits:
                raise MlsError("the relay lacks the commits that it lists")
        except MlsError as error:
            self._leave(str(error))
        else:
            self.state.membership = member
            self.save()  # together, because a charter can be decrypted only once

    def _take_in(self, space: Workspace, member: Membership, commit: api.Commit) -> None:
        """Follow the group to its new epoch, and merge the charter that came with it."""
        before, charter = set(member.leaves.values()), self.charter
        member.epoch, member.mark, member.leaves = space.epoch, commit.mark, space.leaves()
        if before:
            self._note_admissions({x.device for x in set(member.leaves.values()) - before})
        elif charter.keys:  # coming back, it will hand its keys to whoever is in the group now
            self._note_admissions(set(member.devices) - self.state.met)
        self.state.met.update(member.devices)
        theirs = Charter()
        with suppress(MlsError, msgspec.DecodeError, KeyError):
            sender, plaintext = space.decrypt(to_bytes(commit.charter))
            if member.leaves[sender].is_honest and charter.is_trusted(member.leaves[sender].device):
                theirs = msgspec.json.decode(plaintext, type=Charter)
        # Whoever has left knows every key that we knew, so only a new one will do after that.
        is_fresh = theirs.current not in charter.keys
        is_unchanged = theirs.current == charter.current and before <= set(member.leaves.values())
        is_safe = theirs.current in theirs.keys and (is_fresh or (is_unchanged and bool(before)))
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

    # A member's duties

    def _do_duties(self, member: Membership, view: api.Room) -> bool:
        for device in view.devices:
            if device.standing == "barred" and device.device in member.devices:
                self.charter.remove(device.device, device.key_id)
        if unwelcome := self._unwelcome(view):
            return self._commit(member, lambda space: space.remove(unwelcome[0]), rotates=True)
        self.charter.names = {x.device: x.email for x in view.devices} | self.charter.names
        is_misrecorded = (view.key, set(view.members)) != (self.charter.current, {*member.devices})
        for device in view.devices if not is_misrecorded else ():
            is_welcome = device.is_asking and self.charter.is_trusted(device.device, device.key_id)
            if is_welcome and device.device != self._device and self._admit(member, device):
                return True
        if is_misrecorded or self._has_news(member):
            return self._commit(member, Workspace.update, rotates=not self.charter.current)
        return False

    def _has_news(self, member: Membership) -> bool:
        """A device's name is not worth a commit of its own. It goes with the next one."""
        return msgspec.structs.replace(self.charter, names={}).has_news_for(member.shared)

    def _unwelcome(self, view: api.Room) -> list[int]:
        """The leaves that have to go before anything is written."""
        listed = {device.device: device for device in view.devices}
        member = self.state.membership

        def may_stay(leaf: Leaf) -> bool:
            if not leaf.is_honest or (other := listed.get(leaf.device)) is None:
                return False
            # One that asks again has lost its state, and its old leaf is of no use to it.
            is_present = other.standing == "entitled" and not other.is_asking
            return is_present and self.charter.is_trusted(other.device, other.key_id)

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
        admits: api.Device | None = None,
    ) -> bool:
        charter = self.charter.copy()
        if rotates:
            charter.rotate()
        try:
            with self._workspace(member.store, member.group) as space:
                handshake = change(space)
                sealed = space.encrypt(msgspec.json.encode(charter))
                after = Membership(
                    member.group, space.epoch, _mark(), space.store(), space.leaves(), charter
                )
        except MlsError as error:
            if admits:  # its clock may be ahead of ours, and then its package is not valid yet
                log.info("cannot admit %s yet: %s", api.fingerprint(admits.device), error)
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
        if self._courier.commit(self.room, pending.commit):
            self.state.membership, self.state.request = pending.membership, None
            self.state.generation, self.state.was_removed = pending.commit.generation, False
            self.charter.merge(pending.charter)
            self.charter.current = pending.charter.current
            self._note_admissions({pending.commit.admits} - {""})
        self.state.pending = None
        self.save()

    def _workspace(self, store: mls.Store, group: str = "") -> AbstractContextManager[Workspace]:
        return mls.workspace(self._scratch, self._seed, store, group)


def _mark() -> str:
    return os.urandom(12).hex()
