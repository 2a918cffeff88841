"""What each hook does to the log, and what it is answered."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from knoot.agents import intent
from knoot.agents.base import Answer, Moment
from knoot.core.commands import HandOver
from knoot.core.entries import Entry
from knoot.core.events import ReleaseReason
from knoot.core.state import nfc, put_newest
from knoot.core.text import clip, size_in_answer
from knoot.core.wire import LOCAL_TEAM
from knoot.daemon.clock import uptime
from knoot.daemon.guard import tool_calls, wording
from knoot.daemon.hooks import briefs, endings, intents, lapses
from knoot.daemon.hooks.notices import Notices
from knoot.daemon.hooks.renewal import READS_MAIL
from knoot.daemon.memory import membership, push
from knoot.daemon.memory.repo_memory import RepoMemory
from knoot.daemon.messaging import inbox, turns
from knoot.daemon.parts import Parts
from knoot.daemon.server import Response
from knoot.daemon.workspace.sessions import MAX_TRACKED, Briefed, RefusedOnce
from knoot.daemon.workspace.visit import Visit
from knoot.machine import private_relay
from knoot.machine.home import Problem

log = logging.getLogger(__name__)

MAX_STOPS_BLOCKED = 3
MAX_COMMAND_CHARS = 20_000
MAX_NOTES_CHARS = 3_000
_TURN_STARTS = (Moment.SESSION_START, Moment.PROMPT)


class Hook:
    def __init__(self, visit: Visit, parts: Parts) -> None:
        self.visit = visit
        self.syncers, self.wakers = parts.syncers, parts.wakers
        self.call = visit.call
        self.session = visit.session
        self.record = visit.session.record
        self.answer = Answer()
        self.on_receipt: list[Callable[[bool], None]] = []
        self._sessions, self._work = parts.sessions, parts.work
        self._notices = Notices(visit, parts.home)
        self._is_late = self._is_refusal_heard = False

    async def run(self) -> Response:
        if self.record.is_helper:
            return Response(b"")
        self._take_notes()
        await self.visit.arrive()
        if self.call.moment is Moment.SESSION_END or self.record.is_helper:
            await self._end()
            return Response(b"")
        if self.call.moment is Moment.PROMPT and not self.call.agent:
            intents.note(self.visit)
        if self.visit.seats:
            self.visit.guard.analyser.warm()
        await self.visit.announce()
        await self._report()
        await tool_calls.catch_up(self.visit)
        await self._act()
        self._work.keep(self.session)
        if self.call.carries_context:
            await self._add_context()
        if self.call.moment in _TURN_STARTS:
            said = self._reach(), self._memory_news()
            self.answer.for_person = "\n".join(filter(None, said))
        return self.respond()

    def respond(self) -> Response:
        """With what is known by now, and what is not."""
        if not self._is_late:
            self.on_receipt += self._notices.add_to(self.answer)
        return Response(self.call.encode(self.answer), self.on_receipt)

    def answer_so_far(self) -> Response:
        """For a hook that will not finish in time. Mail and notes are left for the next."""
        self._is_late = True
        self.visit.doubts.append(lapses.LATE)
        answer = Answer(refusal=self.answer.refusal)
        on_receipt = self._notices.add_to(answer)
        if answer.refusal:
            on_receipt.append(self._note_refusal_heard)
        return Response(self.call.encode(answer), on_receipt)

    def _is_alone(self) -> bool:
        site = self.visit.home
        if site is None or site.replica.link.access.team != LOCAL_TEAM:
            return False
        return private_relay.is_named(site.project, self.visit.sites.joined())

    def _reach(self) -> str:
        is_new = self.call.moment is Moment.SESSION_START and self.call.source != "compact"
        return f"knoot: {private_relay.ALONE}" if is_new and self._is_alone() else ""

    def _memory_news(self) -> str:
        site = self.visit.home
        if site is None or self._notices.cause():
            return ""
        with suppress(OSError):  # a full disk must not cost the session its brief
            return membership.news(self.syncers.of(site.replica.link.access), site.replica.repo)
        return ""

    async def _report(self) -> None:
        await turns.report(self.visit)

    def _take_notes(self) -> None:
        """What the call tells us about the session, wherever it is."""
        call, session, record = self.call, self.session, self.record
        session.heard, session.variables = uptime(), self.visit.variables
        session.is_kept_going &= call.moment not in (Moment.STOP, Moment.PROMPT)
        if call.has_compacted:
            push.forget_given(self.visit)
        if call.moment is Moment.PROMPT and not call.agent:
            record.turn_is_over, session.work.due_release = False, None
            session.work.take_calls("")
            record.is_helper = call.is_ephemeral and intent.is_title_request(call.prompt)
            if not intent.is_machine_made(call.prompt):
                record.stops_blocked = record.wakes = 0
                record.chain, record.was_refused = set(), False
        elif call.moment is Moment.SESSION_START and call.source != "compact":
            record.subagents.clear()  # any that ran died with the process that came before
        elif call.moment is Moment.SUBAGENT_START and call.agent:
            session.set_running(call.agent, True)
            self.visit.agent = call.agent
        elif call.moment is Moment.BEFORE_TOOL and self.visit.agent:
            session.set_running(self.visit.agent, True)  # one that finished can be given more work
        elif call.moment is Moment.BEFORE_TOOL and not call.agent:
            record.turn_is_over = False

        for tool in call.tools:
            key = self.visit.agent, tool.id
            if call.moment is Moment.BEFORE_TOOL:
                session.is_resting, session.work.due_release = False, None
                for path in [*tool.reads, *tool.writes]:
                    session.touch(os.path.join(call.cwd, path))
                if tool.shell or tool.mcp_tool:
                    command = tool.shell[:MAX_COMMAND_CHARS] or f"knoot mcp {tool.mcp_tool}"
                    put_newest(session.open_commands, key, command, limit=MAX_TRACKED)
            elif call.moment not in (Moment.APPROVAL, Moment.OTHER):
                session.open_commands.pop(key, None)

    async def _act(self) -> None:
        match self.call.moment:
            case Moment.BEFORE_TOOL:
                await self._before_tool()
            case Moment.AFTER_TOOL:
                for tool in self.call.tools:
                    await self._work.finish(self.visit, tool)
                    await tool_calls.after(self.visit, tool, succeeded=True)
                await self._notice_silent_failures()
            case Moment.TOOL_FAILED:
                for tool in self.call.tools:
                    await self._work.finish(self.visit, tool)
                    await tool_calls.after(self.visit, tool, succeeded=False)
            case Moment.APPROVAL:
                self._work.await_approval(self.visit)
            case Moment.SUBAGENT_STOP if self.visit.agent:
                await self._subagent_stop()
            case Moment.STOP:
                await self._stop()
            case Moment.INTERRUPTED:
                await self._cut_short("interrupted")
            case Moment.TURN_FAILED:
                await self._cut_short("failed")

    async def _before_tool(self) -> None:
        refused_before = dict(self.session.refused_once)
        for tool in self.call.tools:
            if not tool.writes:
                await self._notice_silent_failures()
            self.answer.refusal = self.answer.refusal or await tool_calls.before(self.visit, tool)
            if not self.answer.refusal:
                self._work.begin(self.visit, tool)
        if self.answer.refusal:
            self.record.was_refused = True
            self.on_receipt.append(partial(self._settle_refusal, refused_before))

    def _note_refusal_heard(self, was_printed: bool) -> None:
        self._is_refusal_heard = was_printed

    def _settle_refusal(self, refused_before: RefusedOnce, was_printed: bool) -> None:
        """One that nobody heard does not count as the once."""
        if not (was_printed or self._is_refusal_heard):
            self.session.refused_once = refused_before

    async def _notice_silent_failures(self) -> None:
        """Not every client reports a failed patch, but by its next step the patch is over.

        The start of another patch is no such step: scripts can apply several at once.
        """
        if not self.call.client.reports_failed_writes:
            await tool_calls.give_up_edits(self.visit)

    async def _subagent_stop(self) -> None:
        agent = self.visit.agent
        self.session.set_running(agent, False)
        self.session.work.take_calls(agent)
        await tool_calls.wind_up(self.visit, lambda other: other == agent)
        if self.record.turn_is_over and not self.session.has_running_subagents:
            await self._release("finished")
        if not self.session.is_resting:
            for site in self.visit.seats.values():
                await site.replica.tell(HandOver(session=self.record.id, agent=agent))

    async def _stop(self) -> None:
        if (running := self.call.running_subagents) is not None:
            for agent in [*self.record.subagents]:
                self.session.set_running(agent, agent in running)
        await self._work.stop(self.visit)
        await tool_calls.wind_up(self.visit, lambda agent: not self.record.subagents.get(agent))
        if self.call.can_keep_going and self.record.stops_blocked < MAX_STOPS_BLOCKED:
            letters = await self._letters()
            if any(delivery.is_urgent for delivery in letters):
                self.answer.keep_going = await self._deliver(letters, inbox.MAX_ANSWER_BYTES)
            else:
                self.answer.keep_going = turns.reminder(self.visit)
        if self.answer.keep_going:
            self.record.stops_blocked += 1
            self.record.turn_is_over, self.session.is_kept_going = False, True
            return
        self.record.turn_is_over = True
        if not self.session.has_running_subagents:
            await self._release("finished")
        await turns.finish(self.visit, "finished")
        if self.call.client.wake_command and not self.call.is_ephemeral:
            self.wakers.wake_by_command(self.visit)

    async def _cut_short(self, reason: Literal["interrupted", "failed"]) -> None:
        if self.visit.agent:
            await self._subagent_stop()
            return
        # No SubagentStop may ever come. One that lives on claims again with its next write.
        self.record.subagents = dict.fromkeys(self.record.subagents, False)
        self._work.cut_short(self.session)
        await self._release(reason)
        await turns.finish(self.visit, reason)

    async def _release(self, reason: ReleaseReason) -> None:
        """Or, while a job runs in the background, once that has ended."""
        session = self.session
        session.open_commands.clear()
        if is_put_off := session.work.is_in_background(time.time()):
            session.work.due_release = reason
        else:
            session.recall_writes()
        await tool_calls.wind_up(self.visit, lambda _: True)
        self.visit.guard.activities.end_turn(self.record.id)
        if not is_put_off:
            await endings.release(self.visit, reason)

    async def _end(self) -> None:
        await endings.end(self.visit)

    async def _add_context(self) -> None:
        offer, brief = await self._offer(), ""
        if self.call.moment in _TURN_STARTS:
            brief = self._brief(briefs.MAX_CHARS - push.RESERVED_CHARS * bool(offer))
        if offer and (memory := offer.take(briefs.MAX_CHARS - len(brief or "knoot:") - 1)):
            brief = f"{brief}\n{memory}" if brief else f"knoot: {memory}"
            self.on_receipt.append(offer.settle)
        brief = "\n".join(filter(None, [self._notes(), brief]))
        # Such a session may turn out to be a client's title writer, which must not eat the mail.
        is_unproven = self.call.is_ephemeral and self.call.moment is Moment.SESSION_START
        # What a hook adds is read only after the tool has run, so `knoot wait` would wait for it.
        is_fetching = self.call.moment is Moment.BEFORE_TOOL and any(
            READS_MAIL.search(tool.shell) for tool in self.call.tools
        )
        letters = [] if is_unproven or is_fetching else await self._letters()
        if letters:
            room = inbox.MAX_ANSWER_BYTES - size_in_answer(brief + self.answer.refusal)
            room -= self._notices.size()
            brief = "\n".join(filter(None, [await self._deliver(letters, room), brief]))
        self.answer.context = brief

    async def _offer(self) -> push.Offer | None:
        call, visit = self.call, self.visit
        if self.answer.refusal or (call.agent and not visit.agent):
            return None
        try:
            if call.moment in (*_TURN_STARTS, Moment.SUBAGENT_START):
                return await push.for_turn(push.Offer(visit, self._may_remember), self.syncers)
            if visit.files:
                return await push.for_files(push.Offer(visit, self._may_remember), self.syncers)
        except (OSError, sqlite3.Error, Problem) as error:  # leases matter more than memory
            log.warning("cannot read the team's memory: %s", error)
        return None

    def _may_remember(self, memory: RepoMemory, entry: Entry) -> bool:
        return True

    def _notes(self) -> str:
        visit, session = self.visit, self.session
        visit.catch_up_on_writes()
        if self.call.agent and not visit.agent:
            return ""
        if stale := session.reads.news(visit.agent, is_writing=False):
            visit.note(wording.stale_note(stale))
        said: list[str] = []
        for agent, text in self.record.notes:
            if agent != visit.agent or (agent, text) in session.saying:
                continue
            if said and sum(map(len, said)) + len(text) > MAX_NOTES_CHARS:
                break  # the rest come with the next hook
            said.append(text)
        if not said:
            return ""
        notes = {(visit.agent, text) for text in said}
        session.saying |= notes
        self.on_receipt.append(partial(self._settle_notes, notes))
        return clip("knoot: " + "\n".join(said), MAX_NOTES_CHARS)

    def _settle_notes(self, notes: set[tuple[str, str]], was_printed: bool) -> None:
        self.session.saying -= notes
        if was_printed:
            self.record.notes = [note for note in self.record.notes if note not in notes]
            self._sessions.save(self.session)

    def _brief(self, budget: int) -> str:
        site = self.visit.home
        me = site.replica.session(self.record.id) if site else None
        if site is None or me is None or self.call.agent:
            return ""
        replica, root = site.replica, f"{site.checkout.root}/"
        before = self.record.briefed.get(replica.key) or Briefed()
        touched = [os.path.realpath(path) for path in self.session.touched if "\0" not in path]
        files = [nfc(path.removeprefix(root)) for path in touched if path.startswith(root)]
        # A resumed session still has its opening brief in its context. A compacted one has not.
        opening = self.call.moment is Moment.SESSION_START and (
            self.call.source != "resume" or before.handle != me.handle
        )
        is_introduced = opening or before.handle != me.handle
        caveat = private_relay.ALONE if is_introduced and self._is_alone() else ""
        text, after = briefs.compose(
            replica.state,
            me,
            before,
            files,
            replica.now(),
            opening=opening,
            caveat=caveat,
            budget=budget,
        )
        self.record.briefed[replica.key] = after
        if text:
            self.on_receipt.append(partial(self._settle_brief, replica.key, before))
        return text

    def _settle_brief(self, replica: str, before: Briefed, was_printed: bool) -> None:
        if not was_printed:
            self.record.briefed[replica] = before

    async def _letters(self) -> list[inbox.Delivery]:
        if self.call.agent and not self.visit.agent:  # a helper of the client's, such as compaction
            return []
        if not self.call.agent and self.call.moment is not Moment.SESSION_START:
            for site in self.visit.seats.values():
                await turns.compete(site, self.record.id, busy_for=self.session.busy_for)
        return [
            delivery
            for site in self.visit.seats.values()
            for delivery in inbox.waiting(site, self.record.id)
            if self.session.reader_of(delivery.letter) == self.visit.agent
        ]

    async def _deliver(self, letters: list[inbox.Delivery], room: int) -> str:
        text, sent = inbox.fit(letters, room)
        self.on_receipt.append(inbox.Receipt(sent, self.session).settle)
        for background in (await inbox.backgrounds(sent)).values():
            text = "\n".join(filter(None, [text, background.text(room - size_in_answer(text))]))
        return text
