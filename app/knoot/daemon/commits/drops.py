"""Which commits a change of refs drops, and whether their changes live on in others."""

import asyncio
from collections.abc import Awaitable, Collection, Mapping, Sequence
from functools import partial

from msgspec import Struct

from knoot.daemon.commits.records import MadeBy, Origin
from knoot.git.graph import Commit, Graph, Patch, ancestry, boundary
from knoot.git.refs import TAG_PREFIX, branch_of, remote_of

STASH = "refs/stash"
MAX_REFS = 12  # that are looked into one by one
MAX_COMPARED = 200
CLOCK_SKEW_SECONDS = 86_400

Tips = Mapping[str, Sequence[str]]  # by ref; a merge that is only foreseen has several


class Dropped(Struct):
    commit: Commit
    is_gone: bool  # no other ref has it, or none on its remote
    files: list[str] = []
    copy: str = ""  # a commit with its changes
    copy_stays: bool = False  # on the ref that dropped it
    copy_differs: bool = False  # a rebase resolved a conflict in it


class Drop(Struct):
    ref: str
    commits: list[Dropped]  # newest first
    remains: Sequence[str] = ()  # what the ref has now; nothing if it was deleted


async def find(graph: Graph, before: Mapping[str, str], after: Tips) -> list[Drop]:
    """`before` need only have the refs that may have dropped something."""
    changed = {ref: tip for ref, tip in before.items() if tip not in after.get(ref, ())}
    remotes = list(dict.fromkeys(map(remote_of, changed)))
    moved = [ref for ref in changed if ref in after and branch_of(ref)][:MAX_REFS]
    tags = [ref for ref in changed if ref.startswith(TAG_PREFIX)][:MAX_REFS]

    def gone_from(remote: str) -> Awaitable[list[Commit]]:
        tips = [tip for ref, tip in changed.items() if remote_of(ref) == remote]
        return graph.commits(tips, holders(after, remote))

    found = await asyncio.gather(
        *map(gone_from, remotes),
        *(graph.commits([changed[ref]], after[ref]) for ref in moved),
        *(graph.commits([changed[ref]], holders(after, "")) for ref in tags),
    )
    gone = dict(zip(remotes, found, strict=False))
    left = dict(zip([*moved, *tags], found[len(remotes) :], strict=True))

    drops = []
    for ref, tip in changed.items():
        all_gone = gone[remote_of(ref)]
        reached, gone_ids = ancestry(tip, all_gone), {commit.id for commit in all_gone}
        commits = left[ref] if ref in left else [x for x in all_gone if x.id in reached]
        if dropped := [Dropped(commit, commit.id in gone_ids) for commit in commits]:
            drops.append(Drop(ref, dropped, after.get(ref, ())))
    return drops


async def of_stashes(graph: Graph, stashes: Collection[str]) -> list[Drop]:
    return [Drop(STASH, [Dropped(x, is_gone=True)]) for x in await graph.describe(stashes)]


def holders(tips: Tips, remote: str) -> set[str]:
    """A commit that leaves a remote is not saved by a ref that only this machine has."""
    return {x for ref, each in tips.items() if not remote or remote_of(ref) == remote for x in each}


async def trace_copies(
    graph: Graph, drop: Drop, after: Tips, origins: Mapping[str, Origin]
) -> None:
    """Fill in where each commit's changes are now, if it was rebased, picked or squashed."""
    compared = drop.commits[:MAX_COMPARED]
    commits, tip = [x.commit for x in compared], compared[0].commit.id
    patches = await graph.patches([commit.id for commit in commits])
    paths = {path for patch in patches.values() for path in patch}
    has_empty = any(len(x.parents) < 2 and not patches.get(x.id) for x in commits)
    since = min(commit.written for commit in commits) - CLOCK_SKEW_SECONDS
    branches = {ref: tips for ref, tips in after.items() if not ref.startswith(TAG_PREFIX)}
    elsewhere = holders(branches, remote_of(drop.ref)) if any(x.is_gone for x in compared) else ()

    def is_replayed(commit: Commit) -> bool:
        return commit.id in origins and origins[commit.id].making is MadeBy.REPLAY

    touching = () if has_empty else paths
    search = partial(graph.commits, most=MAX_COMPARED, since=since, paths=touching)
    on_ref, on_others = await asyncio.gather(
        search(drop.remains, [tip]), search(elsewhere, [tip, *drop.remains])
    )
    # What takes a commit's place by an amend, or a reset and a commit, has rewritten it.
    on_ref = [x for x in on_ref if x.id not in origins or is_replayed(x)]
    candidates = [*on_ref, *on_others]
    theirs = await graph.patches([commit.id for commit in candidates], paths)
    bases, whole = boundary(commits), {}
    if candidates and len(commits) > 1 and len(bases) == 1:
        whole = await graph.between(bases.pop(), tip)

    for dropped in compared:
        commit, patch = dropped.commit, patches.get(dropped.commit.id)
        dropped.files = list(patch or ())
        for candidate in candidates:
            other, is_twin = theirs.get(candidate.id, {}), _is_twin(commit, candidate)
            has_changes = _contains(other, patch) or _contains(other, whole)
            is_whole = has_changes or (is_twin and patch == {})
            is_rebased = is_twin and is_replayed(candidate)
            if is_whole or (is_rebased and not other.keys().isdisjoint(patch or other)):
                dropped.copy, dropped.copy_differs = candidate.id, not is_whole
                dropped.copy_stays = candidate in on_ref
                break
    _let_merges_follow(compared)


def _let_merges_follow(commits: list[Dropped]) -> None:
    """A rebase or a squash leaves merges out, and keeps what they brought together."""
    if copied := next((x for x in commits if x.copy), None):
        for merge in (x for x in commits if len(x.commit.parents) > 1 and not x.copy):
            merge.copy, merge.copy_stays = copied.copy, copied.copy_stays


def _is_twin(one: Commit, other: Commit) -> bool:
    return (one.author, one.written, one.subject) == (other.author, other.written, other.subject)


def _contains(whole: Patch, part: Patch | None) -> bool:
    return part is not None and bool(part) and all(whole.get(x) == part[x] for x in part)
