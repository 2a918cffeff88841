"""The work of others that one step of a command would reach."""

from msgspec import Struct

from knoot.daemon.workspace.owners import Owner
from knoot.daemon.workspace.sites import Site
from knoot.shell.effects import GitAction, Move


class Clash(Struct):
    site: Site
    action: GitAction
    theirs: dict[str, Owner] = {}  # by path
    mine: list[str] = []  # the session's own files that it reaches
    folders: dict[str, str] = {}  # by path: the one that it would go with
    stash: str = ""  # the commit, if it is their stash that is at stake
    unsaved: list[str] = []  # those of theirs that have no copy

    @property
    def held(self) -> list[str]:
        return [path for path, owner in self.theirs.items() if owner.is_holder]

    @property
    def is_harmful(self) -> bool:
        """Staging harms nobody, and nor does committing what an ended session has left."""
        if self.action.move is not Move.SWEEP:
            return True
        live = self.site.replica.state.sessions
        return self.action.commits and any(x.party.session in live for x in self.theirs.values())
