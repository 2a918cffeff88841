"""`knoot needs`."""

import asyncio
import shlex
from contextlib import suppress

from msgspec import Struct

from knoot.api import needs as api
from knoot.api.base import Done
from knoot.core.need_state import Waiting
from knoot.core.needs import finding, wording
from knoot.core.text import word
from knoot.daemon.handlers.call import Call
from knoot.daemon.needs import agendas
from knoot.daemon.needs.reporter import Reporter
from knoot.daemon.workspace.checkouts import as_text
from knoot.daemon.workspace.sites import Site, Sites
from knoot.machine.home import Problem
from knoot.machine.keys import Access


class NeedHandlers(Struct):
    sites: Sites
    reporter: Reporter

    async def list_needs(self, request: api.ListNeeds, call: Call) -> api.Needs:
        here = None
        with suppress(Problem):
            here = await call.site()
        # This one first, and then the clones before their worktrees, which come and go.
        known = sorted(self.sites.reopen_all().values(), key=_is_linked)
        sites = [*filter(None, [here]), *known]
        await asyncio.gather(*(x.ready() for x in self.sites.replicas.values()))
        await self.sites.settle()
        await self.reporter.report()
        found = api.Needs([], [])
        asking = (self._add(found, x, sites, here) for x in agendas.accesses(self.sites))
        await asyncio.gather(*asking)
        found.items = sorted({x.id: x for x in found.items}.values(), key=lambda x: x.since)
        return found

    async def dismiss(self, request: api.Dismiss, call: Call) -> Done:
        left = set(request.ids)
        for access in agendas.accesses(self.sites):
            with suppress(Problem):
                left -= await agendas.mark(access, left, "dismiss")
        if left:
            raise Problem(
                f"{word(min(left))} was not dismissed",
                "You can dismiss only a waiting machine, overwritten work or a conflict, and only "
                "while the relay is reachable. `knoot needs` has their ids.",
            )
        return Done()

    async def _add(
        self, found: api.Needs, access: Access, sites: list[Site], here: Site | None
    ) -> None:
        sites = [x for x in sites if x.replica.link.access.token == access.token]
        try:
            waiting = await agendas.read(access)
        except Problem as problem:
            found.gaps.append(
                f"{problem.cause.removesuffix('.')}. The items from that relay may be out of date."
            )
            waiting = finding.merged(x for site in sites for x in _last_known(site))
        for each in waiting:
            clones = [site for site in sites if site.replica.repo == each.repo]
            found.items.append(self._item(each, clones, here, agendas.link(access)))

    def _item(self, waiting: Waiting, clones: list[Site], here: Site | None, link: str) -> api.Item:
        need = waiting.need
        command, text, elsewhere = wording.command(need), wording.detail(need), ""
        fitting = (x for x in clones if need.tree in ("", x.place.tree))
        folder = next((site.checkout.root for site in fitting), "")
        is_ours = any(x.replica.identity.device == waiting.device for x in clones)
        if (waiting.device and not is_ours) or (need.tree and not folder):
            elsewhere = "on another machine of yours"
        elif not folder:
            elsewhere = f"in a clone of {word(waiting.label)}"
        for copy in self.reporter.lost if need.kind == "overwritten" and is_ours else ():
            if str(copy.id) == need.about:
                roots = (x.checkout.root for x in clones if x.checkout.root == copy.root)
                folder, text = next(roots, folder), as_text(copy.path)
        if not elsewhere and not (here and here.checkout.root == folder):
            command = f"cd {shlex.quote(as_text(folder))} && {command}"
        return api.Item(
            id=finding.key_of(waiting),
            kind=need.kind,
            repo=waiting.repo,
            repo_name=waiting.label,
            since=need.since,
            until=need.until,
            summary=wording.heading(need),
            text=text,
            command=command,
            elsewhere=elsewhere,
            link=link,
        )


def _is_linked(site: Site) -> bool:
    return site.checkout.root != site.checkout.worktree.main_root


def _last_known(site: Site) -> list[Waiting]:
    replica, label = site.replica, as_text(site.checkout.worktree.main_root.rpartition("/")[2])
    return finding.waiting(
        replica.state, replica.identity.author, replica.now(), replica.repo, label
    )
