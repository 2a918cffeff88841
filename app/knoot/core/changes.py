"""Writes, remembered until they are merged, discarded or a week old."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from knoot.core import events as e
from knoot.core.commands import Context, Finding, Report, Review, Wrote
from knoot.core.events import Event
from knoot.core.state import (
    PERSON,
    Change,
    Loss,
    Place,
    Share,
    State,
    Write,
    fold,
    nfc,
    put_newest,
    replace_entries,
    write_key,
)
from knoot.core.text import one_line

LIFETIME = timedelta(weeks=1)
MAX_CHANGED_FILES = 20_000
MAX_RECENT_WRITES = 1_000
MAX_SHARES = 4
MAX_VERSIONS = 3


def wrote(state: State, command: Wrote, context: Context) -> list[Event]:
    session = context.session(state, command.session)
    others = (state.sessions.get(context.key(other)) for other in command.alongside)
    alongside, removed = [x.handle for x in others if x], set(map(nfc, command.removed))
    return [
        e.FileWritten(
            session=session.key,
            handle=session.handle,
            intent=session.intent if command.intent is None else one_line(command.intent),
            agent=command.agent,
            place=command.place,
            person=session.client == PERSON,
            path=path,
            base=command.base,
            removed=path in removed,
            made=command.made,
            inferred=command.inferred,
            alongside=alongside,
        )
        for path in dict.fromkeys(map(nfc, command.paths))
    ]


def report(state: State, command: Report, context: Context) -> list[Event]:
    path = nfc(command.path)
    parties = [state.party(lease) for lease in state.leases.get(fold(path), ())]
    parties += [share.by for x in state.changes.get(fold(path), ()) for share in x.shares]
    parties += [state.sessions[command.holder].party()] if command.holder in state.sessions else []
    holder = next((party for party in parties if party.session == command.holder), None)
    running = [
        session.party(runner.agent)
        for runner in command.running
        if (session := state.sessions.get(context.key(runner.session)))
    ]
    loss = Loss(
        command.place, running, command.held, command.removed, command.after_refusal, command.copy
    )
    return [e.UngatedWrite(path=path, holder=holder, loss=loss)] if holder else []


def review(state: State, command: Review, context: Context) -> list[Event]:
    events: list[Event] = []
    for finding in command.findings:
        change = find(state, finding.path, finding.place)
        if change and change.author == context.author and change.at == finding.at:
            events += _conclude(change, finding)
    return events


def _conclude(change: Change, finding: Finding) -> list[Event]:
    path, place = change.path, change.by.place
    if finding.fate == "moved":
        return [e.ChangeMoved(path=path, place=place, branch=finding.branch)]
    if finding.fate != "committed":
        settled = e.ChangeSettled(path=path, place=place, reason=finding.fate)
        if any(version.at == finding.back_to for version in change.earlier):
            settled.back_to, settled.commit = finding.back_to, finding.commit
        return [settled]
    if finding.commit != change.commit:
        return [e.ChangeCommitted(path=path, place=place, commit=finding.commit)]
    return []


def expire(state: State, now: datetime) -> list[Event]:
    return [
        e.ChangeSettled(path=change.path, place=change.by.place, reason="aged")
        for changes in state.changes.values()
        for change in changes
        if change.at + LIFETIME <= now
    ]


def apply(state: State, event: Event) -> None:
    match event:
        case e.FileWritten():
            _add_write(state, event)
        case e.UngatedWrite(loss=loss) if len(loss.running) == 1:
            by = replace(loss.running[0], place=loss.place)
            _note_recent(state, Write(event.path, by, event.ts, loss.removed, inferred=True))
        case e.ChangeCommitted():
            if change := find(state, event.path, event.place):
                change.commit = event.commit
        case e.ChangeMoved():
            if change := _remove(state, event.path, event.place):
                place = replace(event.place, branch=event.branch)
                _remove(state, event.path, place)
                _add(state, replace(change, by=replace(change.by, place=place), commit=""))
        case e.ChangeSettled():
            if change := _remove(state, event.path, event.place):
                _go_back(state, change, event)


def _add_write(state: State, event: e.FileWritten) -> None:
    earlier = _remove(state, event.path, event.place)
    shares = earlier.shares if earlier and not earlier.commit else []
    shares = [share for share in shares if share.by.session != event.session][1 - MAX_SHARES :]
    base = earlier.base if earlier else event.base
    change = Change(event.path, event.author, event.party, event.ts, base, made=event.made)
    change.shares = [*shares, Share(event.party, event.base)]
    if earlier:
        change.earlier = earlier.earlier + [earlier.latest] * (earlier.latest.base != event.base)
        del change.earlier[1 : 1 - MAX_VERSIONS]  # the first stays if any of them does
    _add(state, change)
    write = Write(event.path, event.party, event.ts, event.removed, event.inferred, event.made)
    _note_recent(state, write)


def _go_back(state: State, change: Change, event: e.ChangeSettled) -> None:
    """To the earlier write that a commit keeps, if there is one."""
    kept = [x for x in change.earlier if event.back_to and x.at <= event.back_to]
    if kept:
        *earlier, last = kept
        by = replace(last.by, place=event.place)
        change.by, change.at, change.made, change.commit = by, last.at, None, event.commit
        change.shares, change.earlier = [Share(by, last.base)], earlier
        _add(state, change)


def _note_recent(state: State, write: Write) -> None:
    key = write_key(write.by.session, write.path)
    put_newest(state.writes, key, write, limit=MAX_RECENT_WRITES)


def find(state: State, path: str, place: Place) -> Change | None:
    changes = state.changes.get(fold(path), ())
    return next((x for x in changes if x.path == path and x.by.place == place), None)


def _add(state: State, change: Change) -> None:
    key = fold(change.path)
    put_newest(state.changes, key, [*state.changes.get(key, ()), change], limit=MAX_CHANGED_FILES)


def _remove(state: State, path: str, place: Place) -> Change | None:
    change, key = find(state, path, place), fold(path)
    replace_entries(state.changes, key, [x for x in state.changes.get(key, ()) if x is not change])
    return change
