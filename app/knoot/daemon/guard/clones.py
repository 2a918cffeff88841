"""Whether a command would remove a clone inside the tree, with commits that exist nowhere else.

Git is never run in such a clone, so its commits have no copy, and only a refusal can save them.
"""

import time
from collections.abc import Iterator

from msgspec import Struct

from knoot.daemon.commits.objections import Objection
from knoot.daemon.guard import authors, wording
from knoot.daemon.saving.saver import Saver
from knoot.daemon.workspace import reach
from knoot.daemon.workspace.activity import Activities
from knoot.daemon.workspace.scope import Scope
from knoot.git.unpushed import unpushed
from knoot.shell.effects import Effects


class Clones(Struct):
    activities: Activities
    saver: Saver

    def objections(self, scope: Scope, effects: Effects) -> list[Objection]:
        found = []
        for root in self._removed(scope, effects):
            made = unpushed(root).items()
            if branches := [name for name, moment in made if not self._is_own(scope, root, moment)]:
                text = wording.clone_refusal(root, branches, scope.real_cwd)
                found.append(Objection(text, frozenset(f"{root} {x}" for x in branches)))
        return found

    def _removed(self, scope: Scope, effects: Effects) -> Iterator[str]:
        cleans = effects.repository_cleans
        for tree in self.saver.within(scope.trees) if effects.removed_folders or cleans else ():
            around = scope.checkouts.at(tree.root)
            named = [x for x in effects.removed_folders if x.startswith(f"{tree.root}/")]
            for root in dict.fromkeys((*tree.layout.nested, *tree.layout.left_out(), *named)):
                is_cleaned = around and any(reach.cleans_away(x, root, around) for x in cleans)
                if is_cleaned or effects.destroys(f"{root}/.git"):
                    yield root

    def _is_own(self, scope: Scope, root: str, moment: int) -> bool:
        """Or that of an ended session of its name. If its calls are forgotten, go by age."""
        activities, me, home = self.activities, scope.author(), scope.home
        session = home.replica.session(scope.session.id) if home else None
        if home and session and moment < activities.known_since:
            age = (home.replica.now() - session.started).total_seconds()
            return age > time.time() - moment / 10**9
        calls, dot_git = activities.since(moment), f"{root}/.git"
        if running := authors.suspects(calls, root, dot_git, moment, moment, is_gone=False):
            return any(call.party.handle == me.handle for call in running)
        return authors.job(activities.jobs, root, dot_git, moment, is_new=True).handle == me.handle
