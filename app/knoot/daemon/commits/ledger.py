"""One repository's part of the journal, and its folder in KNOOT_HOME."""

import hashlib
import json
import logging
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from knoot.core.state import put_newest
from knoot.daemon.commits.records import KEEP_SECONDS, MAX_LOSSES, LedgerFile, Loss, RefCommand
from knoot.git.object_store import ObjectStore, TooBig
from knoot.git.process import GitFailed
from knoot.git.refs import Snapshot, remote_of
from knoot.machine.home import home, write_private

log = logging.getLogger(__name__)

T = TypeVar("T")

FOLDER = "commits"
MAX_PINS = 30  # each is a pack, and git slows down with many


class Ledger:
    def __init__(self, common_dir: str) -> None:
        self._name = f"{FOLDER}/{hashlib.sha256(os.fsencode(common_dir)).hexdigest()[:24]}"
        self._folder = home() / self._name
        self.store = ObjectStore(self._folder / "objects", common_dir)
        stored = _load(self._folder / "book.json", LedgerFile)
        self.is_new = stored is None
        self.book = stored or LedgerFile(1, common_dir)
        self.latest: Snapshot = self.book.snapshot  # the book may be some steps behind

    def save(self) -> None:
        self._write("book", self.book)

    def load_calls(self) -> list[RefCommand]:
        return _load(self._folder / "calls.json", list[RefCommand]) or []

    def save_calls(self, calls: list[RefCommand]) -> None:
        self._write("calls", calls)

    def has_copies(self) -> bool:
        return self.store.has(self.latest.everything())

    async def keep_copies(self) -> str:
        """Returns why not, as a sentence."""
        try:
            await self.store.keep(self.latest.everything(), self._published())
        except TooBig:
            return "The newest commits are too big to keep a copy of."
        except (GitFailed, OSError) as error:
            log.warning("cannot copy the commits of %s: %s", self.book.common_dir, error)
            return "No copy of the newest commits could be kept."
        return ""

    async def keep_lost(self, losses: list[Loss]) -> None:
        book = self.book
        for loss in losses:
            put_newest(book.losses, loss.commit, loss, limit=MAX_LOSSES + len(losses))
        # Work that exists nowhere else goes last.
        surplus = sorted(book.losses.values(), key=lambda loss: not loss.is_redundant)
        for loss in surplus[: max(0, len(book.losses) - MAX_LOSSES)]:
            del book.losses[loss.commit]
        try:
            await self.store.add({loss.commit for loss in losses}, self.latest.everything())
        except (GitFailed, OSError, TooBig) as error:
            log.warning("cannot copy the lost commits of %s: %r", book.common_dir, error)

    async def pin(self, commits: list[str]) -> None:
        """So that the ids that people are told stay good in the repository itself."""
        try:
            pin = await self.store.give_back(commits, self.latest.tips().values(), pin=True)
        except (GitFailed, OSError) as error:
            log.warning("cannot pin commits in %s: %s", self.book.common_dir, error)
            return
        if pin:
            self.book.pins[pin] = time.time()
            _unpin(self.book, list(self.book.pins)[:-MAX_PINS])

    async def tidy(self) -> None:
        book, oldest = self.book, time.time() - KEEP_SECONDS
        losses = {commit: loss for commit, loss in book.losses.items() if loss.at > oldest}
        lapsed = [pin for pin, made in book.pins.items() if made <= oldest]
        has_lapsed = len(losses) < len(book.losses)
        if has_lapsed or lapsed:
            book.losses = losses
            _unpin(book, lapsed)
            self.save()
        try:
            if has_lapsed or self.store.is_untidy(KEEP_SECONDS):
                await self.store.repack(self.latest.everything(), self._published(), set(losses))
        except (GitFailed, OSError, TooBig) as error:
            log.info("cannot repack the commits of %s: %r", book.common_dir, error)

    def _published(self) -> list[str]:
        return [commit for ref, commit in self.latest.refs.items() if remote_of(ref)]

    def _write(self, name: str, content: object) -> None:
        try:
            self._folder.parent.mkdir(mode=0o700, exist_ok=True)
            write_private(f"{self._name}/{name}.json", _encode(content))
        except OSError as error:  # a full disk must not stop coordination
            log.warning("cannot write the journal of %s: %s", self.book.common_dir, error)


def forget_unused(in_use: set[str]) -> None:
    """The folders of repositories in which no ref has changed for as long as losses are kept."""
    for folder in (home() / FOLDER).glob("*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEEP_SECONDS:
                book = _load(folder / "book.json", LedgerFile) or LedgerFile(1, "")
                if book.common_dir not in in_use:
                    _unpin(book, list(book.pins))
                    shutil.rmtree(folder)


def _unpin(book: LedgerFile, pins: list[str]) -> None:
    """The pack stays, since git may have come to rely on it. Its next `gc` sorts that out."""
    for pin in pins:
        del book.pins[pin]
        with suppress(OSError):
            os.unlink(pin)


# A ref or a path need not be UTF-8. The standard library's JSON can spell that, and msgspec's not.


def _encode(content: object) -> bytes:
    try:
        return msgspec.json.encode(content)
    except UnicodeError:
        return json.dumps(msgspec.to_builtins(content)).encode()


def _load(path: Path, shape: type[T]) -> T | None:
    with suppress(OSError, ValueError):
        return msgspec.convert(json.loads(path.read_bytes()), shape)
    return None
