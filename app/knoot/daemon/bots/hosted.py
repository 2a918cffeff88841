"""One bot as the daemon keeps it: present in its repository, and given one job at a time."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from knoot.api.bots import BotStatus, Job
from knoot.bots import gates
from knoot.bots.config import Bot
from knoot.core.commands import Announce, End, MarkRead, Refused, Release
from knoot.core.mail import MAX_MESSAGE_BYTES
from knoot.core.redact import mask_secrets
from knoot.core.state import BOT, Letter, Session
from knoot.core.teamwork import allocation, roster, tickets
from knoot.core.teamwork import commands as c
from knoot.core.teamwork_state import Call, Cause, Tag, Task
from knoot.core.text import clip, quote, size_in_answer
from knoot.core.wire import ClientCommand
from knoot.daemon.bots.deferred import DeferredCalls
from knoot.daemon.clock import uptime
from knoot.daemon.memory.syncer import Syncer, Syncers
from knoot.daemon.trust.signer import Signer
from knoot.daemon.trust.verifier import Verifier, keys_behind
from knoot.daemon.workspace.sites import Site

# Short, so that work moves on soon when a whole machine goes. The host judges progress.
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
        is_asking = me is not None and self.site.replica.state.teamwork.is_asking(me.key)
        return BotStatus(me.handle if me else "", "", self.job, self.is_withdrawn, is_asking)

    @property
    def verifier(self) -> Verifier:
        return Verifier(self._syncer, self.site.replica, self.bot.guests)

    @property
    def signer(self) -> Signer:
        return Signer(self._syncer, self.site.replica, self.job.keys if self.job else ())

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
        await replica.tell(
            Announce(session=session, name=bot.name, client=BOT, place=self.site.place)
        )
        tag = Tag(bot.description[:500], tuple(bot.skills[:20]), bot.answers == "any")
        introduction = c.Introduce(session=session, tag=tag)
        await replica.tell(await Signer(self._syncer, replica).sign(introduction))
        if self.job:
            await replica.tell(c.Progress(session=session))
        elif me := self.me:
            # One that the log has in a turn was left there by a host that is gone.
            state: c.TurnState = "finished" if me.is_idle or is_new else "failed"
            await replica.tell(self._resting(state))

    def end_orphan(self) -> None:
        """An agent in mid-turn would outlive its host, and go on with work that has been freed."""
        if self.job and self.job.id == self._running and self.process > 1:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process, signal.SIGKILL)

    async def leave(self) -> None:
        await self.site.replica.tell(End(session=self.bot.session))

    async def advance(self) -> None:
        """Turn away what the gates stop, and take a job if it is free and there is one."""
        if (me := self.me) is None or not self.site.replica.is_online:
            return
        self._clear_mail(me)
        waiting, verifier = [], self.verifier
        offers = list(self._offers(me, verifier))
        if await verifier.catch_up(proof for job in offers for proof in job.cause.proofs):
            offers = list(self._offers(me, verifier))
        for job in offers:
            if why := self._gate(job, me, verifier):
                await self._turn_away(job, why)
            else:
                waiting.append(job)
        self._admitted &= {job.id for job in waiting}
        for job in waiting:
            if self.job is None and await self._take(job, me, verifier):
                return

    async def finish(self, text: str, *, is_done: bool) -> None:
        job, replica, session = self.job, self.site.replica, self.bot.session
        if job is None:
            return
        if job.kind == "task" and is_done:
            self._spend(job)
        if not self.is_withdrawn:
            await (self._deliver if is_done else self._give_up)(job, _postable(text))
        for ask in replica.state.teamwork.open_asks() if not is_done else ():
            if ask.by.id == replica.key_of(session):
                await replica.attempt(c.CancelAsk(session=session, ask=ask.id))
        await replica.tell(Release(session=session, reason="finished" if is_done else "failed"))
        await replica.tell(self._resting("finished"))
        self.job, self.is_withdrawn = None, False

    # Finding work

    def _offers(self, me: Session, verifier: Verifier) -> Iterator[Job]:
        """Questions first, since someone is blocked on each."""
        replica, work = self.site.replica, self.site.replica.state.teamwork
        letters = replica.unread(me.key)
        yield from (
            self._of_letter(letter, "question") for letter in letters if letter.kind == "question"
        )
        for ticket in work.tickets.values():
            if (ticket.named or self.bot.answers == "any") and me in tickets.contenders(
                replica.state, ticket
            ):
                yield Job(
                    id=ticket.id,
                    kind="ticket" if ticket.expects_reply else "told",
                    about=ticket.id,
                    thread=ticket.thread,
                    sender=ticket.sender.handle,
                    text=ticket.text,
                    message=ticket.message,
                    cause=ticket.cause,
                )
        for letter in letters:
            task = work.tasks.get(letter.about)
            if letter.kind == "mention" and not letter.about:  # it was named while it was away
                yield self._of_letter(letter, "mention")
            elif letter.kind == "task_offer" and task and task.call and task.call.mode == "lead":
                yield replace(self._of_task(task), id=letter.id, kind="lead")
        yield from map(self._of_task, self._claimable(me, verifier))

    def _claimable(self, me: Session, verifier: Verifier) -> list[Task]:
        replica, by = self.site.replica, roster.of_session(me)
        ready = [
            task
            for task in replica.state.teamwork.tasks.values()
            if task.call
            and task.call.mode != "lead"
            and self._is_wanted(task, task.call, me, verifier)
            if not allocation.obstacle(replica.state, task, by, replica.now())
        ]
        return sorted(ready, key=lambda task: not (task.call and task.call.to))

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

    def _of_letter(self, letter: Letter, kind: Literal["question", "mention"]) -> Job:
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

    def _of_task(self, task: Task) -> Job:
        return Job(
            id=f"task {task.id}",
            kind="task",
            about=task.id,
            thread=task.thread,
            sender=task.by.handle,
            text=task.title,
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
        if job.kind in ("mention", "lead"):
            await replica.ask(MarkRead(session=session, ids=[job.id]))
        if job.kind == "task":
            await self._decline_task(job, why)
        elif job.kind == "lead":
            await self._stop_leading(job, why)
        elif job.kind == "mention":
            await replica.attempt(self._saying(job, f"I did not act on that: {why}."))
        else:
            await replica.attempt(c.Decline(session=session, to=job.about, reason=why[:256]))

    async def _take(self, job: Job, me: Session, verifier: Verifier) -> bool:
        replica, session, seconds = self.site.replica, self.bot.session, self.hold_seconds
        command: ClientCommand = MarkRead(session=session, ids=[job.id])
        if job.kind == "task":
            command = c.ClaimTask(session=session, task=job.about, seconds=seconds)
        elif job.kind in ("ticket", "told"):
            command = c.TakeTicket(session=session, ticket=job.about, seconds=seconds)
        try:
            if not (events := await replica.ask(command)) or not replica.is_online:
                return False
        except Refused:
            return False
        if job.kind in ("task", "lead"):
            self._count_task(job.cause.senders[0])
        elif job.id not in self._admitted:
            self._admit(job)
        job.thread = getattr(events[0], "thread", job.thread)
        job.id, job.repo = os.urandom(6).hex(), f"{replica.repo} {replica.epoch}"
        proofs = job.cause.proofs
        verifier.note_turn(me, proofs[-1])
        job.sender, job.keys = (
            proofs[0].handle(job.sender),
            sorted(keys_behind(proofs, job.text, replica.repo)),
        )
        job.guests = sorted({*job.cause.senders} - {self.owner} | verifier.guests_in(job.keys))
        job.stall_seconds = self.bot.stall_seconds or self.site.project.lease_seconds
        self.job, self.is_withdrawn = job, False
        self.asked, self.deferred = {}, DeferredCalls()
        replica.post(c.Turn(session=session, state="started", cause=replace(job.cause, proofs=())))
        return True

    def _spend(self, job: Job) -> None:
        """A task that is done or stopped needs a new signature to run again."""
        if me := self.me:
            for proof in job.cause.proofs:
                self.verifier.note_turn(me, proof, is_last=True)

    def _clear_mail(self, me: Session) -> None:
        spent = []
        for letter in self.site.replica.unread(me.key):
            if letter.kind in _WITHDRAWALS and self.job:
                self.is_withdrawn |= letter.about in ("", self.job.about)
                if letter.kind == "stop":
                    self._spend(self.job)
            is_job = letter.kind in ("question", "task_offer") or (
                letter.kind == "mention" and not letter.about
            )
            if not is_job and not (self.job and letter.kind in HEARD_IN_A_TURN):
                spent.append(letter.id)
        if spent:
            self.site.replica.post(MarkRead(session=self.bot.session, ids=spent))

    # Ending it

    async def _deliver(self, job: Job, text: str) -> None:
        if job.kind in ("ticket", "question"):
            if text:  # refused if it has replied by a tool, or the ticket has gone to another
                await self._speak(c.Reply(session=self.bot.session, to=job.about, text=text))
            else:
                await self._give_up(job, "it gave no reply")
        elif job.kind != "told":
            if text and job.thread:
                await self._speak(self._saying(job, text))
            if job.kind == "task":
                await self._conclude(job, "done", text)
            elif job.kind == "lead":
                await self._stop_leading(job, "it assigned this to nobody")

    async def _give_up(self, job: Job, why: str) -> None:
        if job.kind == "task":
            self._failed_at = uptime()
            await self._conclude(job, "fail", why)
        elif job.kind == "lead":
            await self._stop_leading(job, why)
        elif job.kind in ("ticket", "question"):
            await self._speak(c.Decline(session=self.bot.session, to=job.about, reason=why[:256]))
        else:
            await self._speak(self._saying(job, f"I did not act on that: {why}."))

    async def _conclude(self, job: Job, outcome: Literal["done", "fail"], note: str) -> None:
        """Refused if it has said so itself, or has lost the task. Queued if the relay is away."""
        await self.site.replica.attempt(
            c.Conclude(session=self.bot.session, task=job.about, outcome=outcome, note=note)
        )

    async def _stop_leading(self, job: Job, why: str) -> None:
        """It is asked only once, so a task that it has left unassigned opens to everyone."""
        task = self.site.replica.state.teamwork.tasks.get(job.about)
        if task and task.call and task.call.mode == "lead":
            await self._decline_task(job, why)

    async def _decline_task(self, job: Job, why: str) -> None:
        await self.site.replica.attempt(
            c.DeclineTask(session=self.bot.session, task=job.about, reason=why[:256])
        )

    def _saying(self, job: Job, text: str) -> c.Say:
        return c.Say(session=self.bot.session, thread=job.thread, text=text, reply_to=job.message)

    async def _speak(self, command: c.Say | c.Reply | c.Decline) -> None:
        await self.site.replica.attempt(await self.signer.sign(command))

    def _resting(self, state: c.TurnState) -> c.Turn:
        return c.Turn(
            session=self.bot.session, state=state, wakers=[self.owner, *self.bot.guests][:100]
        )


def _postable(text: str) -> str:
    text = mask_secrets(text)
    while size_in_answer(quote(text)) > MAX_MESSAGE_BYTES:
        text = clip(text, len(text) * 9 // 10)
    return text
