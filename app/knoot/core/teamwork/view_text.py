"""The words in the views of asks and tasks, and their JSON for `--json` and the relay's API."""

from datetime import datetime
from typing import Any

import msgspec

from knoot.core.teamwork.view_types import AskView, Caveat, Change, Interrupted, ReplyView, TaskView
from knoot.core.teamwork_state import Call
from knoot.core.text import clean, listing, one_line, quote, word

Json = dict[str, Any]

ASLEEP = "idle and cannot be woken, so it will get this at its next prompt"


def called(handle: str, is_person: bool) -> str:
    """A person and a session may have one handle. An address is always a person."""
    return word(handle) + " (a person)" * (is_person and "@" not in handle)


def caveat(of: Caveat) -> str:
    names, instead = listing(of.names, 5), " or ".join(of.instead)
    return {
        "chain_stopped": (
            f"The chain stopped after {of.hops} agent-to-agent turns without a person: {names} "
            "will not get this until a person posts."
        ),
        "unknown": f"Nobody here is called {listing([*map(word, of.names)], 5)}."
        + f" Did you mean {instead}?" * bool(instead),
        "answered": f"That answers the question of {names}.",
        "late": f"{names} had stopped waiting, so your answer goes to them as a message.",
        "to_session": f"That went to the session {names}. To reach the person, use {instead}.",
        "to_person": f"That went to the person {names}. To reach the session, use {instead}.",
        "away": f"{names} has no session, so this waits in their inbox.",
        "asleep": f"{names} is {ASLEEP}.",
        "no_listener": (
            "No session is listening to the chat, so name who should answer with @HANDLE."
        ),
        "listeners_asleep": f"Each session that listens is {ASLEEP}.",
    }[of.kind]


def why_no_reply(reply: ReplyView) -> str:
    if reply.status == "cancelled":
        return "the ask was cancelled"
    if reply.status not in ("waiting", "missing"):
        return reply.reason
    if reply.person:
        return "it is a person, or has no session now"
    return f"it is {ASLEEP}" if reply.is_asleep else ""


def for_whom(call: Call) -> str:
    others = {"open": "for anyone", "bids": "for bids", "lead": "for the lead to assign"}
    return f"for {word(call.to.handle)}" if call.to else others[call.mode]


def task_detail(task: TaskView) -> str:
    progress = task.progress
    if task.status == "blocked":
        return f"as {progress.worker} waits for a person"
    if task.status == "review":
        return f"for a person, from {progress.worker}"
    if progress.worker:
        return ", ".join(filter(None, [f"by {progress.worker}", _next_step(task)]))
    if task.status == "parked" and progress.left_by:
        return f"for a person, as {word(progress.left_by)} lost access"
    if task.status == "parked":
        why = (
            "as it was stopped" if progress.is_stopped else f"after {task.failures} failed attempts"
        )
        return f"for a person, {why}"
    if progress.uncommitted:
        work = f"the work of {listing(progress.uncommitted, 5)}"
        if task.ready:
            return f"only in the checkout that has {work}, until that is committed"
        return f"for {work} to be committed, but in its own checkout"
    if progress.call:
        detail = "to try again " * bool(task.failures) + for_whom(progress.call)
        if progress.absent_assignee:
            detail += f", as {word(progress.absent_assignee)} is absent"
        return detail + f", who is {ASLEEP}" * progress.is_asleep
    return f"for {_unmet(task) or 'its turn'}"


def _next_step(task: TaskView) -> str:
    """Of one that is held or done."""
    work = task.progress.work
    if task.progress.is_checking:
        return "being checked"
    if task.status != "done" or not (work and work.is_unlanded):
        return ""
    if work.uncommitted:
        return "not committed"
    if work.submission:
        return {"due": "to be submitted", "made": "submitted"}.get(work.submission, "not submitted")
    return f"to land after {_unmet(task)}" if task.progress.unmet else "to land"


def _unmet(task: TaskView) -> str:
    stuck = ("cancelled", "parked", "review")
    unmet = task.progress.unmet.items()
    return listing([f"{x} ({status})" if status in stuck else x for x, status in unmet], 5)


def assigned(task: str, assignee: str, was: Interrupted) -> str:
    did = f"assigned task {task} to {word(assignee)}" if assignee else f"unassigned task {task}"
    before = {"parked": "parked", "review": "in review", "held": "in progress"}.get(was)
    return f"{did}, which was {before} and so went back on the board" if before else did


def ending_work(holder: str) -> str:
    return f", which ended {word(holder)}'s work on it" * bool(holder)


def change_summary(change: Change) -> str:
    task = f"task {change.task}"
    special = {
        "bid": f"bid {change.score:g} for {task}" + " (automatic)" * change.automatic,
        "assigned": assigned(change.task, change.assignee, change.was),
        "retried": f"put {task} back on the board",
    }
    text = f"{change.by} {special.get(change.action, f'{change.action} {task}')}"
    text += f": {quote(change.note)}" * bool(change.note) + ending_work(change.holder)
    return text + "; it is parked for a person" * change.parked


def change_outcome(change: Change, task: TaskView) -> str:
    """What was done, where the task stands since, and what that means for those after it."""
    parts = [f"{clean(change_summary(change))}."]
    if task.status not in ("done", "cancelled") or change.action == "edited":
        status = {"failed": "ready", "review": "in review"}.get(task.status, task.status)
        parts.append(f"It is now {status} ({one_line(task_detail(task))}).")
    if change.unlocked:
        parts.append(f"That unlocks {listing(change.unlocked, 5)}.")
    if change.held_up:
        parts.append(f"These tasks still wait for it: {listing(change.held_up, 5)}.")
    return " ".join(parts)


def ask_json(ask: AskView) -> Json:
    replies = [
        _json(reply, ("reason", "is_asleep"), why=why_no_reply(reply) or None)
        for reply in ask.replies
    ]
    return _json(ask, ("replies",), replies=replies)


def task_json(task: TaskView) -> Json:
    return _json(task, ("progress",), detail=task_detail(task))


def _json(view: msgspec.Struct, replaced: tuple[str, ...], **fields: object) -> Json:
    """`fields` stand where the `replaced` ones were."""
    document: Json = {}
    for name, value in msgspec.to_builtins(view, builtin_types=[datetime]).items():
        document |= fields if name in replaced else {name: value}
    return document
