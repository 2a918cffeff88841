"""The task board, and the policies."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import asdict, replace

from knoot.api import tasks as api
from knoot.bots import config, results
from knoot.core import handles
from knoot.core.events import Event
from knoot.core.teamwork import assignees, changes, dependencies, planning, roster, tasks, views
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import events as e
from knoot.core.teamwork.view_types import Caveat, Change
from knoot.core.teamwork_state import MAX_SUMMARY_CHARS, Task, task_text
from knoot.core.text import clip, one_line, word
from knoot.daemon.handlers.participant import Participant, first
from knoot.daemon.messaging import catching_up
from knoot.daemon.sync.replica import Replica
from knoot.daemon.tasks import sources
from knoot.daemon.tasks.followers import Followers
from knoot.daemon.trust.verifier import keys_behind
from knoot.machine import task_files
from knoot.machine.home import Problem


class Looking(Struct):
    """What git has done by now shows at once."""

    followers: Followers

    async def board(self, request: api.GetBoard, me: Participant) -> api.Board:
        await self._catch_up(me)
        replica, work = me.site.replica, me.state.teamwork
        for task in work.tasks.values() if request.shows else ():
            _note_shown(replica, task, with_body=request.shows == "bodies")
        shown = [views.task(me.state, task) for task in work.tasks.values()]
        return api.Board(work.policy, shown, replica.is_online)

    async def story(self, request: api.GetStory, me: Participant) -> api.Story:
        await self._catch_up(me)
        task = tasks.get(me.state, request.task)
        _note_shown(me.site.replica, task, with_body=True)
        name = sources.name_of(me.site, task)
        tree, output = (
            str(x) * x.exists() for x in (task_files.tree(name), task_files.output(name))
        )
        return api.Story(views.task(me.state, task), task.story, tree, output)

    async def _catch_up(self, me: Participant) -> None:
        await me.site.replica.round_trip()
        await self.followers.follow(me.site)


def _note_shown(replica: Replica, task: Task, *, with_body: bool) -> None:
    """What a person then signs has to be what they saw."""
    if with_body or replica.shown.get(task.id) != task.text:
        replica.shown[task.id] = task.text if with_body else task.title
    if task.status == "review" and task.work:
        replica.shown[f"{task.id} work"] = task.work.commit


async def add(request: api.AddTasks, me: Participant) -> api.Added:
    command = c.AddTasks(
        tasks=[c.Draft(**asdict(task)) for task in request.tasks],
        thread=request.thread,
        seconds=me.site.project.lease_seconds,
        skips_known=request.skips_known,
        bots=_own_bots(),
    )
    ids = [x.added.id for x in await me.act(command) if isinstance(x, e.TaskAdded)]
    if not request.skips_known:
        typed = (task_text(one_line(x.title), planning.tidy_body(x.body)) for x in request.tasks)
        me.site.replica.shown |= zip(ids, typed, strict=False)
    added = [me.state.teamwork.tasks[x] for x in ids]
    given = {x.assignee.casefold() for x in added if not x.is_over}
    caveats = _caveats([x.assignee for x in request.tasks], me)
    caveats = [x for x in caveats if x.names[0].casefold() in given]
    return api.Added([views.task(me.state, x) for x in added], caveats)


async def edit(request: api.EditTask, me: Participant) -> api.TaskChanged:
    """Whoever wrote the part that stays is still in its chain."""
    replica = me.site.replica
    await replica.round_trip()
    task = tasks.get(me.state, request.task)
    title = task.title if request.title is None else request.title
    body = task.body if request.body is None else request.body
    text = None if request.title is None and request.body is None else (title, body)
    command = c.EditTask(task=task.id, text=text, after=request.after)
    authors = keys_behind(task.cause.proofs, task.text, replica.repo)
    edited = _changed(await me.submit(await me.signed(command, authors)), me)
    replica.shown.pop(task.id, None)
    return edited


async def claim(request: api.ClaimTask, me: Participant) -> api.TaskChanged:
    replica, actor = me.site.replica, me.actor
    known_threads = {x.id for x in me.state.teamwork.threads.values() if actor.id in x.notes}
    seconds, tree = me.site.project.lease_seconds, me.site.place.tree
    claimed = await _change(c.ClaimTask(task=request.task, seconds=seconds, tree=tree), me)
    task = me.state.teamwork.tasks[claimed.task.id]
    if session := me.session:
        session.record.chain |= keys_behind(task.cause.proofs, task.text, replica.repo)
    thread = "" if task.thread in known_threads else task.thread
    people = [me.actor.handle, task.by.handle]
    claimed.background = await catching_up.fetch(replica, people, task.title, thread)
    claimed.feedback = task.feedback.text if task.feedback else ""
    if behind := [x for x in (*dependencies.predecessors(me.state, task), task) if x.work]:
        from knoot.daemon.tasks import checkouts  # which most daemons do without

        claimed.absent = await checkouts.absent(me.site, behind)
    return claimed


async def bid(request: api.Bid, me: Participant) -> api.TaskChanged:
    return await _change(c.Bid(task=request.task, score=request.score), me)


async def assign(request: api.Assign, me: Participant) -> api.TaskChanged:
    """That signs the task's text, which has to be the one that this machine last showed."""
    replica = me.site.replica
    await replica.round_trip()  # it may have been added a moment ago
    task = tasks.get(me.state, request.task)
    shown = replica.shown.get(task.id, task.title)
    if shown != task.text and (shown != task.title or me.verifier.why_not_task(task)):
        what = "has a body that you have not seen" if shown == task.title else "has changed"
        raise Problem(
            f"Task {word(task.id)} {what}", f"See `knoot task show {word(task.id)}` first."
        )
    assigned = await _change(c.Assign(task=request.task, to=request.to, bots=_own_bots()), me)
    return replace(assigned, caveats=_caveats([request.to], me))


async def conclude(request: api.Conclude, me: Participant) -> api.TaskChanged:
    command = c.Conclude(task=request.task, outcome=request.outcome, note=request.note)
    bot, task_id = me.call.bot, request.task.strip()
    is_its_own = bot and bot.job and bot.job.task and bot.job.about == task_id
    if bot and bot.job and is_its_own and request.outcome in ("done", "fail"):
        # Its work has yet to be committed and checked.
        outcome: results.Outcome = "done" if request.outcome == "done" else "fail"
        results.note(bot.bot.name, results.Said(bot.job.id, outcome, request.note))
        view = views.task(me.state, tasks.get(me.state, task_id))
        change = Change("finished" if outcome == "done" else "failed", me.actor.handle, task_id)
        return api.TaskChanged(view, change, is_noted=True)
    await me.site.replica.round_trip()
    task = tasks.get(me.state, task_id)
    if request.outcome == "done":
        from knoot.daemon.tasks import checkouts

        summary = clip(request.note, MAX_SUMMARY_CHARS)
        command.work = await checkouts.work_of(me.site, task, me.actor.id, summary)
    elif request.outcome == "accept" and task.work:
        from knoot.daemon.tasks import checkouts

        command.work = replace(task.work, proofs=())
        seen = me.site.replica.shown.get(f"{task.id} work", task.work.commit)
        if task.status == "review" and seen != task.work.commit:
            fix = f"See `knoot task show {word(task.id)}` first."
            raise Problem(f"Task {word(task.id)} has different work from what you last saw", fix)
        if me.actor.is_person and (mended := await checkouts.mended(me.site, task, command.work)):
            await me.act(c.ReviseWork(task=task.id, work=mended))
            command.work = mended
    return await _change(command, me)


async def set_policy(request: api.SetPolicy, me: Participant) -> api.PolicyChanged:
    await me.act(c.SetPolicy(setting=request.setting, value=request.value))
    name = request.value.partition(":")[2]
    is_absent = not (handles.is_address(name) or roster.session_called(me.state, name))
    return api.PolicyChanged(me.state.teamwork.policy, name if is_absent else "")


def _caveats(typed: list[str], me: Participant) -> list[Caveat]:
    return assignees.caveats(me.state, typed, me.actor, me.site.replica.context())


def _own_bots() -> list[str]:
    with suppress(Problem):
        return [*config.load()][:100]
    return []


async def _change(command: c.Act, me: Participant) -> api.TaskChanged:
    return _changed(await me.act(command), me)


def _changed(events: list[Event], me: Participant) -> api.TaskChanged:
    event = first(e.TaskEvent, events)
    task = views.task(me.state, me.state.teamwork.tasks[event.task])
    return api.TaskChanged(task, changes.of(me.state, event))
