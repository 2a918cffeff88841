"""One change of a repository's refs, and which of the commands that were running made it."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec import Struct

from knoot.core.state import Party
from knoot.daemon.commits.records import RefCommand
from knoot.git.files import stamp
from knoot.git.graph import Graph
from knoot.git.refs import Snapshot, remote_of
from knoot.git.worktree import Worktree
from knoot.shell import ref_actions as ref

MAX_REFLOGS = 8
_BY_PUSH = "update by push"
_HARMLESS = {kind.__name__ for kind in (ref.StageAll, ref.Fetch, ref.Unclear)}
_COMMITTING = {kind.__name__ for kind in (ref.Merge, ref.Rebase, ref.ResumeRebase)}


class Step(Struct, frozen=True):
    before: Snapshot
    after: Snapshot
    calls: list[RefCommand]  # the commands that ran in between
    reporter: Party | None = None  # whose command has just been reported over

    def has(self, kind: type[ref.RefAction]) -> bool:
        """Whether it was read in one of the commands."""
        return any(kind.__name__ in call.steps for call in self.calls)

    def may_have_fetched(self) -> bool:
        """For when the reflog cannot say, because it was deleted or expired."""
        return self.has(ref.Fetch) or any(
            (seen := stamp(f"{Worktree(root).git_dir}/FETCH_HEAD")) and seen[0] >= call.began
            for call in self.calls
            for root in call.roots
        )

    def makers_of(self, root: str, subject: str) -> list[Party]:
        """Of a commit."""

        def explains(call: RefCommand) -> bool:
            return bool({"", subject} & {*call.subjects} or call.steps & _COMMITTING)

        # A command that may be long over, such as a server's, must not claim a person's commits.
        calls = [call for call in self.calls if explains(call) or not call.is_doubtful]
        return _likeliest(calls, root, explains, lambda call: subject in call.subjects)

    def doers(self, root: str, *kinds: type[ref.RefAction]) -> list[Party]:
        """With no `kinds`, of any change to a ref."""
        names = {kind.__name__ for kind in kinds}
        return _likeliest(
            self.calls, root, lambda x: bool(x.steps & names if names else x.steps - _HARMLESS)
        )

    async def pushed(self, graph: Graph) -> dict[str, str]:
        """The remote-tracking refs that a push changed, and not a fetch.

        With each goes the commit that the push replaced, which a fetch may only just have brought.
        """
        before, after = self.before.refs, self.after.refs
        changed = [x for x in before | after if remote_of(x) and before.get(x) != after.get(x)]
        if not changed or not self.calls:  # a person's push is their own affair
            return {}
        foreseen = {name: tip for call in self.calls for name, tip in call.overwrites.items()}
        has_fetched = self.may_have_fetched()

        # A deleted ref takes its reflog along. If all of a remote's went, it was only forgotten.
        remotes = () if has_fetched else set(map(remote_of, after))
        deleted = [name for name in changed if name not in after]
        pushed = {x: before[x] for x in deleted if x in foreseen or remote_of(x) in remotes}

        # A fetch can move hundreds. What is pushed is nearly always a branch that is here too.
        local = {tip for name, tip in self.after.tips().items() if not remote_of(name)}
        moved = sorted((x for x in changed if x in after), key=lambda x: after[x] not in local)
        logs = await asyncio.gather(*(graph.moves(name, most=2) for name in moved[:MAX_REFLOGS]))
        for name, moves in zip(moved, logs, strict=False):
            if moves[0].reason == _BY_PUSH if moves else after[name] in local or not has_fetched:
                fetched = [move.commit for move in moves[1:] if move.reason != _BY_PUSH]
                pushed[name] = fetched[0] if fetched else before.get(name, "")
        return {name: replaced for name in pushed if (replaced := foreseen.get(name, pushed[name]))}


def _likeliest(
    calls: Sequence[RefCommand], root: str, *signs: Callable[[RefCommand], bool]
) -> list[Party]:
    def rank(call: RefCommand) -> tuple[bool, ...]:
        is_there = not root or root in call.roots
        fits = [is_there and sign(call) for sign in signs]
        return any(fits) and not call.is_doubtful, *fits, is_there, not call.is_doubtful

    best = max(map(rank, calls), default=())
    return list({call.by.session: call.by for call in calls if rank(call) == best}.values())
