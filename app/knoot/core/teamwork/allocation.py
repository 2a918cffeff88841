"""Which tasks are ready, and who may claim each under the board's policy."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from knoot.core import handles, terms
from knoot.core.commands import Refused
from knoot.core.events import Event
from knoot.core.state import BOT, Person, State
from knoot.core.teamwork import dependencies, roster
from knoot.core.teamwork.events import TaskBid, TaskReady
from knoot.core.teamwork_state import Actor, Call, Task
from knoot.core.text import duration, listing, word

MAX_HANDOFFS = 8


def lead(state: State) -> str:
    policy, _, name = state.teamwork.policy.allocation.partition(":")
    return name if policy == "lead" else ""


def is_lead(state: State, participant: str) -> bool:
    session = roster.session_called(state, name) if (name := lead(state)) else None
    return session is not None and session.key == participant


def check_may_assign(state: State, by: Actor) -> None:
    if lead(state) and not by.is_person and not is_lead(state, by.id):
        raise Refused(f"Only the lead, {lead(state)}, or a person assigns tasks here. Ask them.")


def one_more_handoff(tasks: list[Task]) -> int:
    if (handoffs := max(task.handoffs for task in tasks) + 1) > MAX_HANDOFFS:
        raise Refused(
            f"This work has been handed from agent to agent {MAX_HANDOFFS} times, which is the "
            "limit. Do it yourself, or ask a person."
        )
    return handoffs


def missing_skills(state: State, task: Task, by: Actor) -> list[str]:
    """A skill counts if it was declared, or is a word of the description."""
    if by.is_person or not task.skills or by.handle.casefold() == task.assignee.casefold():
        return []
    tag = roster.tag_of(state, by.id)
    words = {word.strip(".,;:()") for word in tag.description.casefold().split()}
    return [skill for skill in task.skills if skill not in tag.skills and skill not in words]


def obstacle(state: State, task: Task, by: Actor, now: datetime, tree: str) -> str:
    """Why this participant cannot claim it now, for that working tree. Empty if it can."""
    call = task.call
    if task.hold:
        return "you hold it" if task.is_held_by(by) else f"{task.hold.by.handle} holds it"
    if task.is_over:
        return f"it is {task.status}"
    if task.status == "parked":
        return "it is parked, until a person runs `knoot task retry`"
    if task.status == "review":
        return "it is in review, until a person runs `knoot task accept` or `retry`"
    if waits := dependencies.unmet(state, task):
        return f"it waits for {listing(waits, 5)}"
    if waits := dependencies.uncommitted(state, task, tree):
        return f"the work of {listing(waits, 5)} is in another checkout, and not committed"
    if call is None:
        return "tasks are done one at a time and in order here, and it is not its turn"
    if call.to:
        return "" if call.to.is_same(by) else f"it is reserved for {word(call.to.handle)}"
    if call.mode == "bids" and call.until:
        left = duration((call.until - now).total_seconds())
        return f"it goes to the highest bid in {left}; bid with `knoot task bid {task.id} SCORE`"
    if call.mode == "lead" and not is_lead(state, by.id):
        return f"{lead(state)} assigns the tasks here, and has not assigned it"
    lacking = missing_skills(state, task, by)
    return f"it needs the skill {listing(lacking, 5)}; see `knoot introduce`" if lacking else ""


def has_untried_bot(state: State, task: Task) -> bool:
    """One that is busy counts: a bot that keeps crashing would park the task before it is free."""
    return any(
        session.client == BOT
        and session.handle not in task.passed
        and roster.tag_of(state, session.key).listens
        and roster.is_reachable(session, task.cause)
        and not missing_skills(state, task, roster.of_session(session))
        for session in roster.agents(state)
    )


def score(state: State, task: Task, by: Actor) -> float:
    """From 0 to 1: how much of the task's wording is in its description and its recent files."""
    wanted, tag = terms.stems(task.title, *task.skills), roster.tag_of(state, by.id)
    paths = [write.path for write in state.writes.values() if write.by.session == by.id]
    described, touched = terms.stems(tag.description, *tag.skills), terms.stems(*paths[-100:])
    found = 0.6 * len(wanted & described) + 0.4 * len(wanted & touched)
    return round(found / len(wanted), 3) if wanted else 0


def settle(state: State, now: datetime) -> Iterator[Event]:
    work = state.teamwork
    is_line = work.policy.allocation == "line"
    is_line_busy = any(task.status in ("ready", "held") for task in work.tasks.values())
    for task in work.tasks.values():
        may_start = task.status == "waiting" and not (is_line and is_line_busy)
        is_next = may_start and not dependencies.unmet(state, task)
        if is_next or (task.call and _has_ended(state, task.call, now)):
            is_line_busy = True
            bids = _automatic_bids(state, task) if task.call and task.call.mode == "bids" else []
            yield from bids
            scores = task.bids | {bid.by.handle: bid.score for bid in bids}
            yield TaskReady(task=task.id, call=_next_call(state, task, scores, now))


def _has_ended(state: State, call: Call, now: datetime) -> bool:
    """An offer stands for as long as its agent is making progress on another task."""
    if call.mode == "lead" and roster.session_called(state, lead(state)):
        return False
    if call.to and call.to.is_person:
        return False
    if call.to and call.to.id not in state.sessions:
        return True
    if call.to and state.teamwork.tasks_of(call.to.id):
        return False
    return call.until is not None and call.until <= now


def _next_call(state: State, task: Task, scores: dict[str, float], now: datetime) -> Call:
    policy = state.teamwork.policy
    passed = [*task.passed, *([task.call.to.handle] if task.call and task.call.to else [])]
    if task.is_for_a_person:
        address = task.assignee.lower()
        return Call("offer", roster.of_person(Person(address, ""), address))
    for name in [task.assignee, *sorted(scores, key=lambda handle: -scores[handle])]:
        session = roster.session_called(state, name)
        if session and session.handle not in passed:
            return Call("offer", roster.of_session(session), now + timedelta(seconds=task.seconds))
    if policy.allocation == "bid" and not scores and not (task.call and task.call.mode == "bids"):
        return Call("bids", until=now + timedelta(seconds=policy.window))
    if handles.is_address(name := lead(state)):  # a person, who is never absent
        return Call("lead")
    has_waited = task.assignee or (task.call and task.call.mode == "lead")
    leader = roster.session_called(state, name) if name else None
    if leader and leader.client == BOT and leader.handle in task.passed:
        return Call("open")
    if leader or (name and not has_waited):
        return Call("lead", until=now + timedelta(seconds=task.seconds))
    return Call("open")


def _automatic_bids(state: State, task: Task) -> list[TaskBid]:
    bids = []
    for session in roster.agents(state):
        by = roster.of_session(session)
        is_able = roster.is_reachable(session, task.cause) and not missing_skills(state, task, by)
        if is_able and by.handle not in task.bids and (fit := score(state, task, by)):
            bids.append(TaskBid(by=by, task=task.id, score=fit, automatic=True))
    return bids
