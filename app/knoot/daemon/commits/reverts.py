"""Whether a commit of files from an older base would undo the commits that came since."""

from msgspec import Struct

from knoot.core.state import Party
from knoot.daemon.commits.forecast import StaleCommit
from knoot.daemon.commits.ownership import Ownership
from knoot.git.graph import Commit, Edit, Graph, Patch

MAX_COMMITS = 100


class Revert(Struct, frozen=True):
    commit: Commit
    paths: list[str]


async def foreseen(
    graph: Graph, stale: StaleCommit, ownership: Ownership, me: Party
) -> list[Revert]:
    theirs = await _of_others(graph, stale.old, stale.new, ownership, me)
    if not (paths := {path for patch in theirs.values() for path in patch}):
        return []
    pending = await graph.uncommitted(stale.new, paths, is_staged=stale.is_staged)
    return _undone(theirs, pending, is_certain=stale.is_certain)


async def made(
    graph: Graph, commit: Commit, old: str, ownership: Ownership, me: Party
) -> list[Revert]:
    """By a commit that followed a reset from `old`."""
    theirs = await _of_others(graph, old, commit.parents[0], ownership, me)
    patches = await graph.patches([commit.id] if theirs else [])
    return _undone(theirs, patches.get(commit.id, {}), is_certain=False)


async def _of_others(
    graph: Graph, old: str, new: str, ownership: Ownership, me: Party
) -> dict[Commit, Patch]:
    skipped = await graph.commits([new], [old], most=MAX_COMMITS)
    theirs = {commit.id: commit for commit in skipped if not ownership.is_own(commit.id, me)}
    return {theirs[commit]: patch for commit, patch in (await graph.patches(theirs)).items()}


def _undone(theirs: dict[Commit, Patch], pending: Patch, *, is_certain: bool) -> list[Revert]:
    def paths_in(patch: Patch) -> list[str]:
        both = (path for path in patch if path in pending)
        return [path for path in both if _undoes(pending[path], patch[path], is_certain=is_certain)]

    return [Revert(commit, paths) for commit, patch in theirs.items() if (paths := paths_in(patch))]


def _undoes(pending: Edit, edit: Edit, *, is_certain: bool) -> bool:
    """Unless we saw the files left behind, changing one of its lines again is not undoing it."""
    if is_certain and (edit.added or edit.removed):
        return bool({*edit.added} & {*pending.removed} or {*edit.removed} & {*pending.added})
    return {*edit.added} <= {*pending.removed} and {*edit.removed} <= {*pending.added}
