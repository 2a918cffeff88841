"""A person in the log: `knoot edit` and `knoot present` are sessions with the same leases."""

import os
from collections.abc import Sequence
from typing import Literal

import msgspec

from knoot.core.commands import End
from knoot.core.events import ClaimDenied
from knoot.core.text import duration, word
from knoot.daemon.guard import writes
from knoot.daemon.workspace import owners
from knoot.daemon.workspace.activity import Activity, Kind, file_time
from knoot.daemon.workspace.sites import Site, Target
from knoot.daemon.workspace.visit import Visit
from knoot.git.files import own_stamp, stamp
from knoot.git.history import GitFailed, History, is_from_git
from knoot.machine.home import Problem
from knoot.wording.parties import named


class Save(msgspec.Struct):
    """What became of a file that changed."""

    path: str
    outcome: Literal["held", "unclear", "taken"]
    holder: str = ""


async def edit(visit: Visit, spelled: Sequence[str]) -> list[Save]:
    """Claim files before an editor opens, and again while it is open. Raises Problem."""
    await visit.announce()
    targets = await visit.targets(spelled)
    if denials := await writes.claim(visit, "", targets):
        raise Problem(" ".join(_refusal(site, denial) for site, denial in denials))
    editor = _editor(visit)
    for target in targets:
        editor.heads[target.site.checkout.root] = ""
        editor.targets.setdefault(target.real_path, stamp(target.real_path))
    visit.guard.watch.secure(targets)
    await _record_saves(visit, editor)
    return [Save(target.path, "held") for target in targets]


async def present(visit: Visit, site: Site, changed: Sequence[str]) -> list[Save]:
    """Of the files that have changed in the person's tree, claim those that they saved."""
    root = site.checkout.root
    if changed or not site.replica.session(visit.call.session):
        await visit.announce()  # which renews leases, as merely being there should not
    _editor(visit).heads[root] = ""
    targets = [x for x in await visit.targets(changed) if x.site.checkout.root == root]
    if not targets:
        return []
    await visit.guard.audit.sweep(is_final=False)
    try:
        status = await History(root).uncommitted([target.path for target in targets])
    except GitFailed as error:
        raise Problem(f"Cannot tell what you saved: {error}. Check `git status`.") from None
    saves = {
        target.real_path: save
        for target in targets
        if target.path in status and not is_from_git(status[target.path])
        if (save := _outcome(visit, target))
    }
    own = [x for x in targets if saves.get(x.real_path) == Save(x.path, "held")]
    await writes.record(visit, own)
    return list(saves.values())


async def leave(visit: Visit) -> None:
    for editor in visit.guard.activities.open_of(visit.call.session):
        await _record_saves(visit, editor)
        visit.guard.activities.end(editor)
    for replica in visit.replicas():
        await replica.tell(End(session=visit.call.session))


def _editor(visit: Visit) -> Activity:
    activities, session = visit.guard.activities, visit.call.session
    if editors := activities.open_of(session):
        editors[0].heard = file_time()
        return editors[0]
    return activities.begin(Activity(session, "", Kind.EDITOR, file_time(), visit.author()))


async def _record_saves(visit: Visit, editor: Activity) -> None:
    await visit.guard.audit.sweep(editor.targets)
    changed = [path for path, old in editor.targets.items() if stamp(path) != old]
    editor.targets |= {path: stamp(path) for path in changed}
    await writes.record(visit, await visit.targets_at(changed))


def _outcome(visit: Visit, target: Target) -> Save | None:
    """None if the change is known to be an agent's."""
    site, guard, real_path = target.site, visit.guard, target.real_path
    dated = own_stamp(real_path) or own_stamp(os.path.dirname(real_path))
    moment = dated[1] if dated else file_time()
    running = [
        activity
        for activity in guard.activities
        if activity.kind not in (Kind.REFUSED, Kind.EDITOR) and activity.spans(moment, moment)
    ]
    is_known = guard.watch.is_accounted_for(real_path) and not guard.watch.suspects(real_path)
    if is_known or any(real_path in x.targets and not x.ended for x in running):
        return None
    found = owners.of_file(site.replica.state, site.place, target.path)
    holder = next((owner.party for owner in found if owner.is_holder), None)
    if holder and holder.session != visit.party(site).session:
        return Save(target.path, "taken", named(holder, site.place))
    is_unclear = any(x.kind is Kind.UNREADABLE and site.checkout.root in x.heads for x in running)
    return Save(target.path, "unclear" if is_unclear and not holder else "held")


def _refusal(site: Site, denial: ClaimDenied) -> str:
    left = duration((denial.expires - site.replica.now()).total_seconds())
    return (
        f"{word(denial.path)} is held by {named(denial.holder, site.place)}. The lease has {left} "
        f'left. Ask them (knoot msg {denial.holder.handle} "..."), or take it with '
        "`knoot release PATH --force`."
    )
