"""What waits for one member in one repository. It is derived, so it goes when its cause does."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from knoot.core.footprints import Side, Verdict
from knoot.core.grouping import grouped
from knoot.core.need_state import Kind, Mark, Need, Waiting
from knoot.core.proofs import digest
from knoot.core.state import State
from knoot.core.teamwork_state import Task
from knoot.core.text import listing

MAX_PATHS = 3


def new_id(*parts: object) -> str:
    return digest(repr(parts))[:10]


def waiting(state: State, member: str, now: datetime, repo: str, label: str) -> list[Waiting]:
    marks, found = state.attention.marks.get(member, {}), []
    for need, device in of_member(state, member, now):
        mark = marks.get(need.id) or Mark(now)
        is_due = not (mark.is_sent or need.is_known)
        found.append(Waiting(need, repo, label, device, is_due, mark.is_dismissed))
    return found


def merged(found: Iterable[Waiting]) -> list[Waiting]:
    """Oldest first, less the dismissed. A machine, which each repository has, is listed once."""
    alike = grouped((key_of(x), x) for x in sorted(found, key=lambda x: x.need.since))
    kept = (each for each in alike.values() if not any(x.is_dismissed for x in each))
    return [min(each, key=lambda x: x.is_due) for each in kept]


def key_of(waiting: Waiting) -> str:
    """Its id among those of all a team's repositories."""
    need = waiting.need
    return need.id if need.kind == "machine" else new_id(waiting.repo, need.id)


def of_member(state: State, member: str, now: datetime) -> Iterator[tuple[Need, str]]:
    """Dismissed or not. With each comes the device that reported it, if one did."""
    tasks = (_of_task(state, task, member) for task in state.teamwork.tasks.values())
    for need in (*_questions(state, member), *filter(None, tasks), *_conflicts(state, member, now)):
        yield need, ""
    for device, report in state.attention.reports.items():
        for need in report.needs if report.author == member else ():
            if need.until is None or need.until > now:
                yield need, device


def _questions(state: State, member: str) -> Iterator[Need]:
    for ask in state.teamwork.open_asks():
        for question in ask.questions:
            if question.to.is_person and question.to.author == member and not question.outcome:
                yield Need(
                    id=new_id(question.id, ask.opened.isoformat()),
                    kind="question",
                    since=ask.opened,
                    about=question.id,
                    who=ask.by.handle,
                    text=question.text,
                    thread=ask.thread,
                    until=ask.deadline,
                )


def _of_task(state: State, task: Task, member: str) -> Need | None:
    kind: Kind
    holder = task.hold.by if task.hold else task.call.to if task.call else None
    # Whoever left it may have been the only one to know of it, so it is for everyone.
    if task.status in ("review", "parked") and (task.left_by or member in _people_of(state, task)):
        kind, occasion = task.status, task.since.isoformat()
    elif holder and holder.is_person and holder.author == member:
        kind, occasion = "task", str(task.grant - bool(task.hold))  # the same once it is claimed
    else:
        return None
    return Need(
        id=new_id(kind, task.id, occasion),
        kind=kind,
        since=task.since,
        about=task.id,
        text=task.title,
        thread=task.thread,
        is_known=task.hold is not None,
    )


def _people_of(state: State, task: Task) -> set[str]:
    """Those who added it or passed it on, and whoever's agent last worked on it."""
    worker = state.handles.get(task.last.casefold())
    return {task.by.author, *task.cause.senders, *([worker.author] if worker else ())}


def _conflicts(state: State, member: str, now: datetime) -> Iterator[Need]:
    """An agent at work on either side has been told, and the merge queue sends a task's back."""
    foresight = state.foresight
    if not foresight.found:
        return
    own = {x.side for x in foresight.footprints.values() if x.author == member and x.side.tree}
    at_work = (x for x in state.sessions.values() if not (x.is_idle or x.has_gone_quiet(now)))
    tended = {Side(x.place.tree, x.place.branch) for x in at_work}
    tasks = state.teamwork.tasks.values()
    of_tasks = {task.branch for task in tasks if not task.is_over or task.awaits_landing}
    certain = (foresight.verdicts[key] for key in foresight.found)
    for pair, verdicts in grouped((tuple(sorted((x.first, x.second))), x) for x in certain).items():
        mine, other = pair if pair[0] in own else pair[::-1]
        if mine in own and not any(x in tended or x.branch in of_tasks for x in pair):
            since = min(foresight.found[x.key] for x in verdicts)
            yield Need(
                id=new_id(mine.key, other.key, since.isoformat()),
                kind="conflict",
                since=since,
                about=mine.branch,
                who=other.branch,
                tree=mine.tree,
                text=listing(_paths(verdicts), MAX_PATHS),
            )


def _paths(verdicts: Iterable[Verdict]) -> list[str]:
    return sorted({x.path for verdict in verdicts for x in verdict.clashes if x.is_certain})
