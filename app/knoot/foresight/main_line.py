"""Which refs are the main line that a branch will be merged into."""

from collections.abc import Mapping

from knoot.foresight.objects import Objects
from knoot.git.files import read_line
from knoot.git.history import TRUNK_NAMES
from knoot.git.refs import REMOTE_PREFIX, branch_of, remote_of
from knoot.git.worktree import BRANCH_PREFIX

REMOTES = ("upstream", "origin")  # if there are others too, those are people's forks


def candidates(common_dir: str, refs: Mapping[str, str], fallback: str) -> list[dict[str, str]]:
    """For each name that may be the main line, the likeliest first: its tips, by ref.

    `fallback` is the first working tree's branch, for a repository with none of the usual names.
    """
    heads = (read_line(f"{common_dir}/{REMOTE_PREFIX}{remote}/HEAD") for remote in _remotes(refs))
    names = dict.fromkeys([*(branch_of(x.removeprefix("ref: ")) for x in heads), *TRUNK_NAMES])
    return [found for name in names if (found := tips_of(name, refs))] or [tips_of(fallback, refs)]


def tips_of(name: str, refs: Mapping[str, str]) -> dict[str, str]:
    prefixes = [*(f"{REMOTE_PREFIX}{remote}/" for remote in _remotes(refs)), BRANCH_PREFIX]
    return {ref: refs[ref] for x in prefixes if (ref := x + name) in refs}


def _remotes(refs: Mapping[str, str]) -> list[str]:
    present = {remote_of(ref) for ref in refs} - {""}
    return [x for x in REMOTES if x in present] or sorted(present)[:1]


async def nearest(
    objects: Objects, lines: list[dict[str, str]], branch: str, head: str
) -> dict[str, str]:
    """The tips to merge with. The main line itself has only those that were fetched, if any."""
    if own := next((x for x in lines if branch in map(branch_of, x)), None):
        tips = {ref: tip for ref, tip in own.items() if remote_of(ref)} or own
    elif len(lines) == 1:
        [tips] = lines
    else:  # as where work is merged into develop, and released from main
        counting = "rev-list", "--count", head, "--not"
        distances = [int(await objects.git.text(*counting, *x.values())) for x in lines]
        tips = lines[distances.index(min(distances))]
    newest: dict[str, str] = {}
    for name, tip in tips.items():
        if not any([await objects.contains(other, tip) for other in newest.values()]):
            newest = {k: x for k, x in newest.items() if not await objects.contains(tip, x)}
            newest[name] = tip
    return newest
