"""A tool call from start to end: read, let through or refused, watched, and accounted for."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from functools import partial

from knoot.agents.base import Moment, ToolCall
from knoot.core import conflicts
from knoot.daemon.guard import gate, precautions, writes
from knoot.daemon.pacing import Pace
from knoot.daemon.workspace import owners, reach
from knoot.daemon.workspace.activity import Activity, Kind, after_tick, file_time
from knoot.daemon.workspace.checkouts import is_too_deep, real_path
from knoot.daemon.workspace.sessions import FirstWrite
from knoot.daemon.workspace.sites import Site, Target
from knoot.daemon.workspace.visit import Visit
from knoot.git.files import stamp
from knoot.git.ignore import MAX_DEPTH
from knoot.git.pathspec import Pathspecs
from knoot.shell.effects import Effects, How, Move, Question

MAX_FOLDERS = 20
TOO_DEEP = f"A path more than {MAX_DEPTH} folders deep is neither leased nor saved."
_COMMANDS = (Kind.COMMAND, Kind.UNREADABLE)


async def catch_up(visit: Visit) -> None:
    """At every hook, since the end of an earlier command may never be reported."""
    guard, is_tool = visit.guard, bool(visit.call.tools)
    is_command = any(tool.is_command for tool in visit.call.tools)
    if not (is_command and visit.call.moment is Moment.BEFORE_TOOL):  # which first looks at leases
        await guard.refs.catch_up(visit)
    if not is_tool or guard.activities.loose:
        await guard.settle(is_final=not is_tool)
    if visit.call.moment in (Moment.SESSION_START, Moment.PROMPT):
        # So that the first command finds it done.
        guard.saver.start([*visit.trees, *guard.saver.beside(visit.trees)])


async def before(visit: Visit, tool: ToolCall) -> str:
    """Returns why it may not go ahead, if it may not."""
    if visit.guard.activities.loose:
        await _look_back(visit)
    if tool.is_command:
        return await _before_command(visit, tool)
    if tool.writes:
        return await _before_edit(visit, tool)
    visit.note_reads(_real_paths(visit, tool.reads))
    return ""


async def after(visit: Visit, tool: ToolCall, *, succeeded: bool) -> None:
    if not tool.is_command and not tool.writes:
        visit.note_reads(_real_paths(visit, tool.reads) if succeeded else {})
        return
    activities = visit.guard.activities
    activity = activities.find(visit.call.session, tool.id, _signature(tool))
    if activity is None and succeeded:  # it began under an earlier daemon, or under none
        activity = activities.begin(Activity(visit.call.session, visit.agent, Kind.REFUSED, 0))
        activity.party, activity.saved = visit.author(), set(visit.trees)
        activity.heads = {
            site.checkout.root: "" for site in visit.seats.values() if tool.is_command
        }
    if activity and activity.kind is Kind.REFUSED:
        if not succeeded:
            return  # as it should be; its files stay under watch all the same
        activity.kind = Kind.UNREADABLE if tool.is_command else Kind.EDIT  # it ran after all
        activity.saved.update(visit.trees)
    if tool.is_command:
        if activity and not tool.shell:  # a tool that changes a file it is given has edited it
            changed = (x for x, before in activity.mentions.items() if stamp(x) != before)
            activity.touches = dict.fromkeys(filter(os.path.isfile, changed), How.REPLACE)
        await _finish(visit, [activity] if activity else [])
    elif activity and succeeded:
        await _after_edit(visit, tool, activity)
    else:
        if activity:
            activities.end(activity)
        await writes.failed(visit, tool.id, await visit.targets(tool.writes))


async def wind_up(visit: Visit, is_over: Callable[[str], bool]) -> None:
    """End the calls that are still open, of each subagent (or the parent) that `is_over`."""
    calls = visit.guard.activities.open_of(visit.call.session)
    await _finish(visit, [activity for activity in calls if is_over(activity.agent)])
    await visit.guard.survey.finished()
    await writes.give_up(visit, lambda write: is_over(write.agent))


async def give_up_edits(visit: Visit) -> None:
    """For a client that does not report an edit that failed. A command may still be running."""
    activities = visit.guard.activities
    calls = [x for x in activities.open_of(visit.call.session) if x.agent == visit.agent]
    awaited = {path for call in calls if call.kind in _COMMANDS for path in call.targets}

    def is_over(write: FirstWrite) -> bool:
        has_landed = stamp(write.real_path) != write.before
        return write.agent == visit.agent and (has_landed or write.real_path not in awaited)

    await writes.give_up(visit, is_over)
    for edit in (call for call in calls if call.kind is Kind.EDIT):
        await visit.guard.audit.sweep(edit.targets)
        activities.end(edit)


# Edits


async def _before_edit(visit: Visit, tool: ToolCall) -> str:
    effects, pace = Effects(), Pace()
    for spelled, is_whole in tool.writes.items():
        if pace.is_due:
            await pace.rest()
        if real := real_path(visit.call.cwd, spelled):
            effects.writes[real] = How.REPLACE if is_whole else How.EDIT
        elif is_too_deep(spelled):
            visit.doubts.append(TOO_DEEP)
    targets = await visit.targets_at(effects.writes)
    await visit.guard.audit.sweep(effects.writes)
    # While the relay is asked. A tree's first saving is dearer, and a refusal need not wait for it.
    saving = visit.guard.saver.start(filter(visit.guard.saver.is_warm, visit.trees))
    refusal = await gate.refusal(visit, tool, effects, targets)
    if refusal:  # it may land all the same
        visit.guard.watch.secure(x for x in targets if _has_other_owner(visit, x))
    else:
        await precautions.before_edit(visit, effects, targets, saving)
    visit.guard.activities.begin(_activity(visit, tool, Kind.EDIT, effects, targets, bool(refusal)))
    return refusal


async def _after_edit(visit: Visit, tool: ToolCall, edit: Activity) -> None:
    targets = await visit.targets(tool.writes)
    edit.has_landed = True
    edit.targets |= dict.fromkeys(target.real_path for target in targets)
    edit.touches = dict.fromkeys(_real_paths(visit, tool.writes), How.EDIT) | edit.touches
    await visit.guard.audit.sweep(edit.targets)
    visit.guard.activities.end(edit)
    precautions.after_edit(visit, edit, targets)
    await writes.record(visit, targets)
    await visit.guard.losses.tell()
    visit.note_reads(_real_paths(visit, (path for path, whole in tool.writes.items() if whole)))


def _has_other_owner(visit: Visit, target: Target) -> bool:
    site = target.site
    found = owners.of_file(site.replica.state, site.place, target.path)
    return any(conflicts.rivals(owner.party, visit.party(site)) for owner in found)


# Commands


async def _before_command(visit: Visit, tool: ToolCall) -> str:
    guard, arrival = visit.guard, time.time_ns()
    await guard.log_unreported(only_lapsed=True)
    guard.saver.start(filter(guard.saver.is_warm, visit.trees))  # while the command is read
    at_risk = _files_of_others(visit)
    folder = real_path(visit.call.cwd, tool.folder) or visit.real_cwd
    question = Question(tool.shell, folder, [*at_risk], tool.dialect or visit.call.usual_shell)
    effects = await guard.analyser.read(question) if tool.shell else Effects.unknown(folder)
    visit.doubts += filter(None, [effects.failure])
    targets = await visit.targets_at(effects.writes)
    await guard.audit.sweep()
    for folder in _folders_of(effects):
        await visit.enter(visit.sites.checkouts.around(folder))
    saved: set[str] = set()
    if not (refusal := await gate.for_held_files(visit, tool, effects, targets)):
        # Before the rest is judged, so that this much is done even if judging takes too long.
        saved, _ = await asyncio.gather(
            precautions.before_command(visit, effects), guard.refs.catch_up(visit)
        )
        refusal = await gate.refusal(visit, tool, effects, targets)
    guard.watch.secure(_files_of_others(visit).values())  # we may have misread it

    kind = Kind.UNREADABLE if effects.is_partial else Kind.COMMAND
    command = _activity(visit, tool, kind, effects, targets, bool(refusal))
    command.saved = saved
    await _locate(visit, command, effects, [target.site for target in targets])
    replaced = {path: True for path, how in effects.writes.items() if how is How.REPLACE}
    command.reads = effects.reads | replaced
    command.brings_commits = effects.brings_commits
    command.runs_git = effects.brings_commits or bool(effects.git)
    command.discards = [
        reach.pathspecs(action)
        for action in effects.git[:MAX_FOLDERS]
        if action.move is Move.DISCARD and action.reach
    ]
    command.reverts = set() if refusal else _own_files_in_reach(visit, command.discards)
    command.stashes = any(action.makes_stash for action in effects.git)
    command.outlives_call = not refusal and (effects.outlives_call or tool.in_background)
    if effects.is_partial:  # its changes will be told from earlier ones by their dates
        mentioned = filter(None, (real_path(question.cwd, word) for word in tool.mentions))
        command.mentions = {path: stamp(path) for path in mentioned}
        command.began = arrival
        await after_tick(arrival)
    guard.activities.begin(command)
    if not refusal:
        await guard.refs.before(visit, command, effects)
        visit.note_reads(effects.reads)
    return refusal


async def _locate(visit: Visit, command: Activity, effects: Effects, sites: list[Site]) -> None:
    """Note the working trees that a command runs in."""
    sites = [*sites, *filter(None, [visit.home])]
    for folder in _folders_of(effects):
        if site := await visit.enter(visit.sites.checkouts.around(folder)):
            sites.append(site)
            if folder in effects.folders and site.replica.key in visit.seats:
                command.surveyed.add(site.checkout.root)
    if effects.folders and visit.home:  # wherever it runs, it can write where its session works
        command.surveyed.add(visit.home.checkout.root)
    for root, site in {site.checkout.root: site for site in sites}.items():
        command.heads[root] = site.checkout.worktree.head_commit()
        if effects.is_partial:
            await visit.guard.stashes.catch_up(site)


def _folders_of(effects: Effects) -> list[str]:
    return [*effects.folders, *(action.folder for action in effects.git)][:MAX_FOLDERS]


def _own_files_in_reach(visit: Visit, discards: list[Pathspecs]) -> set[str]:
    """The session's own watched files that its git commands may put back, as is its right."""
    return {
        real_path
        for wanted in discards
        for real_path, seen in visit.guard.watch.sightings.items()
        if seen.site
        and {owner.party.session for owner in seen.owners} == {visit.party(seen.site).session}
        and wanted.reach(real_path)
    }


def _files_of_others(visit: Visit) -> dict[str, Target]:
    """By real path: those on this machine, and this tree's copies of those held on its branch."""
    found: dict[str, Target] = {}
    for seat in visit.seats.values():
        home = visit.home if visit.home and visit.home.replica is seat.replica else seat
        state, sites = seat.replica.state, {home.place.tree: [home]}
        for place, path in owners.files_of_others(state, visit.party(home)):
            if place.tree not in sites:
                sites[place.tree] = [home, *filter(None, [visit.sites.of_tree(place.tree, seat)])]
            for site in sites[place.tree]:
                if owners.of_file(state, site.place, path):
                    on_disk = site.checkout.on_disk(path)
                    found[on_disk] = Target(site, path, on_disk)
    return found


async def _look_back(visit: Visit) -> None:
    """A session that takes its next step may be done with a call whose end was not reported."""
    guard = visit.guard
    if earlier := [x for x in guard.activities.loose if x.session == visit.call.session]:
        await guard.audit.sweep()
        await precautions.after_commands(visit, earlier)
        await guard.survey.after(earlier)
    for activity in earlier:
        if activity.agent == visit.agent:
            activity.is_doubtful = True
            if activity.kind is Kind.REFUSED:
                guard.activities.end(activity)


async def _finish(visit: Visit, calls: list[Activity]) -> None:
    guard, commands = visit.guard, [call for call in calls if call.kind in _COMMANDS]
    for command in commands:
        command.has_landed, command.is_doubtful = True, command.is_doubtful and len(calls) > 1
    if calls:
        await guard.audit.sweep()
    for call in calls:
        guard.activities.end(call)
    if commands:
        await precautions.after_commands(visit, commands)
    for command in commands:
        changed = [path for path, old in command.targets.items() if stamp(path) != old]
        await writes.record(visit, await visit.targets_at(changed), command)
        if not command.outlives_call:
            await writes.give_up(visit, partial(_is_part_of, command))
        for root in command.heads if command.kind is Kind.UNREADABLE else ():
            if site := await visit.enter(visit.sites.checkouts.at(root)):
                await guard.stashes.catch_up(site)
                if command.runs_git:
                    guard.check_reads(site, command)
        await guard.refs.after(visit, command)
        visit.note_reads(command.reads, command.agent)
    await guard.survey.after(commands)


def _is_part_of(command: Activity, write: FirstWrite) -> bool:
    return write.call == command.call and write.real_path in command.targets


# Both


def _activity(
    visit: Visit,
    tool: ToolCall,
    kind: Kind,
    effects: Effects,
    targets: list[Target],
    is_refused: bool,
) -> Activity:
    stamps = {target.real_path: stamp(target.real_path) for target in targets}
    return Activity(
        visit.call.session,
        visit.agent,
        Kind.REFUSED if is_refused else kind,
        began=file_time(),
        party=visit.author(),
        call=tool.id,
        signature=_signature(tool),
        was_refused=is_refused,
        targets=stamps,
        touches=dict(effects.writes),
        unlogged={} if is_refused else dict(stamps),
    )


def _real_paths(visit: Visit, spelled: Iterable[str]) -> dict[str, bool]:
    """Of files that were seen whole."""
    return {real: True for path in spelled if (real := real_path(visit.call.cwd, path))}


def _signature(tool: ToolCall) -> int:
    """A client may report a path as absolute, whatever it was called with."""
    return hash((tool.shell or tool.name, *map(os.path.basename, tool.writes)))
