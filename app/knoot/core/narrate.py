"""Events as plain sentences, for people. What agents are told is in the daemon."""

from knoot.core import events as e
from knoot.core.state import Loss, Party
from knoot.core.teamwork import events as team
from knoot.core.teamwork import narrate as teamwork
from knoot.core.text import count, duration, listing, quote, word

RELEASE_REASONS = {
    "finished": "the turn finished",
    "interrupted": "the turn was interrupted",
    "failed": "the turn failed",
    "ended": "the session ended",
    "lapsed": "the lease lapsed",
    "unwritten": "the write did not happen",
    "released": "let go by hand",
    "paused": "knoot was paused",
    "taken": "taken by force",
    "switched": "the branch changed",
    "revoked": "its access ended",
    "silent": "silent for hours",
}


def who(party: Party) -> str:
    return f"a subagent of {party.handle}" if party.agent else party.handle


def doing(intent: str) -> str:
    return f": {quote(intent)}" if intent else ""


def because(reason: str) -> str:
    return RELEASE_REASONS.get(reason) or quote(reason, 40)


def what_befell(loss: Loss) -> str:
    """Says who had a command running, and not who did it: editors and background jobs go unseen."""
    fate = "was removed" if loss.removed else "was changed"
    agents = [who(party) for party in loss.running if not party.person]
    people = [party.handle for party in loss.running if party.person]
    if loss.after_refusal:
        return f"{fate} just after {listing(agents, 5)} had been refused a write"
    circumstances = [_while_running(agents)] if agents or not people else []
    circumstances += [f"while {listing(people, 5)} (a person) was editing"] if people else []
    return f"{fate} {' and '.join(circumstances)}"


def _while_running(names: list[str]) -> str:
    if len(names) > 1:
        return f"while commands of {listing(names[:-1], 5)} and {names[-1]} were running"
    if names:
        return f"while a command of {names[0]} was running"
    return "while no session had a command running"


def narrate(event: e.Event) -> str:
    if isinstance(event, team.TeamEvent):
        return teamwork.narrate(event)
    if isinstance(event, e.FileEvent):
        return _file_event(event)
    if isinstance(event, e.SessionEvent):
        return f"{event.handle} {_session_event(event)}"
    if isinstance(event, e.ChangeEvent):
        change = f"the change to {word(event.path)} on {word(event.place.branch)}"
        return f"{change} {_change_event(event)}"
    match event:
        case e.PathFreed():
            return f"{word(event.path)} is free; told {listing([*map(who, event.waiters)], 5)}"
        case e.ClaimTaken():
            return f"{event.by.handle} took {word(event.path)} from {who(event.holder)}"
        case e.Overlap():
            sides = [f"{who(x)} on {word(x.place.branch)}" for x in (event.first, event.second)]
            ending = "will meet at merge" if event.why == "branch" else "is not leased"
            return f"{' and '.join(sides)} both change {word(event.path)}, which {ending}"
        case e.DoubleClaim():
            return (
                f"{who(event.second)} also claimed {word(event.path)}, held by {who(event.first)}"
            )
        case e.UngatedWrite(loss=loss):
            whose = "held by" if loss.held else "with uncommitted work of"
            return f"{word(event.path)}, {whose} {who(event.holder)}, {what_befell(loss)}"
        case e.Deadlock():
            return f"{who(event.first)} and {who(event.second)} are waiting on each other"
        case e.Message():
            return f"{event.sender.handle} to {word(event.to)}: {quote(event.text)}"
        case e.MailRead():
            return f"{word(event.author)} read {count(len(event.ids), 'letter')}"
        case e.MemoryChanged():
            deeds = {"wrote": len(event.added), "erased": len(event.erased)}
            done = [f"{x} {count(n, 'memory entry')}" for x, n in deeds.items() if n]
            return f"{word(event.author)} {' and '.join(done)}"
        case e.DeviceAdmitted():
            device = f"a machine of {word(event.email)} ({word(event.fingerprint)})"
            return f"{device} was admitted to the room's sealed memory"
    return "an event from a newer knoot; upgrade to read it"


def _file_event(event: e.FileEvent) -> str:
    name, path, branch = who(event.party), word(event.path), word(event.place.branch)
    match event:
        case e.ClaimAcquired():
            return f"{name} claimed {path} on {branch} for {duration(event.seconds)}" + doing(
                event.intent
            )
        case e.ClaimDenied():
            return f"{name} was refused {path}, held by {who(event.holder)}"
        case e.ClaimAwaited():
            return f"{name} waits for {path}, held by {who(event.holder)}"
        case e.ClaimAbandoned():
            return f"{name} no longer waits for {path}"
        case e.ClaimMoved():
            return f"{name} now holds {path} on {branch}"
        case e.ClaimReleased():
            return f"{name} released {path} ({because(event.reason)})"
        case e.FileWritten(inferred=True):
            fate = "was removed" if event.removed else "changed"
            return f"{path} {fate} on {branch} {_while_running([name, *event.alongside])}"
        case e.FileWritten(removed=True):
            return f"{name} removed {path} on {branch}"
    return f"{name} wrote {path} on {branch}"


def _session_event(event: e.SessionEvent) -> str:
    match event:
        case e.SessionStarted():
            return f"started on {word(event.place.branch)} ({word(event.client or 'script')})"
        case e.SessionMoved():
            return f"is now on {word(event.place.branch)}"
        case e.IntentDeclared():
            return f"is working on {quote(event.intent)}"
        case e.ClaimRenewed():
            return (
                f"renewed {word(event.path) if event.path else count(len(event.leases), 'lease')}"
            )
        case team.TurnStarted():
            return "started a turn"
        case team.TurnFinished():
            how = "" if event.outcome == "finished" else f" ({because(event.outcome)})"
            return f"is idle{how}" + ", and can be woken" * bool(event.wakers)
        case e.SessionEnded():
            return "left" if event.reason == "ended" else f"left ({because(event.reason)})"
    return "is still active"


def _change_event(event: e.ChangeEvent) -> str:
    match event:
        case e.ChangeCommitted():
            return f"is in commit {event.commit[:10]}" if event.commit else "is uncommitted again"
        case e.ChangeMoved():
            return f"moved to {word(event.branch)}"
        case e.ChangeSettled() if event.reason != "aged":
            return f"was {word(event.reason)}"
    return "is a week old"
