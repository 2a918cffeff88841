"""Publishing to team memory, searching it, and taking things out of it."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec
from msgspec.structs import replace

from knoot.api import memory as api
from knoot.core import entries
from knoot.core.entries import Anchor, Entry, Kind
from knoot.core.state import nfc
from knoot.core.text import clean, one_line, word
from knoot.daemon.handlers.call import Call
from knoot.daemon.memory import freshness, lineage, membership, push
from knoot.daemon.memory.repo_memory import Found, RepoMemory
from knoot.daemon.memory.syncer import PATIENCE_SECONDS, Syncers
from knoot.daemon.workspace import review
from knoot.daemon.workspace.checkouts import Checkout, real_path
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.git.history import History
from knoot.git.process import GitFailed
from knoot.machine.home import Problem
from knoot.memory import vetting
from knoot.wording import memory as wording

MAX_BLAMED = 20
MAX_SIGNED_BYTES = 60_000
OFFLINE_SECONDS = 0.5


class MemoryHandlers(msgspec.Struct):
    syncers: Syncers
    sessions: LocalSessions

    async def publish(self, request: api.Publish, call: Call) -> api.Published:
        async with self._memory(call) as memory:
            site, kind, me = memory.site, request.kind, await call.identify(memory.site)
            by = site.replica.session(me.session)
            name, text = nfc(one_line(request.name)), clean(request.text).strip()
            topic = entries.topic_of(name)
            if kind == "plan":
                if by is None:
                    raise Problem(
                        "A plan lasts as long as its session, and this command is not run by one",
                        "Run it from an agent or set KNOOT_SESSION, or use `knoot remember`.",
                    )
                name, topic = f"plan of {by.handle}", entries.topic_of(f"\0{by.key}")
            _check(kind, name, text, request.paths)
            anchors = [*dict.fromkeys(_anchor(site.checkout, call.cwd, x) for x in request.paths)]
            line = await lineage.line_of(site) if anchors else None
            if anchors:  # so that the log has what became of their files before it has the entry
                await review.review_now(site, lambda path: any(x.covers(path) for x in anchors))
            await _prepare_to_write(memory)
            earlier = [version.kind for version in memory.store.versions(topic)]
            if kind == "cache" and "fact" in earlier:
                raise Problem(
                    f"{word(name)} is a fact, and a cached entry cannot replace a fact",
                    "Choose another name.",
                )
            entry = memory.draft(kind, topic)
            entry.name, entry.text, entry.anchors, entry.tree = name, text, anchors, site.place.tree
            entry.line = line
            entry.handle, entry.session = (by.handle, by.key) if by else (call.user, "")
            delivery = await _send(memory, entry)
        if by:
            push.mark_given(self.sessions.get(me.session, call.user), me.agent, entry)
        supersedes = bool(earlier) and earlier[0] != "tombstone"
        missing = [x.path for x in anchors if x.digest == freshness.GONE and kind != "plan"]
        return api.Published(entry.id, kind, name, supersedes, missing, delivery)

    async def forget(self, request: api.Forget, call: Call) -> api.Forgotten:
        async with self._memory(call) as memory:
            await _prepare_to_write(memory)
            store, name = memory.store, request.name
            plans = [x.topic for x in store.of_kind("plan", 1_000) if x.name == name.strip()]
            topic = plans[0] if plans else entries.topic_of(nfc(one_line(name)))
            versions = [entry for entry in store.versions(topic) if entry.kind != "tombstone"]
            if not versions:
                raise Problem(
                    f"Nothing is remembered as {word(name, 100)}", "`knoot recall` lists what is."
                )
            delivery = await _send(memory, memory.draft("tombstone", topic))
            return api.Forgotten(versions[0].name, len(versions), delivery)

    async def recall(self, request: api.Recall, call: Call) -> api.Recalled:
        async with self._memory(call) as memory:
            obstacle = await _catch_up(memory)
            about = [_inside(memory.site.checkout, call.cwd, path) for path in request.paths]
            candidates = (
                entry
                for entry in memory.store.search(request.query)
                if not about or any(_meets(x, path) for x in entry.anchors for path in about)
            )
            found: list[Found] = []
            for entry in candidates:
                if live := await memory.live(entry):
                    found.append(live)
                if len(found) > request.limit:
                    break
            matches = []
            for index, each in enumerate(found[: request.limit]):
                stale = await _with_committer(memory, each) if index < MAX_BLAMED else each.stale
                history = _history(memory, each.entry) if request.with_history else None
                matches.append(api.Match(_version(each.entry), stale, history))
            return api.Recalled(matches, len(found) > request.limit, obstacle)

    async def status(self, request: api.GetMemoryStatus, call: Call) -> api.MemoryStatus:
        async with self._memory(call) as memory:
            syncer, store = memory.syncer, memory.store
            obstacle = await membership.catch_up(syncer, store.repo, PATIENCE_SECONDS)
            return api.MemoryStatus(
                is_sealed=syncer.account.pins.is_sealed,
                entries=store.count(),
                queued=store.count("is_ours"),
                forged=store.count("is_forged", "unread"),
                unreadable=store.count("NOT is_forged", "unread"),
                applicants=membership.applicants(syncer, syncer.status.unapproved),
                obstacle=obstacle,
                error=syncer.trouble,
            )

    @asynccontextmanager
    async def _memory(self, call: Call) -> AsyncIterator[RepoMemory]:
        memory = RepoMemory.at(await call.site(), self.syncers)
        account = memory.syncer.account
        try:
            account.store(memory.site.replica.repo)  # a round fills only those that are open
            yield memory
        except (OSError, sqlite3.Error) as error:
            cause = f"Cannot use {account.folder}: {error}"
            raise Problem(cause, "Check it, then try again.") from None


def _patience(memory: RepoMemory) -> float:
    return PATIENCE_SECONDS if memory.site.replica.is_online else OFFLINE_SECONDS


async def _catch_up(memory: RepoMemory) -> api.Obstacle | None:
    return await membership.catch_up(memory.syncer, memory.store.repo, _patience(memory))


async def _prepare_to_write(memory: RepoMemory) -> None:
    await memory.syncer.round(_patience(memory))
    obstacle = membership.obstacle(memory.syncer, memory.store.repo)
    if obstacle and obstacle.kind == "downgraded":
        cause, fix = wording.obstacle(obstacle)
        raise Problem(f"Nothing was published, to avoid sending it unencrypted: {cause}", fix)


async def _send(memory: RepoMemory, entry: Entry) -> api.Delivery:
    if len(msgspec.json.encode(entry)) > MAX_SIGNED_BYTES:
        raise Problem("That entry is too big with its paths", "Name a folder instead of its files.")
    if not entry.author:
        raise Problem(
            "This machine has never reached the relay", "Run `knoot status`, then try again."
        )
    await asyncio.to_thread(memory.publish, entry)
    obstacle = await _catch_up(memory)
    return api.Delivery(True, obstacle) if memory.store.is_queued(entry.id) else api.Delivery()


async def _with_committer(memory: RepoMemory, found: Found) -> api.Staleness | None:
    if (stale := found.stale) and not stale.by:
        history, since = History(memory.site.checkout.root), found.entry.created.timestamp()
        with suppress(GitFailed):
            return replace(stale, committer=await history.committer_since(stale.path, since))
    return stale


def _history(memory: RepoMemory, entry: Entry) -> list[api.Version]:
    return [_version(x) for x in memory.store.versions(entry.topic)[1:] if x.kind != "tombstone"]


def _version(x: Entry) -> api.Version:
    paths = [anchor.path for anchor in x.anchors]
    return api.Version(x.id, x.kind, x.name, x.text, x.author, x.handle, x.created, paths)


def _inside(checkout: Checkout, cwd: str, spelled: str) -> str:
    root = checkout.root
    real = real_path(cwd, spelled)
    if real == root:
        raise Problem("That path is the whole repository. Leave out --path.")
    if real is None or not real.startswith(f"{root}/"):
        raise Problem(f"{word(spelled)} is not in this repository. Name a file or folder that is.")
    return checkout.name_of(real)


def _anchor(checkout: Checkout, cwd: str, spelled: str) -> Anchor:
    path = _inside(checkout, cwd, spelled)
    real, shown = checkout.on_disk(path), word(path)
    if vetting.is_secret_file(path) or vetting.is_secret_file(
        os.path.normpath(spelled).rpartition("/")[2]
    ):
        raise Problem(f"Refused: {shown} has the name of a secret file. Leave it out of the entry.")
    is_folder = os.path.isdir(real)
    if not checkout.leasable(real) or (
        is_folder and checkout.ignores.get().is_folder_excluded(path)
    ):
        raise Problem(
            f"Refused: {shown} is ignored by git, so it stays on this machine. Leave it out."
        )
    digest = freshness.digest_of(checkout, path, is_folder=is_folder)
    return Anchor(path, digest, is_folder)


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
        raise Problem(
            "A cached entry is dropped when its files change, so it needs some. Name them with "
            "--path."
        )
    if what := vetting.credential_in(text) or vetting.credential_in(name):
        raise Problem(
            f"Refused: that looks like a credential ({what}), and memory is shared with the whole "
            "room. Say where it is kept instead."
        )


def _meets(anchor: Anchor, path: str) -> bool:
    return anchor.covers(path) or Anchor(path, is_folder=True).covers(anchor.path)
