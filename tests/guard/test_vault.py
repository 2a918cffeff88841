"""What is stored, what is evicted, and which version a restore picks. In-process."""

import asyncio
import os
import time

import pytest

from knoot.daemon.saving import vault
from knoot.daemon.saving.copies import Copy, Fate, Origin, to_restore

ASH, BO = "ash", "bo"


class Store:
    def __init__(self, folder):
        self.vault, self.objects = vault.Vault(), folder / "rescue/objects"

    def add(self, name, letter, fate=Fate.LOST, origin=Origin.WORK):
        copy = Copy("/root", f"/root/{name}", None, 100, 0o644, time.time(), origin=origin)
        self.vault.add(copy, letter.encode() * 100)
        self.vault.update(copy, fate=fate, lost=fate and time.time())

    def kept(self):
        asyncio.run(self.vault.prune())
        return [x.path for x in asyncio.run(self.vault.past())], len(os.listdir(self.objects))


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("KNOOT_HOME", str(tmp_path))
    monkeypatch.setattr(vault, "MAX_TOTAL_BYTES", 250)
    return Store(tmp_path)


def test_copies_are_private_stored_once_and_bounded(store, monkeypatch):
    for name, letter in ("ax", "by", "cy"):
        store.add(name, letter)
    assert store.kept() == (["c", "b", "a"], 2)
    assert {path.stat().st_mode & 0o077 for path in store.objects.parent.rglob("*")} == {0}
    store.add("d", "z")
    assert store.kept() == (["d", "c", "b"], 2)
    later = time.time() + vault.MAX_AGE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert store.kept() == ([], 0)


@pytest.mark.parametrize("origin", [Origin.WORK, Origin.INTRUDER])
@pytest.mark.parametrize("fate", Fate)
def test_a_file_that_changes_again_and_again_does_not_push_lost_work_out(store, fate, origin):
    store.add("work", "w")
    for letter in "abcdefgh":
        store.add("generated", letter, fate, origin)
    assert store.kept() == (["generated", "work"], 2)


def test_the_copy_of_a_file_as_it_is_now_is_never_evicted(store):
    store.add("current", "c", fate=None)
    for letter in "xyz":
        store.add(letter, letter)
    assert store.kept() == (["z", "y"], 3)
    assert store.vault.content_of(store.vault.current("/root")[0]) == b"c" * 100


def version(number, fate, author=ASH, **more):
    return Copy("/", "/f", None, 0, 0, 0, id=number, lost=number, fate=fate, owner=author, **more)


@pytest.mark.parametrize(
    ("past", "chosen"),
    [
        ([version(2, Fate.EDITED), version(1, Fate.LOST)], 1),
        ([version(2, Fate.OVERWRITTEN, BO), version(1, Fate.LOST)], 2),
        ([version(2, Fate.OVERWRITTEN, "cy"), version(1, Fate.LOST)], 1),
        ([version(2, Fate.CHANGED, BO), version(1, Fate.LOST)], 1),
        ([version(3, Fate.EDITED), version(2, Fate.CHANGED), version(1, Fate.OVERWRITTEN)], 2),
        ([version(2, Fate.LOST, origin=Origin.INTRUDER), version(1, Fate.LOST)], 1),
        ([version(2, Fate.LOST, is_staged=True), version(1, Fate.LOST)], 1),
        ([version(3, Fate.EDITED, BO), version(2, Fate.EDITED), version(1, Fate.EDITED)], 2),
        (
            [version(3, Fate.DISCARDED, origin=Origin.REPLACED), version(1, Fate.LOST, restored=2)],
            1,
        ),
        ([version(3, Fate.LOST), version(2, Fate.LOST, restored=4), version(1, Fate.LOST)], 2),
        ([version(3, Fate.EDITED), version(1, Fate.LOST, restored=2)], 3),
    ],
)
def test_a_restore_picks_the_version_that_is_missed(past, chosen):
    assert to_restore(past, BO, BO).id == chosen
