"""What a working tree will clash with."""

from msgspec import Struct

from knoot.api import conflicts as api
from knoot.core.footprints import Side
from knoot.daemon.foresight.lookouts import Lookouts
from knoot.daemon.foresight.rows import Rows
from knoot.daemon.handlers.call import Call
from knoot.machine.home import Problem


class ConflictHandlers(Struct):
    lookouts: Lookouts

    async def find(self, request: api.FindConflicts, call: Call) -> api.Conflicts:
        site = await call.site()
        lookout, root = self.lookouts.at(site), site.checkout.root
        lookout.trees.insist_on(root)
        await lookout.catch_up()
        problem = lookout.trees.problems.get(root, "")
        if problem and not request.everywhere:
            fix = "Check that `git status` and `git merge-base HEAD MAIN` work here."
            raise Problem(f"This working tree cannot be compared: {problem}", fix)
        side, rows = Side(site.place.tree, site.place.branch), Rows(lookout)
        work, footprints = lookout.works.get(side), site.replica.state.foresight.footprints
        return api.Conflicts(
            rows.of_all(side) if request.everywhere else rows.of(side),
            online=site.replica.is_online,
            compared_with=len({*lookout.works, *(x.side for x in footprints.values())} - {side}),
            is_partial=work is not None and work.standing.is_partial,
            failure=problem or lookout.comparer.failures.get(side, ""),
            refusal=lookout.publisher.refusals.get(side, ""),
        )
