"""Carrying out a participant's command, and saying what came of it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from knoot.core import wire
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import events as e
from knoot.core.teamwork import roster, tasks, views
from knoot.core.teamwork.views import Json
from knoot.core.teamwork_state import Actor, Tag
from knoot.core.text import listing, one_line, word
from knoot.daemon.bots import screening
from knoot.daemon.bots.hosted import HostedBot
from knoot.daemon.handlers.callers import Caller
from knoot.daemon.memory.syncer import Syncer
from knoot.daemon.messaging import catching_up, inbox, turns, wording
from knoot.daemon.trust.signer import Signer
from knoot.daemon.trust.verifier import keys_behind
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site
from knoot.machine.home import Problem

# The relay ends an ask at its deadline. This is for when it is not there to.
OVERDUE_SECONDS = 2
MAX_ASKS_KEPT = 50


@dataclass
class Desk:
    site: Site
    sessions: LocalSessions
    caller: Caller
    label: str
    on_receipt: list[Callable[[bool], None]]
    syncer: Syncer
    bot: HostedBot | None  # if the caller is one

    @property
    def state(self) -> State:
        return self.site.replica.state

    @property
    def me(self) -> Actor:
        acting = c.Act(session=self.caller.session, name=self.label)
        return roster.acting(self.state, acting, self.site.replica.context())

    async def act(self, fields: Json) -> Json:
        """`fields` are a command's, apart from who issues it."""
        replica = self.site.replica
        fields |= {"session": self.caller.session, "name": self.label}
        if fields.get("type") in ("add_tasks", "claim_task"):
            fields["seconds"] = self.site.project.lease_seconds
        command = await self._signed(fields)
        if isinstance(command, c.Say | c.Reply) and not replica.is_online:
            await replica.ask(command)
            note = "The relay is unreachable: the message goes out when it is back."
            return {
                "thread": getattr(command, "thread", "") or None,
                "queued": True,
                "notes": [note],
            }
        boards_before = {
            key for key, x in self.state.teamwork.threads.items() if self.me.id in x.notes
        }
        events = await replica.agree(command)
        if self.caller.session:
            await replica.tell(c.Progress(session=self.caller.session, busy_for=self._busy_for))
            if isinstance(command, c.Inquire) and events and isinstance(events[0], e.AskOpened):
                self._note_ask(events[0].ask, command)
        if isinstance(command, c.AddTasks) and not command.skips_known:
            ids = (event.added.id for event in events if isinstance(event, e.TaskAdded))
            replica.titles |= zip(ids, (one_line(x.title) for x in command.tasks), strict=False)
        if isinstance(command, c.ClaimTask):
            return await self._claimed(events, boards_before)
        return self._outcome(command, events)

    async def board(self) -> Json:
        await self.site.replica.round_trip()
        work = self.state.teamwork
        shown = [views.task(self.state, task) for task in work.tasks.values()]
        self.site.replica.titles = {task.id: task.title for task in work.tasks.values()}
        policy = msgspec.structs.asdict(work.policy)
        return {"policy": policy, "tasks": shown, "online": self.site.replica.is_online}

    async def collect(self, ask_id: str) -> Json:
        """Wait for an ask to end. Its letter is kept from the hooks meanwhile, so it comes once."""
        replica = self.site.replica
        if (ask := self.state.teamwork.asks.get(ask_id)) is None:
            raise Problem(f"The relay has no ask {word(ask_id)}. `knoot thread` lists the threads.")
        replica.collecting.add(ask_id)
        try:
            with suppress(TimeoutError):
                left = (ask.deadline - replica.now()).total_seconds()
                async with asyncio.timeout(max(left, 0) + OVERDUE_SECONDS):
                    while not (ask := self.state.teamwork.asks.get(ask_id, ask)).outcome:
                        await replica.changed()
        finally:
            replica.collecting.discard(ask_id)
        letters = inbox.waiting(self.site, self.caller.session, self.label)
        own = [x for x in letters if x.letter.about == ask_id and x.letter.kind != "reply"]
        self.on_receipt.append(inbox.Receipt(own).settle)
        if self.bot:
            ask = await screening.replies(self.bot.verifier, ask, self.bot.asked)
        view = views.ask(self.state, ask)
        return view | {"summary": wording.replies(view)}

    async def _signed(self, fields: Json) -> wire.ClientCommand:
        """This machine signs no text of the relay's that its participant has not seen."""
        if fields.get("type") == "introduce":
            given, own = fields["tag"], msgspec.to_builtins(roster.tag_of(self.state, self.me.id))
            fields |= {"proofs": own.pop("proofs", ()), "tag": own | given}
            if "description" not in given:
                return wire.decode_command(wire.encode(fields))
        command = wire.decode_command(wire.encode(fields))
        if isinstance(command, c.Assign):
            await self.site.replica.round_trip()  # it may have been added a moment ago
            task = tasks.get(self.state, command.task)
            if self.site.replica.titles.get(task.id, task.title) != task.title:
                raise Problem(f"Task {word(task.id)} has changed. See `knoot task ls` first.")
        return await self._signer.sign(command) if isinstance(command, c.Act) else command

    @property
    def _signer(self) -> Signer:
        if self.bot:
            return self.bot.signer
        session = self.caller.session and self.sessions.get(self.caller.session, self.label)
        return Signer(self.syncer, self.site.replica, session.record.chain if session else ())

    @property
    def _busy_for(self) -> float:
        session = self.sessions.loaded.get(self.caller.session)
        return turns.busy_for(session) if session else 0

    def _outcome(self, command: object, events: list[Event]) -> Json:
        work = self.state.teamwork
        if isinstance(command, c.Introduce):
            tag = roster.tag_of(self.state, self.me.id)
            if self.caller.session:
                self._keep(tag)
            shown = ("description", "skills", "listens")
            return {"handle": self.me.handle} | {name: getattr(tag, name) for name in shown}
        if isinstance(command, c.StopTurn):
            return {}
        if isinstance(command, c.SetPolicy):
            name = command.value.partition(":")[2]
            is_absent = name and "@" not in name and not roster.session_called(self.state, name)
            notes = [f"No session is called {word(name)} just now."] * bool(is_absent)
            return msgspec.structs.asdict(work.policy) | {"notes": notes}
        if isinstance(command, c.AddTasks):
            added = [event.added.id for event in events if isinstance(event, e.TaskAdded)]
            return {"tasks": [views.task(self.state, work.tasks[x]) for x in added]}
        if not events:  # the answer was lost, and the log came back as a snapshot
            raise Problem(
                "That was done, but its outcome was lost. Do not repeat it; see `knoot log`."
            )
        if isinstance(event := events[0], e.TaskEvent):
            return views.task(self.state, work.tasks[event.task]) | {"summary": event.narrate()}
        if isinstance(event, e.AskFinished):
            return views.ask(self.state, work.asks[event.ask])
        return self._posted(events)

    def _note_ask(self, ask_id: str, command: c.Inquire) -> None:
        if self.bot:
            self.bot.asked |= {f"{ask_id}.{n}": x.to for n, x in enumerate(command.questions, 1)}
        session = self.sessions.get(self.caller.session, self.label)
        session.record.asks = [*session.record.asks, ask_id][-MAX_ASKS_KEPT:]
        self.sessions.save(session)

    def _keep(self, tag: Tag) -> None:
        """So that it is introduced again if it has to join again."""
        session = self.sessions.get(self.caller.session, self.label)
        session.record.tag = tag
        self.sessions.save(session)

    def _posted(self, events: list[Event]) -> Json:
        posts = [event for event in events if isinstance(event, e.Posted)]
        first, ask = posts[0], self.state.teamwork.asks.get(posts[0].ask)
        readers = list(dict.fromkeys(reader for each in posts for reader in each.to))
        notes = [f"{x.narrate().capitalize()}." for x in events if isinstance(x, e.ChainStopped)]
        notes += self._strangers(first) if not ask else []
        notes += views.unheard(self.state, posts, ask.cause if ask else first.cause)
        outcome: dict[str, Any] = {"thread": first.thread, "message": first.seq, "queued": False}
        outcome["session"] = self.caller.session or None
        return outcome | {
            "ask": first.ask or None,
            "to": [x.handle for x in readers],
            "notes": notes,
        }

    def _strangers(self, posted: e.Posted) -> list[str]:
        """Tags that name nobody. Of a member, this machine knows only once they have been found."""
        _, unknown = roster.named_in(self.state, posted.text, self.site.replica.context())
        known = {part for x in posted.to for part in (x.author, x.author.partition("@")[0])}
        names = [word(name) for name in unknown if name.lower() not in known]
        return [f"Nobody here is called {listing(names, 5)}."] * bool(names)

    async def _claimed(self, events: list[Event], boards_before: set[str]) -> Json:
        outcome = self._outcome(None, events)
        if self.caller.session:
            task = self.state.teamwork.tasks[outcome["id"]]
            record = self.sessions.get(self.caller.session, self.label).record
            record.chain |= keys_behind(task.cause.proofs, task.title, self.site.replica.repo)
        thread = "" if outcome["thread"] in boards_before else outcome["thread"] or ""
        people = [self.me.handle, outcome["added_by"]]
        background = await catching_up.fetch(self.site.replica, people, outcome["title"], thread)
        return outcome | {"background": background.text(inbox.MAX_ANSWER_BYTES)}
