"""Teamwork's events as plain sentences."""

from knoot.core.teamwork import events as e
from knoot.core.teamwork.chat import MAX_HOPS
from knoot.core.teamwork_state import Call
from knoot.core.text import listing, quote, word


def narrate(event: e.TeamEvent) -> str:
    name = event.by.handle
    match event:
        case e.TaskEvent():
            return _task_event(event, name, f"task {event.task}")
        case e.TaskAdded():
            return f"{name} added task {event.added.id}: {quote(event.added.title)}"
        case e.Posted():
            verb = f"asked {event.to[0].handle}" if event.ask else "said"
            return f"{name} {verb} in {event.thread}: {quote(event.text)}"
        case e.ChainStopped():
            return (
                f"the chain stopped after {MAX_HOPS} agent-to-agent turns without a person: "
                f"{listing(event.untold, 5)} will not be told until one speaks"
            )
        case e.TicketTaken():
            return f"{name} took message {event.ticket}"
        case e.TicketPassed():
            return f"{name} did not answer {event.ticket}: {event.reason}"
        case e.TicketWidened():
            return f"any listener may now answer {event.ticket}"
        case e.TicketClosed():
            return f"{event.ticket} goes unanswered: {event.reason}"
        case e.AskOpened():
            return f"{name} opened the ask {event.ask}"
        case e.QuestionFailed():
            return f"{name} did not answer {event.question}: {event.reason}"
        case e.AskFinished():
            how = {"complete": "is complete", "timeout": "timed out", "cancelled": "was cancelled"}
            missing = f", with no reply from {listing(event.missing, 16)}" * bool(event.missing)
            return f"{name}'s ask {event.ask} {how[event.outcome]}{missing}"
        case e.StepTaken():
            return (
                f"{name}: {word(event.kind)} {word(event.target) if event.target else ''}".strip()
            )
        case e.TurnStopped():
            return f"{name} stopped the turn of {event.bot.handle}"
        case e.Introduced(tag=tag):
            return f"{name} is {quote(tag.description)}" + ", and listens to chat" * tag.listens
        case e.PolicySet(policy=policy):
            return f"{name} set responder {policy.responder}, allocation {policy.allocation}"
    return f"{name} made progress"


def _task_event(event: e.TaskEvent, name: str, task: str) -> str:
    note = f": {quote(text)}" if (text := getattr(event, "note", "")) else ""
    match event:
        case e.TaskReady():
            return f"{task} is ready {for_whom(event.call)}"
        case e.TaskBid():
            return f"{name} bid {event.score:g} for {task}" + " (automatic)" * event.automatic
        case e.TaskAssigned():
            return f"{name} assigned {task} to {word(event.assignee or 'nobody')}"
        case e.TaskDeclined():
            return f"{name} declined {task}{note}"
        case e.TaskClaimed():
            return f"{name} claimed {task}"
        case e.TaskDone():
            return f"{name} finished {task}{note}"
        case e.TaskFailed():
            return f"{name} failed {task}{note}" + "; it is parked for a person" * event.parked
        case e.TaskCancelled():
            return f"{name} cancelled {task}{note}"
    return f"{name} put {task} back on the board"


def for_whom(call: Call) -> str:
    others = {"open": "for anyone", "bids": "for bids", "lead": "for the lead to assign"}
    return f"for {word(call.to.handle)}" if call.to else others[call.mode]
