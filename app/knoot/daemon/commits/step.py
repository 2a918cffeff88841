"""One change of a repository's refs."""

from msgspec import Struct

from knoot.core.state import Party
from knoot.daemon.commits.records import Call
from knoot.git.files import stamp
from knoot.git.refs import Snapshot
from knoot.git.worktree import Worktree
from knoot.shell.ref_actions import Fetch, RefAction


class Step(Struct, frozen=True):
    before: Snapshot
    after: Snapshot
    calls: list[Call]  # the commands that ran in between
    reporter: Party | None = None  # whose command has just been reported over

    def has(self, kind: type[RefAction]) -> bool:
        """Whether it was read in one of the commands."""
        return any(kind.__name__ in call.steps for call in self.calls)

    def may_have_fetched(self) -> bool:
        """For when the reflog cannot say, because it was deleted or expired."""
        return self.has(Fetch) or any(
            (seen := stamp(f"{Worktree(root).git_dir}/FETCH_HEAD")) and seen[0] >= call.began
            for call in self.calls
            for root in call.roots
        )
