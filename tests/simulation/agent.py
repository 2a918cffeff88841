"""An agent's session. It calls the replica as hooks and commands do, and records the answers."""

from contextlib import suppress

from knoot.core import commands as c
from knoot.core import mail
from knoot.core.events import ClaimDenied
from knoot.core.state import Place
from knoot.core.teamwork import commands as t

FILES = "a.py", "b.py", "c.py"
TASK_SECONDS = 4


class Agent:
    def __init__(self, machine, number, ledger, names):
        self.machine, self.name, self.id = machine, machine.name, f"{machine.name}{number}"
        self.key = f"key.{machine.name}/{self.id}"
        self._kernel, self._chance = machine.kernel, machine.kernel.chance
        self._ledger, self._names = ledger, names
        self._call = None
        self._task = ""

    @property
    def is_busy(self):
        return self._call is not None and not self._call.done()

    def begin(self, action):
        """As a hook does, it starts the daemon if there is none."""
        if not self.is_busy:
            self.machine.start()
            self._call = self.machine.process.spawn(self._visit, action, self.machine.replica)

    async def _visit(self, action, replica):
        self._kernel.note(self.id, action.__name__)
        with suppress(c.Refused):
            await replica.ready()
            place = self.machine.place
            if replica.branches.get(place.tree) != place.branch:
                replica.branches[place.tree] = place.branch
                await replica.tell(c.Switch(place=place))
            await replica.catch_up(self.id)
            announce = replica.record if replica.session(self.id) else replica.ask
            await announce(c.Announce(session=self.id, name=self.name, place=place))
            await action(self, replica)

    def _unique(self, kind):
        return f"{kind}-{next(self._kernel.serial)}"

    async def _agree(self, replica, command):
        events = await replica.agree(command)
        self._ledger.acknowledged += events
        return events

    # Files

    async def edit(self, replica):
        claim = c.Claim(
            session=self.id,
            agent=self._chance.choice(["", "", "", "x", "y"]),
            place=self.machine.place,
            paths=self._chance.sample(FILES, self._chance.choice([1, 1, 2])),
            seconds=self._chance.choice([3, 600, 600]),
        )
        position = self.machine.mirror.state.seq
        events = await replica.claim(claim)
        is_denied = any(isinstance(event, ClaimDenied) for event in events)
        self._kernel.note(self.id, "is refused" if is_denied else "may write", claim)
        if is_denied:
            return
        self._ledger.granted(self, replica, claim, position)
        base = f"{next(self._kernel.serial):x}"
        await replica.record(
            c.Wrote(session=self.id, place=claim.place, paths=claim.paths[:1], base=base)
        )
        self._ledger.writes.append(base)

    async def finish_turn(self, replica):
        self._ledger.let_go(self)
        await replica.record(c.Release(session=self.id, reason="finished"))

    async def edit_in_two_turns(self, replica):
        """The second begins while the first one's records are on their way."""
        await self.edit(replica)
        await self.finish_turn(replica)
        await replica.catch_up(self.id)
        await self.edit(replica)

    async def finish_subagent(self, replica):
        await replica.record(c.HandOver(session=self.id, agent=self._chance.choice("xy")))

    async def force(self, replica):
        path, place = self._chance.choice(FILES), self.machine.place
        self._ledger.forced(path)
        await replica.ask(c.Take(session=self.id, name=self.name, place=place, paths=[path]))

    async def switch_branch(self, replica):
        place = self.machine.place
        self.machine.place = Place(place.tree, "feature" if place.branch == "main" else "main")

    async def leave(self, replica):
        self._ledger.let_go(self)
        await replica.record(c.End(session=self.id))

    # Mail

    async def send(self, replica):
        to, text = self._chance.choice([*self._names, "all"]), self._unique("letter")
        await replica.ask(c.Send(session=self.id, name=self.name, to=to, text=text))
        self._kernel.note(self.id, "has sent", text, "to", to)
        self._ledger.sent[text] = self.name

    async def read(self, replica):
        if letters := replica.unread(replica.key_of(self.id)):
            self._ledger.shown.update((self.key, x.text) for x in letters if x.kind == "message")
            self._kernel.note(self.id, "is shown", [letter.id for letter in letters])
            replica.post(c.MarkRead(session=self.id, ids=[letter.id for letter in letters]))

    async def read_inbox(self, replica):
        """As its person, for whom mail waits that no session has taken."""
        for mailbox in mail.mailboxes_of("", self.name, replica.context()):
            self._ledger.shown.update((mailbox, letter.text) for letter in replica.unread(mailbox))

    async def say(self, replica):
        text = self._unique("remark")
        await replica.ask(t.Say(session=self.id, name=self.name, text=text))
        self._ledger.remarks.append(text)

    # Tasks

    async def plan(self, replica):
        earlier = self._ledger.tasks[-1:] if self._chance.random() < 0.3 else []
        assignee = self._chance.choice(["", "", *(f"{x}-1" for x in self._names)])  # sessions
        draft = t.Draft("work", self._unique("task"), after=earlier, assignee=assignee)
        await self._agree(replica, t.AddTasks(name=self.name, tasks=[draft], seconds=TASK_SECONDS))
        self._ledger.tasks.append(draft.id)

    async def set_policy(self, replica):
        allocation = self._chance.choice(["line", "bid", f"lead:{self._names[0]}"])
        for setting, value in (("window", "2"), ("allocation", allocation)):
            await self._agree(replica, t.SetPolicy(name=self.name, setting=setting, value=value))

    async def work(self, replica):
        """Takes a task, or goes on with the one it has, well or badly."""
        if not self._task:
            wanted = self._chance.choice(["", *self._ledger.tasks[-2:]])
            claim = t.ClaimTask(session=self.id, task=wanted, seconds=TASK_SECONDS)
            self._task = (await self._agree(replica, claim))[0].task
        elif outcome := self._chance.choice(["done", "fail", "fail", ""]):
            task, self._task = self._task, ""
            await replica.ask(t.Conclude(session=self.id, task=task, outcome=outcome))
        else:
            await replica.record(t.Progress(session=self.id))

    async def clear_board(self, replica):
        """Whatever it held before is left to lapse. Its person retries what blocks other tasks."""
        board = replica.state.teamwork.tasks
        for needed in [x for task in board.values() for x in task.after]:
            if board[needed].status == "parked":
                await replica.ask(t.Conclude(name=self.name, task=needed, outcome="retry"))
        claim = t.ClaimTask(session=self.id, seconds=TASK_SECONDS)
        while replica.would_change(claim):
            task = (await self._agree(replica, claim))[0].task
            await self._agree(replica, t.Conclude(session=self.id, task=task, outcome="done"))


ACTIONS = {
    Agent.edit: 8,
    Agent.finish_turn: 3,
    Agent.edit_in_two_turns: 2,
    Agent.finish_subagent: 1,
    Agent.force: 0.5,
    Agent.switch_branch: 0.5,
    Agent.leave: 1.5,
    Agent.send: 4,
    Agent.read: 3,
    Agent.say: 0.5,
    Agent.plan: 2,
    Agent.set_policy: 0.5,
    Agent.work: 4,
}
