"""Teamwork in the core alone, settled after each command as the relay settles it."""

from knoot.core.commands import End
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import tickets, view_text, views
from knoot.core.teamwork_state import Tag
from tests.support.log import Log

OWNER, GUEST = "ana@example.com", "gus@example.com"


class Room(Log):
    """A participant is a session if it has joined, and otherwise a person."""

    def __init__(self, *sessions):
        super().__init__(members=[OWNER, GUEST])
        for session in sessions:
            self.join(session)

    def run(self, command, author=None):
        types = super().run(command, author)
        while consequences := super().run(c.Settle()):
            types += consequences
        return types

    def do(self, kind, who, **fields):
        session = who if who in self.places else ""
        return self.run(kind(session=session, name=who, **fields), GUEST if who == "gus" else None)

    def listen(self, *sessions, author=OWNER, **tag):
        for session in sessions:
            self.join(session, author=author)
            self.do(c.Introduce, session, tag=Tag(listens=True, **tag))

    def leave(self, session):
        return self.run(End(session=session))

    def policy(self, setting, value):
        self.do(c.SetPolicy, "ana", setting=setting, value=value)

    @property
    def work(self):
        return self.state.teamwork

    def say(self, who, text, **fields):
        return self.do(c.Say, who, text=text, **fields)

    def contenders(self):
        found = (tickets.contenders(self.state, x) for x in self.work.tickets.values())
        return [session.handle for sessions in found for session in sessions]

    def take(self, session):
        """Whether it got a ticket."""
        tries = (self.do(c.TakeTicket, session, ticket=x, seconds=60) for x in [*self.work.tickets])
        return any(tries)

    def ask(self, who, *names, **fields):
        self.do(c.Inquire, who, questions=[c.Query(x, f"to {x}?") for x in names], **fields)
        return next(reversed(self.work.asks), None)

    def results(self, ask):
        replies = view_text.ask_json(views.ask(self.state, self.work.asks[ask]))["replies"]
        return [(x["to"], x["text"] or x["status"]) for x in replies]

    def add(self, *tasks, by="ana"):
        drafts = [x if isinstance(x, c.Draft) else c.Draft(x, x) for x in tasks]
        return self.do(c.AddTasks, by, tasks=drafts)

    def grab(self, who, task=""):
        self.do(c.ClaimTask, who, task=task)
        return self.events[-1].task

    def end(self, who, task, outcome="done"):
        return self.do(c.Conclude, who, task=task, outcome=outcome)

    def board(self):
        return {key: views.task(self.state, x).status for key, x in self.work.tasks.items()}

    def kinds(self, session):
        return [kind for kind, _ in self.letters(session)]
