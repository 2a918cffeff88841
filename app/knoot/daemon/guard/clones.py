"""Whether a command would remove a clone inside the tree, with commits that exist nowhere else.

Git is never run in such a clone, so its commits have no copy, and only a refusal can save them.
"""

import time
from collections.abc import Iterator

from knoot.daemon.commits.objections import Objection
from knoot.daemon.guard import authors, wording
from knoot.daemon.workspace import reach
from knoot.daemon.workspace.visit import Visit
from knoot.git.unpushed import unpushed
from knoot.shell.effects import Effects


def objections(visit: Visit, effects: Effects) -> list[Objection]:
    found = []
    for root in _removed(visit, effects):
        branches = [x for x, moment in unpushed(root).items() if not _is_own(visit, root, moment)]
        if branches:
            text = wording.clone_refusal(root, branches, visit.real_cwd)
            found.append(Objection(text, frozenset(f"{root} {x}" for x in branches)))
    return found


def _removed(visit: Visit, effects: Effects) -> Iterator[str]:
    cleans = effects.repository_cleans
    for tree in visit.guard.saver.within(visit.trees) if effects.removed_folders or cleans else ():
        around = visit.sites.checkouts.at(tree.root)
        named = [x for x in effects.removed_folders if x.startswith(f"{tree.root}/")]
        for root in dict.fromkeys((*tree.layout.nested, *tree.layout.left_out(), *named)):
            is_cleaned = around and any(reach.cleans_away(x, root, around) for x in cleans)
            if is_cleaned or effects.destroys(f"{root}/.git"):
                yield root


def _is_own(visit: Visit, root: str, moment: int) -> bool:
    """Or that of an ended session of its name. If the calls of then are forgotten, go by age."""
    activities, me, home = visit.guard.activities, visit.author(), visit.home
    session = home.replica.session(visit.call.session) if home else None
    if home and session and moment < activities.known_since:
        return (home.replica.now() - session.started).total_seconds() > time.time() - moment / 10**9
    dot_git = f"{root}/.git"
    running = authors.suspects(
        activities.since(moment), root, dot_git, moment, moment, is_gone=False
    )
    makers = [x.party for x in running] or [
        authors.job(activities.jobs, root, dot_git, moment, is_new=True)
    ]
    return any(maker.handle == me.handle for maker in makers)
