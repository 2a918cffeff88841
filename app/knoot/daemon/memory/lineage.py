"""The branch that an entry was written on, and whether a file has changed since it left ours."""

from knoot.core.entries import Anchor, Line
from knoot.core.state import put_newest
from knoot.daemon.workspace.sites import Site
from knoot.git.history import TRUNK_REFS, History
from knoot.git.process import GitFailed

MAX_CACHED = 5_000
_FETCHED_TRUNKS = [ref for ref in TRUNK_REFS if ref.startswith("refs/remotes/")]

_verdicts: dict[tuple[str, str, Line, str, str], bool] = {}


async def line_of(site: Site) -> Line:
    branch, head = site.place.branch, site.checkout.worktree.head_commit()
    history = History(site.checkout.root)
    try:
        is_trunk = not await history.trunks_for(branch)
        pushed = await history.fork_point(_FETCHED_TRUNKS)
    except GitFailed:
        return Line(branch)
    return Line(branch, is_trunk, tuple(dict.fromkeys(filter(None, (head, pushed)))))


async def is_untouched(site: Site, line: Line, anchor: Anchor, digest: str) -> bool:
    """Whether it is here, with that digest, as it was where this branch and `line` parted."""
    root = site.checkout.root
    key = root, site.checkout.worktree.head_commit(), line, anchor.path, digest
    if key not in _verdicts:
        try:
            verdict = await _is_as_at_fork(History(root), line, anchor.path)
        except GitFailed:
            return False
        put_newest(_verdicts, key, verdict, limit=MAX_CACHED)
    return _verdicts[key]


async def _is_as_at_fork(history: History, line: Line, path: str) -> bool:
    # A clone that has none of those commits is behind them, so all that it has fetched is shared.
    fork = await history.fork_point(line.commits) or await history.fork_point(_FETCHED_TRUNKS)
    if not fork or await history.differing(f"{fork}..HEAD", [path]):
        return False
    return not await history.uncommitted([path])
