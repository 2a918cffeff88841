"""Whether a command would remove a clone inside the tree, with commits that exist nowhere else.

Git is never run in such a clone, so its commits have no copy, and only a refusal can save them.
"""

from collections.abc import Iterator

from knoot.agents.shell.effects import Effects
from knoot.daemon.commits.objections import Objection
from knoot.daemon.guard import authors, reach, wording
from knoot.daemon.visit import Visit
from knoot.git.unpushed import unpushed


def objections(visit: Visit, effects: Effects) -> list[Objection]:
    found = []
    for root in _removed(visit, effects):
        branches = [x for x, moment in unpushed(root).items() if not _is_own(visit, root, moment)]
        if branches:
            text = wording.clone_refusal(root, branches, visit.real_cwd)
            found.append(Objection(text, frozenset(f"{root} {x}" for x in branches)))
    return found


def _removed(visit: Visit, effects: Effects) -> Iterator[str]:
    folders = tuple(f"{x}/" for x in effects.removed_folders)
    cleans = [action for action in effects.git if action.removes_repositories]
    for tree in visit.guard.saver.within(visit.trees) if folders or cleans else ():
        around = visit.sites.checkouts.at(tree.root)
        for root in (*tree.layout.nested, *tree.layout.left_out()):
            is_cleaned = around and any(reach.cleans_away(x, root, around) for x in cleans)
            is_moved = any(path.startswith(f"{root}/") for path in effects.moved)
            if is_cleaned or (f"{root}/".startswith(folders) and not is_moved):
                yield root


def _is_own(visit: Visit, root: str, moment: int) -> bool:
    calls = visit.guard.activities.since(moment)
    running = authors.suspects(calls, root, f"{root}/.git", moment, moment, is_gone=False)
    return not authors.others([visit.author()], [call.party for call in running])
