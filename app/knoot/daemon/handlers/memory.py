"""`remember`, `cache`, `plan`, `forget` and `recall`, as the daemon carries them out."""

import asyncio
import itertools
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from knoot.core import entries
from knoot.core.entries import Anchor, Entry, Kind
from knoot.core.state import Session, nfc
from knoot.core.text import clean, listing, one_line, word
from knoot.daemon.memory import freshness, membership, wording
from knoot.daemon.memory.repo_memory import Found, RepoMemory
from knoot.daemon.memory.syncer import PATIENCE_SECONDS
from knoot.daemon.workspace.checkouts import real_path
from knoot.git.history import History
from knoot.git.process import GitFailed
from knoot.machine.home import Problem
from knoot.memory import vetting
from knoot.memory.transfer import Blocker

Json = dict[str, Any]

MAX_BLAMED = 20
MAX_SIGNED_BYTES = 60_000


@dataclass
class Desk:
    memory: RepoMemory
    cwd: str

    async def publish(
        self, kind: Kind, name: str, text: str, paths: Sequence[str], by: Session | None, label: str
    ) -> tuple[Entry, Json]:
        name, text = nfc(one_line(name)), clean(text).strip()
        if kind == "plan":
            if by is None:
                raise Problem(
                    "A plan lasts as long as its session, and this command is not run by one. "
                    "Run it from an agent or set KNOOT_SESSION, or use `knoot remember`."
                )
            name = f"plan of {by.handle}"
        _check(kind, name, text, paths)
        anchors = list(dict.fromkeys(map(self._anchor, paths)))
        await self._catch_up()
        topic = entries.topic_of(f"\0{by.key}" if by and kind == "plan" else name)
        supersedes = any(x.kind != "tombstone" for x in self.memory.store.versions(topic)[:1])
        if kind == "cache" and any(x.kind == "fact" for x in self.memory.store.versions(topic)):
            raise Problem(f"{word(name)} is a fact, which has to last. Choose another name.")
        entry = self.memory.draft(kind, topic)
        entry.name, entry.text, entry.anchors = name, text, anchors
        entry.tree = self.memory.site.place.tree
        entry.handle, entry.session = (by.handle, by.key) if by else (label, "")
        if len(msgspec.json.encode(entry)) > MAX_SIGNED_BYTES:
            raise Problem(
                "That entry is too big with its paths. Name a folder instead of its files."
            )
        outcome = await self._send(entry)
        if kind != "plan" and (
            gone := [word(x.path) for x in anchors if x.digest == freshness.GONE]
        ):
            outcome["note"] = f"There is no {listing(gone, 3)} here. {outcome['note']}".strip()
        return entry, {
            "id": entry.id,
            "kind": kind,
            "name": name,
            "supersedes": supersedes,
        } | outcome

    async def forget(self, name: str) -> Json:
        await self._catch_up()
        store = self.memory.store
        plans = [plan.topic for plan in store.of_kind("plan", 1_000) if plan.name == name.strip()]
        topic = plans[0] if plans else entries.topic_of(nfc(one_line(name)))
        versions = [entry for entry in store.versions(topic) if entry.kind != "tombstone"]
        if not versions:
            raise Problem(
                f"Nothing is remembered as {word(name, 100)}. `knoot recall` lists what is."
            )
        outcome = await self._send(self.memory.draft("tombstone", topic))
        return {"name": versions[0].name, "versions": len(versions)} | outcome

    async def recall(self, query: str, paths: Sequence[str], limit: int, history: bool) -> Json:
        is_current = await self.memory.syncer.round(self._patience)
        if is_current:
            await membership.await_admission(self.memory)
        store, about = self.memory.store, [self._inside(path) for path in paths]
        candidates = (
            entry
            for entry in store.search(query)
            if not about or any(_meets(x, path) for x in entry.anchors for path in about)
        )
        found = list(itertools.islice(self.memory.live(candidates), limit + 1))
        views = [
            await self._view(x, may_ask_git=at < MAX_BLAMED) for at, x in enumerate(found[:limit])
        ]
        for view, each in zip(views, found, strict=False) if history else ():
            older = [x for x in store.versions(each.entry.topic)[1:] if x.kind != "tombstone"]
            view["history"] = [_plain_view(entry) for entry in older]
        cause, fix = self._blocker if is_current else membership.OFFLINE
        note = cause and f"This may not be all: {cause}. {fix}".strip()
        return {"entries": views, "has_more": len(found) > limit, "note": note}

    @property
    def _blocker(self) -> tuple[str, str]:
        return membership.blocker(self.memory.syncer, self.memory.store.repo)

    @property
    def _patience(self) -> float:
        return PATIENCE_SECONDS if self.memory.site.replica.is_online else 0.5

    async def _catch_up(self) -> None:
        syncer = self.memory.syncer
        await syncer.round(self._patience)
        if syncer.status.blockers.get(self.memory.store.repo) == Blocker.DOWNGRADED:
            cause, fix = self._blocker
            raise Problem(f"Nothing was published in the clear: {cause}. {fix}")

    async def _send(self, entry: Entry) -> Json:
        if not entry.author:
            raise Problem(
                "This machine has never reached the relay. Run `knoot status`, then try again."
            )
        await asyncio.to_thread(self.memory.publish, entry)
        is_current = await self.memory.syncer.round(self._patience)
        if is_current:
            await membership.await_admission(self.memory)
        if not self.memory.store.is_queued(entry.id):
            return {"queued": False, "note": ""}
        cause, fix = self._blocker if is_current else membership.OFFLINE
        return {
            "queued": True,
            "note": f"It is queued on this machine: {cause or 'it is being sent'}. {fix}".strip(),
        }

    def _inside(self, spelled: str) -> str:
        root = self.memory.site.checkout.root
        real = real_path(self.cwd, spelled)
        if real == root:
            raise Problem("That path is the whole repository. Leave out --path.")
        if real is None or not real.startswith(f"{root}/"):
            raise Problem(
                f"{word(spelled)} is not in this repository. Name a file or folder that is."
            )
        return self.memory.site.checkout.name_of(real)

    def _anchor(self, spelled: str) -> Anchor:
        checkout, path = self.memory.site.checkout, self._inside(spelled)
        real, shown = checkout.on_disk(path), word(path)
        if vetting.is_secret_file(path) or vetting.is_secret_file(
            os.path.normpath(spelled).rpartition("/")[2]
        ):
            raise Problem(
                f"Refused: {shown} is a secret file by its name. Leave it out of the entry."
            )
        is_folder = os.path.isdir(real)
        if not checkout.leasable(real) or (
            is_folder and checkout.ignores.get().is_folder_excluded(path)
        ):
            raise Problem(
                f"Refused: {shown} is ignored by git, so it stays on this machine. Leave it out."
            )
        digest = freshness.digest_of(checkout, path, is_folder=is_folder)
        return Anchor(path, digest, is_folder)

    async def _view(self, found: Found, *, may_ask_git: bool) -> Json:
        view = _plain_view(found.entry) | {
            "stale": bool(found.stale),
            "changed_by": None,
            "why": None,
        }
        if stale := found.stale:
            committer = ""
            if may_ask_git and not stale.by:
                with suppress(GitFailed):
                    history = History(self.memory.site.checkout.root)
                    committer = await history.committer_since(
                        stale.path, found.entry.created.timestamp()
                    )
            view["changed_by"] = stale.by.handle if stale.by else committer or None
            view["why"] = wording.why_stale(stale, committer)
        return view


def _check(kind: Kind, name: str, text: str, paths: Sequence[str]) -> None:
    if not name or len(name) > entries.MAX_NAME_CHARS:
        raise Problem(
            f"A name has 1 to {entries.MAX_NAME_CHARS} characters. Give a short one with --name."
        )
    if not text:
        raise Problem(
            "The text is empty. Put it after the options, or give - to read it from stdin."
        )
    if (size := len(text.encode())) > entries.MAX_TEXT_BYTES:
        raise Problem(
            f"An entry is at most 16 KB, and that is {size:,} bytes. Shorten it, or put it in a "
            "file and name that with --path."
        )
    if len(paths) > entries.MAX_ANCHORS:
        raise Problem(
            f"An entry names at most {entries.MAX_ANCHORS} paths. Name their folder instead."
        )
    if kind == "cache" and not paths:
        raise Problem("Derived knowledge is dropped when its files change. Name them with --path.")
    if what := vetting.credential_in(text) or vetting.credential_in(name):
        raise Problem(
            f"Refused: that looks like a credential ({what}), and memory is shared with the whole "
            "room. Say where it is kept instead."
        )


def _meets(anchor: Anchor, path: str) -> bool:
    return anchor.covers(path) or Anchor(path, is_folder=True).covers(anchor.path)


def _plain_view(entry: Entry) -> Json:
    fields = ("id", "kind", "name", "text", "author", "handle", "created")
    return {x: getattr(entry, x) for x in fields} | {"paths": [x.path for x in entry.anchors]}
