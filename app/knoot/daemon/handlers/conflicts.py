"""What a working tree will clash with."""

from msgspec import Struct

from knoot.api import conflicts as api
from knoot.core.footprints import Side
from knoot.daemon.foresight.lookouts import Lookouts
from knoot.daemon.foresight.rows import Rows
from knoot.daemon.handlers.call import Call
from knoot.machine.home import Problem

STILL_READING = "The main line's changes are still being read"
ASK_GIT = "Check that `git status` and `git merge-base HEAD MAIN` work here."


class ConflictHandlers(Struct):
    lookouts: Lookouts

    async def find(self, request: api.FindConflicts, call: Call) -> api.Conflicts:
        site = await call.site()
        lookout, root = self.lookouts.at(site), site.checkout.root
        lookout.trees.insist_on(root)
        unfinished = "" if await lookout.catch_up() else STILL_READING
        side, rows = Side(site.place.tree, site.place.branch), Rows(lookout)
        found = rows.of_all(side) if request.everywhere else rows.of(side)
        failure = lookout.trees.problems.get(root) or lookout.comparer.failures.get(
            side, unfinished
        )
        if failure and not (found or request.everywhere):
            fix = "Try again in a minute." if failure == STILL_READING else ASK_GIT
            raise Problem(f"This working tree cannot be compared: {failure}", fix)
        work, footprints = lookout.works.get(side), site.replica.state.foresight.footprints
        others = {*lookout.works, *(x.side for x in footprints.values() if x.side.tree)} - {side}
        return api.Conflicts(
            found,
            online=site.replica.is_online,
            compared_with=len(others),
            is_partial=work is not None and work.standing.is_partial,
            failure=failure,
            refusal=lookout.publisher.refusals.get(side, ""),
        )
