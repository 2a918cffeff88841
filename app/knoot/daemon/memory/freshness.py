"""Whether the files that an entry is about are still as they were, and who changed them."""

import hashlib
import os
import time
from collections.abc import Collection, Iterator

from knoot.api.memory import Staleness
from knoot.core import changes, conflicts
from knoot.core.entries import Anchor, Entry
from knoot.core.state import Party, fold, nfc, put_newest
from knoot.daemon.memory import lineage
from knoot.daemon.workspace.checkouts import Checkout, as_text
from knoot.daemon.workspace.sites import Site
from knoot.git.files import SETTLED_NS, Stamp, stamp

MAX_FILE_BYTES = 32 * 2**20
MAX_FOLDER_FILES = 2_000
MAX_FOLDER_SECONDS = 0.5
MAX_CACHED = 50_000
GONE = "00"  # in place of a digest

_digests: dict[str, tuple[Stamp, str]] = {}


def digest_of(checkout: Checkout, path: str, *, is_folder: bool) -> str:
    """Empty if it is too big to hash."""
    real_path = checkout.on_disk(path)
    if not is_folder or not os.path.isdir(real_path):
        return _file_digest(real_path)
    deadline, digests = time.monotonic() + MAX_FOLDER_SECONDS, []
    for name in _files_in(checkout, path):
        digests.append((nfc(as_text(name)), _file_digest(f"{checkout.root}/{name}")))
        if len(digests) > MAX_FOLDER_FILES or time.monotonic() > deadline:
            return ""
    return hashlib.sha256(repr(sorted(digests)).encode()).hexdigest()


async def staleness_of_fact(site: Site, entry: Entry, digests: dict[str, str]) -> Staleness | None:
    """A file that differs only by what the fact's own branch did to it has not changed here."""
    excused = []
    if entry.line and entry.is_of_another_branch(site.place):
        for anchor in entry.anchors:
            now = _digest_now(site, anchor, digests)
            is_different = now not in ("", anchor.digest)
            if is_different and await lineage.is_untouched(site, entry.line, anchor, now):
                excused.append(anchor)
    return staleness(site, entry, digests, excused)


def staleness(
    site: Site, entry: Entry, digests: dict[str, str], excused: Collection[Anchor] = ()
) -> Staleness | None:
    """This checkout is judged by its bytes. Others on its branch, by what the log says of them.

    `digests` keeps those that were taken, for the next entry about the same path.
    """
    for anchor in entry.anchors:
        now = _digest_now(site, anchor, digests)
        if now and now != anchor.digest and anchor not in excused:
            path, by = _last_write(site, entry, anchor)
            return Staleness(path, by, is_here=True, is_gone=now == GONE)
        for path, by in _open_changes(site, entry, anchor):
            is_here = by.place.tree == site.place.tree
            if not is_here or not now:
                return Staleness(path, by, is_here)
    return None


def _digest_now(site: Site, anchor: Anchor, digests: dict[str, str]) -> str:
    if anchor.digest and anchor.path not in digests:
        digests[anchor.path] = digest_of(site.checkout, anchor.path, is_folder=anchor.is_folder)
    return anchor.digest and digests[anchor.path]


def _open_changes(site: Site, entry: Entry, anchor: Anchor) -> Iterator[tuple[str, Party]]:
    """A change stays open until it is merged or undone."""
    by_path = site.replica.state.changes
    for key in by_path if anchor.is_folder else [fold(anchor.path)]:
        for change in by_path.get(key, ()):
            is_since = change.at > entry.created and anchor.covers(change.path)
            if is_since and change.by.place.branch == site.place.branch:
                yield change.path, change.by


def _last_write(site: Site, entry: Entry, anchor: Anchor) -> tuple[str, Party | None]:
    """The newest on this line of work, or else one from another branch that has been merged."""
    state = site.replica.state
    since = [
        (write.path, write.by)
        for write in reversed(state.writes.values())
        if write.at > entry.created and anchor.covers(write.path)
        if conflicts.same_line(write.by.place, site.place)
        or not changes.find(state, write.path, write.by.place)
    ]
    since += _open_changes(site, entry, anchor)
    since.sort(key=lambda write: not conflicts.same_line(write[1].place, site.place))
    return since[0] if since else (anchor.path, None)


def _files_in(checkout: Checkout, top: str) -> Iterator[str]:
    ignores = checkout.ignores.get()
    for folder, below, names in os.walk(checkout.on_disk(top)):
        prefix = os.path.relpath(folder, checkout.root)
        below[:] = [x for x in below if x != ".git" and not ignores.is_ignored(f"{prefix}/{x}/.")]
        yield from (f"{prefix}/{name}" for name in names if checkout.leasable(f"{folder}/{name}"))


def _file_digest(real_path: str) -> str:
    current = stamp(real_path)
    if current is None or not os.path.isfile(real_path):
        return GONE
    if (cached := _digests.get(real_path)) and cached[0] == current:
        return cached[1]
    if current[2] > MAX_FILE_BYTES:
        return ""
    try:
        with open(real_path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return GONE
    if time.time_ns() - current[1] > SETTLED_NS:
        put_newest(_digests, real_path, (current, digest), limit=MAX_CACHED)
    return digest
