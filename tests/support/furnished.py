"""A team with several of everything that the console has a form for, made without any daemon."""

import itertools
import re
from contextlib import suppress
from datetime import UTC, datetime

from websockets.exceptions import ConnectionClosed

from tests.support.socket_client import PLACE, Client
from tests.support.web import PASSWORD, Person, new_address
from tests.support.world import Team, eventually

AGENT, ITS_MEMBER = "worker", "zed"
_numbers = itertools.count(1000)


def new_word():
    """One that is nowhere else, and sorts before what a team is furnished with."""
    return f"a{next(_numbers)}word"


class Furnished:
    """Its owner has a password and a second team. `mailbox` gets the relay's mail."""

    def __init__(self, world, relay, mailbox):
        self.world, self.relay, self.mailbox = world, relay, mailbox
        self.email = new_address("owner")
        registration = {"team": new_word(), "email": self.email}
        self.team = Team(world, relay, relay.call("/api/register", registration)[1])
        self._sockets, self._seated = [], registration
        self._passing_tasks = []
        for name in ("bo", "cy", "di", ITS_MEMBER):
            self.team.add_member(name)
        self._furnish_work()
        self._furnish_rooms()
        for _ in range(2):
            self._invite(new_address())
        self._owner = Person(relay).enter_with(self.team.key)
        self._owner.post("/app/account/first-password", password=PASSWORD)
        self._owner.sign_in(self.email)
        self._owner.post("/app/account/teams", team=new_word())
        world.callback(self.close)

    @property
    def spared(self):
        """A form that names one of these would end the visit, or may go by itself."""
        return [self.email, self.team.key_id, *self._passing_tasks]

    @property
    def is_intact(self):
        """Whether its agents still have their repository."""
        self._drain()
        route, key = f"events?repo={self.team.repo_id}&limit=1", self.team.keys[ITS_MEMBER]["token"]
        return self.team.api("GET", route, key=key)[0] == 200

    def close(self):
        self._drain()
        for client in self._sockets:
            client.socket.close()

    def _drain(self):
        """A socket with many unread events hears neither pings nor the relay's farewell."""
        for client in self._sockets:
            with suppress(TimeoutError, ConnectionClosed):
                while True:
                    client.socket.recv(timeout=0.002)

    # Who may be at the browser

    def seat(self, visitor):
        """Returns their cookies. A `newcomer` came by `knoot console`, and so has no password."""
        person, self._seated = Person(self.relay), {"email": self.email, "token": self.team.key}
        if visitor == "newcomer":
            self._seated = self.team.add_member(new_word())
            person.enter_with(self._seated["token"])
        elif visitor == "owner":
            person = self._owner
            if not self._is_signed_in():
                person.sign_in(self.email)
        return dict(person.http.cookies)

    def _is_signed_in(self):
        return f'class="team">{self.team.name}<' in self._owner.get("/app/account").text

    def link(self, kind):
        """The path of a new one-time link."""
        earlier, address = len(self.mailbox), new_address()
        if kind == "invite":
            self._invite(address)
        elif kind == "confirm":
            Person(self.relay).sign_up(address, new_word())
        elif kind == "reset":  # only three an hour are mailed
            printed = self.relay.admin("reset-password", self.email).stdout
            return re.search(r"/app/reset/\w+", printed)[0]
        else:
            return f"/app/{kind}/{'0' * 48}"  # an open relay takes any set-up link

        def mailed():
            texts = "".join(x.get_content() for x in self.mailbox[earlier:])
            return re.search(rf"/app/{kind}/\w+", texts)

        return eventually(mailed)[0]

    # What others do while a page is open. Each shows `word`, in a new row where the page has rows.

    def add_member(self, word):
        self.team.add_member(word)

    def add_key(self, word):
        self._api("POST", "tokens", {"label": word}, self._seated["token"])

    def add_room(self, word):
        self._api("POST", "rooms", {"name": word})

    def add_session(self, word, client="claude"):
        self._do("announce", word, name=word, client=client, place=PLACE, intent=f"Be {word}")
        self._do("claim", word, place=PLACE, paths=[f"src/{word}/one.js", f"src/{word}/two.js"])

    def add_task(self, word):
        """In review, which is listed early. Only a few stay, or they would fill the first page."""
        if len(self._passing_tasks) == 2:
            while self._passing_tasks:
                self._as_owner("conclude", task=self._passing_tasks.pop(), outcome="cancel")
        self._passing_tasks.append(word)
        self._as_owner("add_tasks", tasks=[{"id": word, "title": f"Do {word}"}])
        self._do("claim_task", AGENT, task=word)
        self._do("conclude", AGENT, task=word, outcome="review", note="Have a look")

    def add_question(self, word, thread=""):
        self._do("announce", word, name=word, place=PLACE)
        questions = [{"to": self._seated["email"], "text": f"Shall I use {word}?"}]
        where = {"thread": thread} if thread else {"where": "new"}
        return self._do("inquire", word, questions=questions, seconds=3_600, **where)[0]["thread"]

    def _furnish_work(self):
        self._agents = self._connect(self.team.keys[ITS_MEMBER]["token"], self.team.repo_id)
        self._own = self._connect(self.team.key, self.team.repo_id)
        self.add_session(AGENT)
        for twin in ("first", "second"):
            self._furnish_tasks(twin)
            thread = self.add_question(f"{twin}-asker")
            self._do("announce", bot := f"{twin}-bot", name=bot, client="bot", place=PLACE)
            self._do("turn", bot, state="started", thread=thread, cause={"senders": [self.email]})
            self._do("step", bot, thread=thread, kind="edit", path="src/auth.js")
            self._do("claim_task", bot, task=f"{twin}-bots")
        lost = {"kind": "overwritten", "since": datetime.now(UTC).isoformat()}
        needs = [lost | {"id": x, "about": x} for x in ("first-copy", "second-copy")]
        self._do("report_needs", None, by=self._own, needs=needs)

    def _furnish_tasks(self, twin):
        """One in each state. The owner adds them, so that they come to the owner's list."""
        endings = {"review": ["review"], "done": ["done"], "parked": ["fail"] * 3}
        drafts = {x: {} for x in ("ready", "mine", "bots", *endings)}
        drafts |= {"waiting": {"after": [f"{twin}-ready"], "body": "After the other one."}}
        drafts |= {"assigned": {"assignee": self.email}, "cancelled": {"status": "cancelled"}}
        tasks = [{"id": f"{twin}-{x}", "title": f"Be {x}"} | more for x, more in drafts.items()]
        self._as_owner("add_tasks", tasks=tasks)
        self._as_owner("claim_task", task=f"{twin}-mine")
        work = {"summary": "It works.", "branch": f"task/{twin}", "commit": "c" * 40}
        for name, outcomes in endings.items():
            for outcome in outcomes:
                self._do("claim_task", AGENT, task=(task := f"{twin}-{name}"))
                self._do("conclude", AGENT, task=task, outcome=outcome, note="Why", work=work)

    def _furnish_rooms(self):
        for room in ("payments", "search", "spare-one", "spare-two"):
            self.add_room(room)
        for name in ("cy", "di"):
            self._api("PUT", f"rooms/payments/members/{name}@example.com")
        for repo in ("repo-private-one", "repo-private-two"):
            self._connect(self.team.key, repo)
            self._api("PUT", f"repos/{repo}/room", {"room": "search"})

    def _invite(self, address):
        self._api("POST", "invitations", {"email": address})

    def _api(self, *request):
        status, answer = self.team.api(*request)
        assert status == 200, answer

    def _connect(self, key, repo):
        usual, self.team.repo_id = self.team.repo_id, repo
        self._sockets.append(Client(self.world, self.team, key=key))
        self.team.repo_id = usual
        return self._sockets[-1]

    def _as_owner(self, kind, **fields):
        self._do(kind, None, by=self._own, name="owner", **fields)

    def _do(self, kind, session, /, by=None, **fields):
        command = {"type": kind} | ({"session": session} if session else {}) | fields
        reply = (by or self._agents).settle(command)
        assert not reply.get("error"), (command, reply)
        return reply.get("events", [])
