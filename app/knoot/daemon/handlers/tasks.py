"""The task board, and the policies."""

from msgspec.structs import asdict

from knoot.api import tasks as api
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import events as e
from knoot.core.teamwork import roster, tasks, views
from knoot.core.text import one_line, word
from knoot.daemon.handlers.participant import Participant, first
from knoot.daemon.messaging import catching_up
from knoot.daemon.trust.verifier import keys_behind
from knoot.machine.home import Problem

_ACTIONS: dict[type[e.TaskEvent], api.Action] = {
    e.TaskBid: "bid",
    e.TaskAssigned: "assigned",
    e.TaskClaimed: "claimed",
    e.TaskDone: "finished",
    e.TaskFailed: "failed",
    e.TaskCancelled: "cancelled",
    e.TaskRetried: "retried",
}
_DETAILS = ("note", "score", "automatic", "assignee", "parked")


async def board(request: api.GetBoard, me: Participant) -> api.Board:
    replica = me.site.replica
    await replica.round_trip()
    work = me.state.teamwork
    replica.titles = {task.id: task.title for task in work.tasks.values()}
    shown = [views.task(me.state, task) for task in work.tasks.values()]
    return api.Board(work.policy, shown, replica.is_online)


async def add(request: api.AddTasks, me: Participant) -> api.Added:
    command = c.AddTasks(
        tasks=[c.Draft(**asdict(task)) for task in request.tasks],
        thread=request.thread,
        seconds=me.site.project.lease_seconds,
        skips_known=request.skips_known,
    )
    ids = [x.added.id for x in await me.act(command) if isinstance(x, e.TaskAdded)]
    if not request.skips_known:
        me.site.replica.titles |= zip(ids, (one_line(x.title) for x in request.tasks), strict=False)
    return api.Added([views.task(me.state, me.state.teamwork.tasks[x]) for x in ids])


async def claim(request: api.ClaimTask, me: Participant) -> api.TaskChanged:
    replica, actor = me.site.replica, me.actor
    known_threads = {x.id for x in me.state.teamwork.threads.values() if actor.id in x.notes}
    command = c.ClaimTask(task=request.task, seconds=me.site.project.lease_seconds)
    claimed = await _change(command, me)
    task = me.state.teamwork.tasks[claimed.task.id]
    if session := me.session:
        session.record.chain |= keys_behind(task.cause.proofs, task.title, replica.repo)
    thread = "" if task.thread in known_threads else task.thread
    people = [me.actor.handle, task.by.handle]
    claimed.background = await catching_up.fetch(replica, people, task.title, thread)
    return claimed


async def bid(request: api.Bid, me: Participant) -> api.TaskChanged:
    return await _change(c.Bid(task=request.task, score=request.score), me)


async def assign(request: api.Assign, me: Participant) -> api.TaskChanged:
    """That signs the task's title, which has to be the one that this machine last showed."""
    replica = me.site.replica
    await replica.round_trip()  # it may have been added a moment ago
    task = tasks.get(me.state, request.task)
    if replica.titles.get(task.id, task.title) != task.title:
        raise Problem(f"Task {word(task.id)} has changed", "See `knoot task ls` first.")
    return await _change(c.Assign(task=request.task, to=request.to), me)


async def conclude(request: api.Conclude, me: Participant) -> api.TaskChanged:
    command = c.Conclude(task=request.task, outcome=request.outcome, note=request.note)
    return await _change(command, me)


async def set_policy(request: api.SetPolicy, me: Participant) -> api.PolicyChanged:
    await me.act(c.SetPolicy(setting=request.setting, value=request.value))
    name = request.value.partition(":")[2]
    is_absent = name and "@" not in name and not roster.session_called(me.state, name)
    return api.PolicyChanged(me.state.teamwork.policy, name if is_absent else "")


async def _change(command: c.Act, me: Participant) -> api.TaskChanged:
    event = first(e.TaskEvent, await me.act(command))
    details = {x: getattr(event, x) for x in _DETAILS if hasattr(event, x)}
    change = api.Change(_ACTIONS[type(event)], event.by.handle, **details)
    return api.TaskChanged(views.task(me.state, me.state.teamwork.tasks[event.task]), change)
