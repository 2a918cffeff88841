"""A session and its person in a team with bots: what they say, ask, plan, review and land."""

from knoot.core.teamwork import commands as t
from knoot.core.teamwork import tickets
from knoot.core.teamwork_state import Tag, Work
from knoot.daemon.trust.signer import Signer
from knoot.work.clone import Refusal
from tests.simulation.agent import Agent
from tests.simulation.workstation import LEASE_SECONDS

MAX_MESSAGES = 9  # below the rate cap, which would turn some away
MAX_TASKS = 5
ASK_SECONDS = 3600  # longer than a schedule, so that a lost question is not taken for a late one


class Teammate(Agent):
    """Its `names` are those of the bots and the sessions."""

    async def _act(self, replica, command):
        return await self._agree(replica, await self._signed(replica, command))

    async def _signed(self, replica, command):
        return await Signer(self.machine.syncer, replica).sign(command)

    def _words(self, kind):
        record = self.machine.record
        record.messages += 1
        return self._unique(kind) if record.messages <= MAX_MESSAGES else ""

    def _others(self, count):
        return self._chance.sample([x for x in self._names if x != self.name], count)

    async def arrive(self, replica):
        """Each action begins with that."""

    # Chat

    async def speak(self, replica):
        """As its person or itself, to nobody or by name. Offline, that is queued."""
        tags = [f"@{x}" for x in self._others(self._chance.choice([0, 0, 1, 1, 2]))]
        session = self._chance.choice(["", self.id]) if tags else ""
        if any(tag[1:] not in replica.state.handles for tag in tags):
            session = self.id  # a person could be refused, for naming one who has yet to join
        if words := self._words("message"):
            saying = t.Say(session=session, name=self.name, text=" ".join([*tags, words]))
            await replica.ask(await self._signed(replica, saying))
            self._ledger.remarks.append(saying.text)

    async def ask(self, replica):
        others = self._others(self._chance.choice([1, 2]))
        if questions := [t.Query(x, words) for x in others if (words := self._words("question"))]:
            expects_reply = self._chance.random() < 0.8
            inquiry = t.Inquire(
                session=self.id,
                questions=questions,
                seconds=ASK_SECONDS,
                expects_reply=expects_reply,
            )
            await self._act(replica, inquiry)

    async def listen(self, replica):
        await replica.tell(t.Introduce(session=self.id, tag=Tag(listens=True)))

    async def answer(self, replica):
        """All that it may. A ticket that it has lost the race for, it answers in vain."""
        work, me = replica.state.teamwork, replica.session(self.id)
        owed = [question.id for _, question in work.questions_for(self.key)]
        owed += [ticket.id for ticket in work.tickets_of(self.key)]
        for ticket in [
            x for x in work.tickets.values() if me in tickets.contenders(replica.state, x)
        ]:
            taking = t.TakeTicket(session=self.id, ticket=ticket.id, seconds=LEASE_SECONDS)
            await self._agree(replica, taking)
            owed += [ticket.id] * ticket.expects_reply
        for each in owed:
            await replica.attempt(t.Reply(session=self.id, to=each, text=self._unique("answer")))

    async def answer_all(self, replica):
        """Its person gets what was asked of a bot or a session that was not there."""
        await self.answer(replica)
        for ask in replica.state.teamwork.open_asks():
            for question in [x for x in ask.questions if x.to.is_person and not x.outcome]:
                text = self._unique("answer")
                await replica.attempt(t.Reply(name=self.name, to=question.id, text=text))

    # Tasks

    async def plan(self, replica):
        known, drafts = list(replica.state.teamwork.tasks), []
        for _ in range(min(self._chance.choice([1, 2, 3]), MAX_TASKS - len(known))):
            after = self._chance.sample(known, min(len(known), self._chance.choice([0, 1, 1, 2])))
            assignee = f"{self._others(1)[0]}-1" if self._chance.random() < 0.25 else ""
            drafts.append(t.Draft("work", self._unique("task"), after=after, assignee=assignee))
            known.append(drafts[-1].id)
        if drafts:
            await self._act(replica, t.AddTasks(name=self.name, tasks=drafts, seconds=4))
            self._ledger.tasks += [draft.id for draft in drafts]

    async def work(self, replica):
        """It commits on a branch of its own, and says that it is done."""
        wanted = self._chance.choice(["", *self._ledger.tasks[-2:]])
        claim = t.ClaimTask(session=self.id, task=wanted, seconds=LEASE_SECONDS)
        task, clone = (await self._agree(replica, claim))[0].task, self.machine.clone
        work = Work(branch=self._unique("branch"), commit=clone.commit(clone.main_tip))
        try:
            await clone.push(work.commit, work.branch)
        except Refusal:
            await self._act(replica, t.Conclude(session=self.id, task=task, outcome="fail"))
        else:
            done = t.Conclude(session=self.id, task=task, outcome="done", work=work)
            await self._act(replica, done)

    async def review(self, replica):
        """Its person accepts work, or sends it back, and may do that to work that is done too."""
        is_calm = self.machine.record.is_calm
        for task in list(replica.state.teamwork.tasks.values()):
            accepting = t.Conclude(name=self.name, task=task.id, outcome="accept", work=task.work)
            is_doubted = task.status in ("review", "parked") or task.awaits_landing
            if is_doubted and not is_calm and self._chance.random() < 0.4:
                retry = t.Conclude(name=self.name, task=task.id, outcome="retry", note="Again.")
                await self._act(replica, retry)
            elif task.status == "review":
                await self._act(replica, accepting)

    async def land(self, replica):
        self.machine.start_lander()


ACTIONS = {
    Teammate.speak: 4,
    Teammate.ask: 2,
    Teammate.listen: 0.3,
    Teammate.answer: 1,
    Teammate.plan: 3,
    Teammate.work: 0.7,
    Teammate.review: 1.5,
    Teammate.land: 1,
}
