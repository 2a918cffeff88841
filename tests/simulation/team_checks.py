"""The four promises of teamwork, held against the log and the record of what really happened.

The log is read here afresh, so that a mistake in the rules cannot excuse itself.
"""

from collections import Counter, defaultdict
from datetime import timedelta

from knoot.core import events as e
from knoot.core.teamwork import events as te
from tests.simulation.kernel import BEGINNING, Violation
from tests.simulation.record import ONE_LANDER
from tests.simulation.stand_ins import CRASHED

ONCE = "nothing is done twice"
LOST = "no work is lost"
ORDER = "dependencies come first"
RESULTS = te.TaskDone | te.TaskInReview
OPENINGS = te.TaskRetried | te.TaskReturned


def check(log, state, record):
    _check_turns_to_land(log)
    _check_dependencies(log, record)
    _check_logged_once(log)
    _check_run_once(log, record)
    _check_reasons(log, record)
    _check_results_arrive(log, record)
    for end in loose_ends(state):
        raise Violation(LOST, end)


def loose_ends(state):
    work = state.teamwork
    ends = [f"{x} is neither answered nor closed" for x in work.tickets]
    ends += [f"the ask {x.id} is still open" for x in work.open_asks()]
    for key, letters in state.mail.items():
        ends += [f"{key} never read {x.text}" for x in letters if _is_bot(key) and x.text]
    for task in work.tasks.values():
        is_blocked = any(not work.tasks[x].is_done for x in task.after)
        is_stranded = any(work.tasks[x].status != "landed" for x in task.after)
        has_reason = {"parked": task.note, "waiting": is_blocked, "done": is_stranded}
        if task.status != "landed" and not has_reason.get(task.status):
            ends.append(f"{task.id} is still {task.status}")
    return ends


# Nothing is done twice


def _check_logged_once(log):
    posts = [x for x in log if isinstance(x, te.Posted)]
    done = Counter(f"an answer to {x.answers}" for x in posts if x.answers)
    done.update(x.text for x in posts if x.text.startswith("reply-"))
    openings = Counter()
    for event in log:
        if isinstance(event, OPENINGS) and not getattr(event, "for_review", False):
            openings[event.task] += 1
        elif isinstance(event, RESULTS):
            done[f"a result of {event.task}, as opened {openings[event.task] + 1} times,"] += 1
        elif isinstance(event, te.TaskLanded):
            done[f"the landing of {event.task}"] += 1
    for what, count in done.items():
        if count > 1:
            raise Violation(ONCE, f"{what} is in the log {count} times")


def _check_run_once(log, record):
    """An agent is prompted again only if the last one never answered, or its hold was lost."""
    earlier = defaultdict(list)
    for prompt in (x for x in record.prompts if not record.is_stale(x)):
        job = prompt.job
        subject = job.about if job.task or job.about else (job.message, prompt.bot)
        for before in (x for x in earlier[subject] if x.reply):
            is_same_hold = job.task and job.task.grant == before.job.task.grant
            if is_same_hold or job.id == before.job.id:
                is_fair = job.id == before.job.id and prompt.tries > before.tries  # by its check
            else:
                is_fair = (job.task and _has_counted(log, before)) or _has_lapsed(
                    log, before, record
                )
            if not is_fair:
                raise Violation(ONCE, f"{before.bot} answered {subject}, and {prompt.bot} ran it")
        earlier[subject].append(prompt)


def _has_counted(log, prompt):
    """Its attempt at a task came to an end of its own, so any other is a new one."""
    ends = (x for x in log if isinstance(x, RESULTS | te.TaskFailed) and x.task == prompt.job.about)
    return any(x.work and x.work.grant == prompt.job.task.grant for x in ends)


def _has_lapsed(log, prompt, record):
    """The machine was out of touch for so long that the hold ran out."""
    lost = (x for x in log if isinstance(x, te.TaskFailed | te.TicketPassed))
    return any(
        (x.by.id, getattr(x, "task", "") or x.ticket) == (prompt.bot, prompt.job.about)
        and _is_true_lapse(x, record)
        for x in lost
    )


def _is_true_lapse(event, record):
    machine, at = _machine(event.by.id), _time(event)
    is_silent = record.was_out_of_touch(machine, at) or record.has_lost_host(machine, at - 31, at)
    return _reason(event).startswith("it made no progress") and is_silent


# No work is lost


def _check_reasons(log, record):
    """Whatever a bot is said to have left undone, it really could not do."""
    arrived, tickets, listeners = {}, {}, set()
    for event in log:
        if isinstance(event, e.SessionStarted):
            arrived[event.session] = _time(event)
        elif isinstance(event, e.SessionEnded):
            since = arrived.pop(event.session)
            listeners.discard(event.session)
            if not record.has_lost_host(_machine(event.session), since - 31, _time(event)):
                raise Violation(LOST, f"{event.handle} is said to have left, and had not")
        elif isinstance(event, te.Introduced):
            listeners.add(event.by.id)
        elif isinstance(event, te.Posted):
            tickets[f"m{event.seq}"] = event, set()
            if event.text.startswith("I did not act"):
                _check_reason(event, event.text, arrived, record)
        elif isinstance(event, te.TicketClosed):
            post, passed = tickets[event.ticket.partition(".")[0]]
            able = {x for x in arrived if (event.ticket, x) not in passed}
            _check_closing(event, post, able, listeners)
        elif isinstance(
            event, te.TicketPassed | te.QuestionFailed | te.TaskFailed | te.TaskDeclined
        ):
            if isinstance(event, te.TicketPassed):
                tickets[event.ticket.partition(".")[0]][1].add((event.ticket, event.by.id))
            if _is_bot(event.by.id):
                _check_reason(event, _reason(event), arrived, record)


def _check_reason(event, reason, present, record):
    bot, at = event.by.id, _time(event)
    own = [x for x in record.prompts if x.bot == bot and x.began <= at]
    has_lost_host = record.has_lost_host(_machine(bot), own[-1].began - 31 if own else 0, at)
    if reason == "it left":
        is_true = bot not in present
    elif CRASHED in reason:
        is_true = any(x.has_crashed for x in own) or has_lost_host
    elif reason == "its turn failed":
        is_true = has_lost_host
    else:
        is_true = reason.startswith("it made no progress") and _is_true_lapse(event, record)
    if not is_true:
        raise Violation(LOST, f"event {event.seq} is not true: {event.narrate()}")


def _check_closing(event, post, able, listeners):
    readers = [x.id for x in post.to if not x.is_person]
    number = int(event.ticket.partition(".")[2] or 1)
    left = able & ({readers[number - 1]} if readers else listeners)
    if left or event.reason != "nobody is left to answer it":
        raise Violation(LOST, f"event {event.seq} is not true: {event.narrate()}")


def _check_results_arrive(log, record):
    said = {x.text for x in log if isinstance(x, te.Posted)}
    history = record.remote.history
    outcomes = (x for x in log if isinstance(x, RESULTS | te.TaskFailed | te.WorkKept))
    recorded = {y for x in outcomes if x.work and x.work.commit for y in history[x.work.commit]}
    for prompt in (x for x in record.prompts if x.reply):
        job = prompt.job
        if job.task and prompt.commit not in recorded:
            raise Violation(LOST, f"the log lacks the work of {prompt.bot} on {job.about}")
        is_owed = job.kind in ("ticket", "question", "mention")
        is_void = record.is_stale(prompt) or _has_lapsed(log, prompt, record)
        if is_owed and prompt.reply not in said and not is_void:
            raise Violation(LOST, f"the log lacks {prompt.reply} of {prompt.bot}")
    _check_late_work(log)
    main = history[record.remote.branches["main"]]
    work = {}
    for event in log:
        if isinstance(event, RESULTS):
            work[event.task] = event.work.commit
        elif isinstance(event, te.TaskLanded) and work[event.task] not in main:
            raise Violation(LOST, f"{event.task} is said to have landed, and is not on main")


def _check_late_work(log):
    """It is set aside only if someone has taken the task since, or a person has had a say."""
    grants, is_touched = Counter(), {}
    for event in log:
        if isinstance(event, te.TaskClaimed) and not event.is_resumed:
            grants[event.task] += 1
            is_touched[event.task] = False
        elif isinstance(event, te.TaskRetried):
            is_touched[event.task] = True
        elif isinstance(event, te.WorkKept):
            is_latest = event.work.grant == grants[event.task]
            if is_latest and not is_touched[event.task]:
                raise Violation(LOST, f"event {event.seq} sets aside work that nobody had redone")


# Dependencies come first


def _check_dependencies(log, record):
    after, done, results, needs, grants = {}, set(), defaultdict(list), {}, Counter()
    for event in log:
        if isinstance(event, te.TaskAdded):
            after[event.added.id] = event.added.after
        elif isinstance(event, RESULTS):
            results[event.task].append(event.work.commit)
        if isinstance(event, te.TaskDone | te.TaskAccepted | te.TaskLanded):
            done.add(event.task)
        elif isinstance(event, OPENINGS):
            done.discard(event.task)
        elif isinstance(event, te.TaskClaimed) and not event.is_resumed:
            if early := [x for x in after[event.task] if x not in done]:
                raise Violation(ORDER, f"{event.task} was claimed before {early[0]} was done")
            grants[event.task] += 1
            needs[event.task, grants[event.task]] = {x: len(results[x]) for x in after[event.task]}
    for prompt in (x for x in record.prompts if x.job.task):
        for task, count in needs[prompt.job.about, prompt.job.task.grant].items():
            if prompt.had.isdisjoint(results[task][count - 1 :]):  # or a result that came since
                raise Violation(ORDER, f"{prompt.job.about} began without the work of {task}")


# One lander at a time


def _check_turns_to_land(log):
    holder, until = None, BEGINNING
    for event in (x for x in log if isinstance(x, te.LandingHeld)):
        if event.by.id != holder and event.ts < until:
            raise Violation(ONE_LANDER, f"event {event.seq} takes a turn that is {holder}'s")
        holder, until = event.by.id, event.ts + timedelta(seconds=event.seconds)


def _reason(event):
    return getattr(event, "reason", "") or event.note


def _time(event):
    """The relays' clocks are right in these schedules."""
    return (event.ts - BEGINNING).total_seconds()


def _is_bot(key):
    return "/bot-" in key


def _machine(key):
    return key.removeprefix("key.").partition("/")[0]
