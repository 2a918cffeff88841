"""One bot as the daemon keeps it: present in its repository, and given one job at a time."""

import os
import signal
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from knoot.api.bots import BotStatus, Job, Result
from knoot.bots import gates, results
from knoot.bots.config import Bot
from knoot.core.commands import Announce, MarkRead, Refused, Release
from knoot.core.proofs import Proof
from knoot.core.state import BOT, Letter, Session
from knoot.core.teamwork import allocation, roster, tasks, tickets
from knoot.core.teamwork import commands as c
from knoot.core.teamwork_state import Call, Cause, Phase, Tag, Task, Ticket
from knoot.core.wire import ClientCommand
from knoot.daemon.bots import taskwork
from knoot.daemon.bots.deferred import DeferredCalls
from knoot.daemon.bots.delivery import Courier, log_of
from knoot.daemon.clock import uptime
from knoot.daemon.memory.syncer import Syncer, Syncers
from knoot.daemon.tasks import sources
from knoot.daemon.trust.signer import Signer
from knoot.daemon.trust.verifier import Verifier, keys_behind
from knoot.daemon.workspace.sites import Site

# Of a ticket that another could take, so that it moves on soon when a whole machine goes.
MAX_HOLD_SECONDS = 30
# Before it tries again a task that it has failed, which lets another bot try first.
RETRY_SECONDS = 3
_WITHDRAWALS = ("stop", "withdrawn", "task_lost")
# What a bot hears through its hooks. The rest is for us, or is some sender's text.
HEARD_IN_A_TURN = (
    "overwritten",
    "overwrote",
    "deadlock",
    "double_claim",
    "taken",
    "freed",
    "wanted",
    "overlap",
    "answers",
)


class HostedBot:
    def __init__(self, bot: Bot, site: Site, syncers: Syncers, host: str, job: Job | None) -> None:
        self.bot, self.site, self._syncers, self.host, self.job = bot, site, syncers, host, job
        self.is_withdrawn = False
        self.process = 0  # its agent's
        self.client = ""  # as which any hook has fired in that process
        self.is_hooked = False  # one has fired there before a tool
        self.asked: dict[str, str] = {}  # in this turn, by question: whom it named
        self.deferred = DeferredCalls()  # in this turn
        self.awaits_approval = False
        self.surveys = taskwork.Surveys()
        self._cap = gates.RateCap()
        self._admitted: set[str] = set()  # messages that have passed the gates, and wait
        self._failed_at = 0.0
        self._running = ""  # the job for which that process was last started

    @property
    def me(self) -> Session | None:
        return self.site.replica.session(self.bot.session)

    @property
    def owner(self) -> str:
        return self.site.replica.identity.author

    @property
    def hold_seconds(self) -> float:
        return min(self.site.project.lease_seconds, MAX_HOLD_SECONDS)

    @property
    def status(self) -> BotStatus:
        me = self.me
        if me is None:
            return BotStatus(job=self.job, is_withdrawn=self.is_withdrawn)
        return BotStatus(
            handle=me.handle,
            job=self.job,
            is_withdrawn=self.is_withdrawn,
            is_asking=self.site.replica.state.teamwork.is_asking(me.key),
            surveys=[] if self.job else [*self.surveys.wanted],
            errands=taskwork.errands(self.bot, me, self.site, self.verifier),
        )

    @property
    def at_work(self) -> Bot:
        """With the workspace of its turn."""
        return self.bot.at(self.job.workspace) if self.job else self.bot

    @property
    def verifier(self) -> Verifier:
        return Verifier(self._syncer, self.site.replica, self.bot.guests)

    @property
    def signer(self) -> Signer:
        return Signer(self._syncer, self.site.replica, self.job.keys if self.job else ())

    @property
    def _courier(self) -> Courier:
        return Courier(self.bot.name, self.site.replica, self._syncer)

    @property
    def _syncer(self) -> Syncer:
        return self._syncers.of(self.site.replica.link.access)

    def accepts(self, senders: Sequence[str]) -> bool:
        return not gates.stranger(self.bot, self.owner, senders)

    def note_process(self, process: int) -> None:
        """What was known of the last one's hooks says nothing of a new one's."""
        self._running = self.job.id if self.job else ""
        if process != self.process:
            self.process, self.client, self.is_hooked = process, "", False

    async def be_present(self) -> None:
        bot, replica, session = self.bot, self.site.replica, self.bot.session
        if not replica.is_online:
            return
        is_new = self.me is None
        await self._announce()
        tag = Tag(bot.description[:500], tuple(bot.skills[:20]), bot.answers == "any")
        introduction = c.Introduce(session=session, tag=tag)
        await replica.tell(await Signer(self._syncer, replica).sign(introduction))
        if self.job:
            await self.show_progress()
        elif me := self.me:
            # One that the log has in a turn was left there by a host that is gone.
            state: c.TurnState = "finished" if me.is_idle or is_new else "failed"
            await replica.tell(self._resting(state))

    async def show_progress(self) -> None:
        phase: Phase = "check" if self.job and results.kept(self.bot.name, self.job.id) else ""
        progress = c.Progress(
            session=self.bot.session, phase="person" if self.awaits_approval else phase
        )
        if self.me:
            await self.site.replica.tell(progress)

    async def _announce(self) -> None:
        """During a turn, its hooks say where it is."""
        place = me.place if (me := self.me) and self.job else self.site.place
        bot, replica = self.bot, self.site.replica
        await replica.tell(Announce(session=bot.session, name=bot.name, client=BOT, place=place))

    def end_orphan(self) -> None:
        """The agent of a frozen host would go on with work that has been freed."""
        if self.job and self.job.id == self._running and self.process > 1:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process, signal.SIGKILL)

    async def leave(self) -> None:
        with suppress(Refused):  # its result stays on the disk
            await self._courier.leave()

    async def advance(self, busy: Collection[str]) -> None:
        """Turn away what the gates stop, and take a job if it is free and there is one.

        `busy` are the tasks whose trees other bots of this machine are still in.
        """
        replica = self.site.replica
        if (me := self.me) and not self.job and replica.state.teamwork.held_by(me.key):
            await replica.round_trip()  # the end of its last turn may be on its way
        if (me := self.me) is None or not replica.is_online:
            return
        self._clear_mail(me)
        await self._keep_task(me)
        waiting, verifier = [], self.verifier
        offers = list(self._offers(me, verifier, busy))
        if await verifier.catch_up(
            proof for job in offers for proof in self._proofs_of(job, verifier)
        ):
            offers = list(self._offers(me, verifier, busy))
        for job in offers:
            if why := self._gate(job, me, verifier):
                await self._turn_away(job, why)
            else:
                waiting.append(job)
        self._admitted &= {job.id for job in waiting}
        for job in () if self.job else self._startable(waiting, verifier):
            if await self._take(job, me, verifier):
                return

    async def finish(self, result: Result) -> None:
        """Raises Refused, and can then be called again."""
        job, replica, session = self.job, self.site.replica, self.bot.session
        if job is None:
            return
        await self._announce()
        await self._courier.deliver(job, result, is_withdrawn=self.is_withdrawn)
        has_failed = result.outcome == "fail"
        self._failed_at = uptime() if has_failed and job.task else self._failed_at
        for ask in replica.state.teamwork.open_asks() if has_failed else ():
            if ask.by.id == replica.key_of(session):
                await replica.attempt(c.CancelAsk(session=session, ask=ask.id))
        await replica.tell(Release(session=session, reason="failed" if has_failed else "finished"))
        await replica.tell(self._resting("finished"))
        self.job, self.is_withdrawn, self.awaits_approval = None, False, False

    async def _keep_task(self, me: Session) -> None:
        """A turn that has run through an outage goes on, unless its task has been taken since."""
        job, replica = self.job, self.site.replica
        if not (job and job.task and (task := replica.state.teamwork.tasks.get(job.about))):
            return
        if tasks.is_still_free(task, roster.of_session(me), job.task.grant):
            seconds = self.site.project.lease_seconds
            resuming = c.ResumeTask(
                session=self.bot.session, task=task.id, grant=task.grant, seconds=seconds
            )
            self.is_withdrawn = False
            await replica.attempt(resuming)
        is_its_own = task.hold and task.hold.by.id == me.key and task.grant == job.task.grant
        self.is_withdrawn = not is_its_own and (self.is_withdrawn or task.grant != job.task.grant)

    # Finding work

    def _offers(self, me: Session, verifier: Verifier, busy: Collection[str]) -> Iterator[Job]:
        """First what it was granted while the relay stalled. Then questions, as someone waits."""
        replica, work = self.site.replica, self.site.replica.state.teamwork
        letters = replica.unread(me.key)
        for held in () if self.job else work.held_by(me.key):
            yield self._of_task(held) if isinstance(held, Task) else self._of_ticket(held)
        yield from (
            self._of_letter(letter, "question") for letter in letters if letter.kind == "question"
        )
        for ticket in work.tickets.values():
            is_wanted = ticket.named or self.bot.answers == "any"
            if is_wanted and me in tickets.contenders(replica.state, ticket):
                yield self._of_ticket(ticket)
        for letter in letters:
            task = work.tasks.get(letter.about)
            if letter.kind == "mention":  # of a ticket that needs no reply, or while it was away
                yield self._of_letter(letter, "told" if letter.about else "mention")
            elif letter.kind == "task_offer" and task and task.call and task.call.mode == "lead":
                yield replace(self._of_task(task), id=letter.id, kind="lead")
        yield from (self._of_task(x) for x in self._claimable(me, verifier) if x.id not in busy)

    def _startable(self, waiting: list[Job], verifier: Verifier) -> Iterator[Job]:
        """Of the tasks, one whose sources are here."""
        board = self.site.replica.state.teamwork.tasks
        yield from (job for job in waiting if job.kind != "task")
        jobs = {job.about: job for job in waiting if job.kind == "task" and job.about in board}
        needs = {x: taskwork.needs(board[x], self.site, verifier) for x in jobs}
        if chosen := self.surveys.choose(needs):
            yield jobs[chosen]

    def _proofs_of(self, job: Job, verifier: Verifier) -> Iterator[Proof]:
        yield from job.cause.proofs
        if job.kind == "task":
            behind = sources.behind(self.site.replica.state.teamwork.tasks[job.about], verifier)
            yield from (proof for x in behind if x.work for proof in x.work.proofs)

    def _claimable(self, me: Session, verifier: Verifier) -> list[Task]:
        replica, by = self.site.replica, roster.of_session(me)
        ready = [
            task
            for task in replica.state.teamwork.tasks.values()
            if task.call
            and task.call.mode != "lead"
            and self._is_wanted(task, task.call, me, verifier)
            if not allocation.obstacle(replica.state, task, by, replica.now(), self._tree)
        ]
        return sorted(ready, key=lambda task: not (task.call and task.call.to))

    @property
    def _tree(self) -> str:
        """The one whose uncommitted work its tasks can use."""
        return self.site.place.tree if self.bot.in_place else ""

    def _is_wanted(self, task: Task, call: Call, me: Session, verifier: Verifier) -> bool:
        is_its_own = call.to or task.assignee.casefold() in (
            me.handle.casefold(),
            me.name.casefold(),
        )
        if not is_its_own and self.bot.answers != "any":
            return False
        if self._why_not(self._of_task(task), me, verifier):
            # It is taken up only to say so, and once.
            return bool(call.to) or (call.mode == "open" and not task.note)
        sender = task.cause.senders[0]
        if sender != self.owner and self._cap.excess(sender, uptime()):
            return False
        if task.last == me.handle and uptime() - self._failed_at < RETRY_SECONDS:
            return False
        has_failed = task.failures and me.handle in task.passed
        return bool(call.to) or not (
            has_failed and allocation.has_untried_bot(self.site.replica.state, task)
        )

    def _of_letter(self, letter: Letter, kind: Literal["question", "mention", "told"]) -> Job:
        return Job(
            id=letter.id,
            kind=kind,
            about=letter.about,
            thread=letter.thread,
            sender=letter.other.handle,
            text=letter.text,
            message=letter.message,
            cause=letter.cause or Cause(),
        )

    def _of_ticket(self, ticket: Ticket) -> Job:
        return Job(
            id=ticket.id,
            kind="ticket" if ticket.expects_reply else "told",
            about=ticket.id,
            thread=ticket.thread,
            sender=ticket.sender.handle,
            text=ticket.text,
            message=ticket.message,
            cause=ticket.cause,
        )

    def _of_task(self, task: Task) -> Job:
        return Job(
            id=f"task {task.id}",
            kind="task",
            about=task.id,
            thread=task.thread,
            sender=task.by.handle,
            text=task.text,
            cause=task.cause,
        )

    def _why_not(self, job: Job, me: Session, verifier: Verifier) -> str:
        """The relay's word can turn a job away, but only signatures can let one in."""
        if why := gates.stranger(self.bot, self.owner, job.cause.senders):
            return why
        if job.kind not in ("task", "lead"):
            return verifier.why_not_message(job.cause.proofs, job.text, job.thread, me)
        return verifier.why_not_task(self.site.replica.state.teamwork.tasks[job.about], me)

    def _gate(self, job: Job, me: Session, verifier: Verifier) -> str:
        """The mention rule has been applied by now. A message counts toward the cap only once."""
        if why := self._why_not(job, me, verifier):
            return why
        if job.kind in ("task", "lead") or job.id in self._admitted:
            return ""
        ticket = self.site.replica.state.teamwork.tickets.get(job.about)
        why = self._cap.excess(job.cause.senders[0], uptime())
        if not why and (ticket is None or ticket.named):  # else another bot may yet take it
            self._admit(job)
        return why

    def _admit(self, job: Job) -> None:
        self._admitted.add(job.id)
        self._cap.count(job.cause.senders[0], uptime())

    def _count_task(self, sender: str) -> None:
        """Only a guest's, so that the cap never slows the owner's board."""
        if sender != self.owner:
            self._cap.count(sender, uptime())

    async def _turn_away(self, job: Job, why: str) -> None:
        """Unsigned, since `why` can hold the relay's words."""
        replica, session = self.site.replica, self.bot.session
        is_letter = job.id != job.about and job.kind in ("mention", "told", "lead")
        if is_letter:
            await replica.ask(MarkRead(session=session, ids=[job.id]))
        kind = "ticket" if job.kind == "told" and not is_letter else job.kind
        await replica.attempt(self._courier.refusal(replace(job, kind=kind), why))

    async def _secure(self, job: Job, me: Session) -> bool:
        """If the relay grants it too late for this, `_offers` finds it among what is held."""
        replica, session = self.site.replica, self.bot.session
        state, seconds = replica.state, self.site.project.lease_seconds
        command: ClientCommand = MarkRead(session=session, ids=[job.id])
        if job.kind == "task":
            command = c.ClaimTask(session=session, task=job.about, seconds=seconds, tree=self._tree)
        elif ticket := state.teamwork.tickets.get(job.id):
            seconds = self.hold_seconds if len(tickets.contenders(state, ticket)) > 1 else seconds
            command = c.TakeTicket(session=session, ticket=job.about, seconds=seconds)
        elif job.kind == "ticket" or job.id == job.about:
            return False  # another was first
        if isinstance(command, MarkRead):  # nobody else reads its mail, so no verdict is needed
            replica.post(command)
            return True
        if not self._holds(job, me):
            await replica.attempt(command)
        return self._holds(job, me)

    def _holds(self, job: Job, me: Session) -> bool:
        work = self.site.replica.state.teamwork
        held = work.tasks_of(me.key) if job.kind == "task" else work.tickets_of(me.key)
        return any(x.id == job.about for x in held)

    async def _take(self, job: Job, me: Session, verifier: Verifier) -> bool:
        replica, session = self.site.replica, self.bot.session
        if not await self._secure(job, me):
            return False
        task = replica.state.teamwork.tasks[job.about] if job.kind == "task" else None
        if task and task.text != job.text:  # it was edited just then, so it is judged afresh
            return True
        if job.kind in ("task", "lead"):
            self._count_task(job.cause.senders[0])
        elif job.id not in self._admitted:
            self._admit(job)
        job.id, job.repo = os.urandom(6).hex(), log_of(replica)
        proofs = job.cause.proofs
        verifier.note_turn(me, proofs[-1])
        job.sender, job.keys = (
            proofs[0].handle(job.sender),
            sorted(keys_behind(proofs, job.text, replica.repo)),
        )
        job.guests = sorted({*job.cause.senders} - {self.owner} | verifier.guests_in(job.keys))
        job.stall_seconds = self.bot.stall_seconds or self.site.project.lease_seconds
        if task:
            job.thread = task.thread
            taskwork.assign(job, task, self.bot, self.site, verifier)
        self.job, self.is_withdrawn, self.surveys = job, False, taskwork.Surveys()
        self.asked, self.deferred = {}, DeferredCalls()
        replica.post(c.Turn(session=session, state="started", cause=replace(job.cause, proofs=())))
        return True

    def _clear_mail(self, me: Session) -> None:
        spent = []
        for letter in self.site.replica.unread(me.key):
            if letter.kind in _WITHDRAWALS and self.job:
                self.is_withdrawn |= letter.about in ("", self.job.about)
                if letter.kind == "stop":
                    self._courier.spend(self.job)
            is_job = letter.kind in ("question", "task_offer", "mention")
            if not is_job and not (self.job and letter.kind in HEARD_IN_A_TURN):
                spent.append(letter.id)
        if spent:
            self.site.replica.post(MarkRead(session=self.bot.session, ids=spent))

    def _resting(self, state: c.TurnState) -> c.Turn:
        return c.Turn(
            session=self.bot.session, state=state, wakers=[self.owner, *self.bot.guests][:100]
        )
