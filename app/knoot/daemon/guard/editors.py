"""A person in the log: `knoot edit` and `knoot present` are sessions with the same leases."""

import os
from collections.abc import Sequence

from msgspec import Struct

from knoot.api.people import Save
from knoot.core.commands import End
from knoot.core.events import ClaimDenied
from knoot.core.text import word
from knoot.daemon.guard import wording
from knoot.daemon.guard.audit import Audit
from knoot.daemon.guard.watchlist import Watchlist
from knoot.daemon.guard.writes import Writes
from knoot.daemon.workspace.activity import Activities, Activity, Kind, file_time
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Site, Target
from knoot.git.files import own_stamp, stamp
from knoot.git.history import History, is_from_git
from knoot.git.process import GitFailed
from knoot.machine.home import Problem


class Editors(Struct):
    activities: Activities
    watchlist: Watchlist
    audit: Audit
    writes: Writes

    async def edit(self, scope: Scope, spelled: Sequence[str]) -> list[Save]:
        """Claim files before an editor opens, and again while it is open. Raises Problem."""
        await scope.announce()
        targets = await scope.targets(spelled)
        if denials := await self.writes.claim(scope, "", targets):
            raise Problem(" ".join(_refusal(site, denial) for site, denial in denials))
        editor = self._editor(scope)
        for target in targets:
            editor.heads[target.site.checkout.root] = ""
            editor.targets.setdefault(target.real_path, stamp(target.real_path))
        self.watchlist.secure(targets)
        await self._record_saves(scope, editor)
        return [Save(target.path, "held") for target in targets]

    async def present(self, scope: Scope, site: Site, changed: Sequence[str]) -> list[Save]:
        """Of the files that have changed in the person's tree, claim those that they saved."""
        root = site.checkout.root
        if changed or not site.replica.session(scope.session.id):
            await scope.announce()  # which renews leases, as merely being there should not
        self._editor(scope).heads[root] = ""
        targets = [x for x in await scope.targets(changed) if x.site.checkout.root == root]
        if not targets:
            return []
        await self.audit.sweep(is_final=False)
        try:
            status = await History(root).uncommitted([target.path for target in targets])
        except GitFailed as error:
            raise Problem(f"Cannot tell what you saved: {error}. Check `git status`.") from None
        saves = {
            target.real_path: save
            for target in targets
            if target.path in status and not is_from_git(status[target.path])
            if (save := self._outcome(scope, target))
        }
        own = [x for x in targets if saves.get(x.real_path) == Save(x.path, "held")]
        await self.writes.record(scope, own)
        return list(saves.values())

    async def leave(self, scope: Scope) -> None:
        for editor in self.activities.open_of(scope.session.id):
            await self._record_saves(scope, editor)
            self.activities.end(editor)
        for replica in scope.replicas():
            await replica.tell(End(session=scope.session.id))

    def _editor(self, scope: Scope) -> Activity:
        activities, session = self.activities, scope.session.id
        if editors := activities.open_of(session):
            editors[0].heard = file_time()
            return editors[0]
        return activities.begin(Activity(session, "", Kind.EDITOR, file_time(), scope.author()))

    async def _record_saves(self, scope: Scope, editor: Activity) -> None:
        await self.audit.sweep(editor.targets)
        changed = [path for path, old in editor.targets.items() if stamp(path) != old]
        editor.targets |= {path: stamp(path) for path in changed}
        await self.writes.record(scope, await scope.targets_at(changed))

    def _outcome(self, scope: Scope, target: Target) -> Save | None:
        """None if the change is known to be an agent's."""
        site, real_path = target.site, target.real_path
        dated = own_stamp(real_path) or own_stamp(os.path.dirname(real_path))
        moment = dated[1] if dated else file_time()
        running = self.activities.running_at(moment, Kind.EDIT, Kind.COMMAND, Kind.UNREADABLE)
        watchlist = self.watchlist
        is_known = watchlist.is_accounted_for(real_path) and not watchlist.suspects(real_path)
        if is_known or any(real_path in x.targets and not x.ended for x in running):
            return None
        holder = next((owner.party for owner in site.owners(target.path) if owner.is_holder), None)
        if holder and holder.session != scope.party(site).session:
            return Save(target.path, "taken", holder)
        is_unclear = any(activity.is_script_in(site.checkout.root) for activity in running)
        return Save(target.path, "unclear" if is_unclear and not holder else "held")


def _refusal(site: Site, denial: ClaimDenied) -> str:
    left = denial.expires - site.replica.now()
    return (
        f"{wording.in_the_way(f'{word(denial.path)} is', denial, left)} Ask them "
        f'(knoot msg {denial.holder.handle} "..."), or take it with `knoot release PATH --force`.'
    )
