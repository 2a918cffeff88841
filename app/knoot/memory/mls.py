"""The one module that knows the MLS library.

The library keeps its state in files, and changes them as it goes. Here that state is a value: each
step works on a scratch copy, and the caller stores the result in one write, or drops it. So a
commit that loses its race is simply forgotten, and a crash cannot leave half of one.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import rine_mls

from knoot.memory import mls_format
from knoot.memory.mls_format import Leaf, Malformed

# Its defaults are a post-quantum suite that nothing else speaks, and 4,500 epochs of old keys.
CIPHER_SUITE = rine_mls.CIPHER_SUITE_CLASSICAL
EPOCHS_KEPT = 2
# It keeps the plaintext of what it sends here, which for us is every key of the room.
_SENT_PLAINTEXT = "self_read.bin"

Store = dict[str, bytes]


class MlsError(Exception):
    pass


@dataclass(frozen=True)
class Handshake:
    commit: bytes
    welcome: bytes = b""


class Workspace:
    """Its methods raise MlsError, after which it must not be used again."""

    def __init__(self, folder: Path, seed: bytes, group_id: str) -> None:
        self._folder = folder
        with _translating():
            self._client = rine_mls.MlsClient(
                str(folder), seed, CIPHER_SUITE, epoch_retention_limit=EPOCHS_KEPT
            )
            if group_id:
                self._group = self._client.load_group(group_id.encode())

    def key_package(self) -> bytes:
        with _translating():
            return self._client.generate_key_package()

    def found(self, group_id: str) -> None:
        with _translating():
            self._group = self._client.create_group(group_id.encode())

    def join(self, welcome: bytes, group_id: str) -> None:
        with _translating():
            self._group = self._client.join_from_welcome(welcome)
        if self._group.group_id() != group_id.encode():
            raise MlsError("the welcome is to another group")

    @property
    def epoch(self) -> int:
        return self._group.epoch()

    @property
    def is_member(self) -> bool:
        return self._group.is_active()

    def leaves(self) -> dict[int, Leaf]:
        """A GroupInfo lets anyone who has it join, so it is read here and goes nowhere."""
        with _translating():
            return mls_format.leaves_of_group(self._group.group_info())

    def add(self, package: bytes, device: str) -> Handshake:
        """The library would take a package whose name is not its key."""
        with _translating():
            if mls_format.leaf_of_package(package) != Leaf(device, device):
                raise MlsError("the key package is not that device's own")
            bundle = self._group.add_member(package)
        return Handshake(bundle.commit, bundle.welcomes[0])

    def remove(self, index: int) -> Handshake:
        with _translating():
            return Handshake(self._group.remove_member(index).commit)

    def update(self) -> Handshake:
        with _translating():
            return Handshake(self._group.add_members([]).commit)

    def apply(self, commit: bytes) -> None:
        with _translating():
            if not mls_format.is_members_commit(commit):
                raise MlsError("the commit is not a member's")
            self._group.apply_commit(commit)

    def encrypt(self, plaintext: bytes) -> bytes:
        with _translating():
            return self._group.encrypt_application_message(plaintext)

    def decrypt(self, message: bytes) -> tuple[int, bytes]:
        """The sender's leaf, and what it said."""
        with _translating():
            opened = self._group.decrypt_application_message(message)
        return opened.sender_index, opened.envelope

    def store(self) -> Store:
        if hasattr(self, "_group"):
            with _translating():
                self._group.save()
        files = (x for x in self._folder.rglob("*") if x.is_file() and x.name != _SENT_PLAINTEXT)
        return {str(path.relative_to(self._folder)): path.read_bytes() for path in files}


@contextmanager
def workspace(scratch: Path, seed: bytes, store: Store, group_id: str = "") -> Iterator[Workspace]:
    """Only one may use a `scratch` folder at a time."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        for name, content in store.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        yield Workspace(scratch, seed, group_id)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (rine_mls.RineMlsError, Malformed) as error:
        raise MlsError(str(error)) from None
