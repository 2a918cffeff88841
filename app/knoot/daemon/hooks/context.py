"""What a hook's answer tells the model: its mail, its notes, the brief, and the team's memory."""

import logging
import os
import sqlite3
from functools import partial

from msgspec import Struct

from knoot.agents.base import Moment
from knoot.core.state import nfc
from knoot.core.text import clip, size_in_answer
from knoot.daemon.foresight.notices import ClashNotices
from knoot.daemon.guard import stale_reads
from knoot.daemon.hooks import briefs
from knoot.daemon.hooks.hook import Hook
from knoot.daemon.hooks.notices import Notices
from knoot.daemon.hooks.renewal import READS_MAIL
from knoot.daemon.memory import push
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.messaging import inbox, turns
from knoot.daemon.workspace.sessions import Briefed, LocalSessions, Slot
from knoot.machine import private_relay
from knoot.machine.home import Problem
from knoot.wording import teamwork

log = logging.getLogger(__name__)

MAX_NOTES_CHARS = 3_000
_SAYING = Slot(set[tuple[str, str]])  # notes that await a receipt


class Context(Struct):
    sessions: LocalSessions
    syncers: Syncers
    notices: Notices
    clashes: ClashNotices

    async def add_to(self, hook: Hook) -> None:
        offer, brief = await self._offer(hook), ""
        if hook.starts_turn and not hook.bot:  # whose prompt has its teammates, in signed words
            brief = self._brief(hook, briefs.MAX_CHARS - push.RESERVED_CHARS * bool(offer))
        if offer and (memory := offer.take(briefs.MAX_CHARS - len(brief or "knoot:") - 1)):
            brief = f"{brief}\n{memory}" if brief else f"knoot: {memory}"
            hook.on_receipt.append(offer.settle)
        text = _lines(self._notes(hook), self._clashes(hook), brief)
        if _takes_mail(hook) and (letters := await _letters(hook)):
            room = teamwork.MAX_ANSWER_BYTES - size_in_answer(text + hook.answer.refusal)
            text = _lines(await _deliver(hook, letters, room - self.notices.size(hook)), text)
        hook.answer.context = text

    async def reason_to_go_on(self, hook: Hook) -> str:
        """For a session that is about to stop: urgent mail, or an answer that it owes."""
        letters = await _letters(hook)
        if any(delivery.is_urgent for delivery in letters):
            return await _deliver(hook, letters, teamwork.MAX_ANSWER_BYTES)
        return turns.reminder(hook.scope)

    async def _offer(self, hook: Hook) -> push.Offer | None:
        call, scope = hook.call, hook.scope
        is_opening = hook.starts_turn or call.moment is Moment.SUBAGENT_START
        if hook.answer.refusal or scope.is_stray or not (is_opening or scope.files):
            return None
        offer = push.Offer(scope, self.syncers, hook.bot.may_remember if hook.bot else None)
        try:
            await (offer.add_for_turn(call) if is_opening else offer.add_for_files())
        except (OSError, sqlite3.Error, Problem) as error:  # leases matter more than memory
            log.warning("cannot read the team's memory: %s", error)
            return None
        return offer

    def _clashes(self, hook: Hook) -> str:
        if hook.scope.is_stray or (news := self.clashes.news(hook.scope)) is None:
            return ""
        text, settle = news
        hook.on_receipt.append(settle)
        return text

    def _notes(self, hook: Hook) -> str:
        scope, session = hook.scope, hook.scope.session
        stale_reads.catch_up(scope)
        if scope.is_stray:
            return ""
        stale_reads.tell(scope, is_writing=False)
        said: list[tuple[str, str]] = []
        for note in session.record.notes:
            if note[0] != scope.agent or note in _SAYING.of(session):
                continue
            if said and sum(len(text) for _, text in [*said, note]) > MAX_NOTES_CHARS:
                break  # the rest come with the next hook
            said.append(note)
        if not said:
            return ""

        def settle(was_printed: bool) -> None:
            _SAYING.of(session).difference_update(said)
            if was_printed:
                session.record.notes = [note for note in session.record.notes if note not in said]
                self.sessions.save(session)

        _SAYING.of(session).update(said)
        hook.on_receipt.append(settle)
        return clip("knoot: " + "\n".join(text for _, text in said), MAX_NOTES_CHARS)

    def _brief(self, hook: Hook, budget: int) -> str:
        call, session, site = hook.call, hook.scope.session, hook.scope.home
        me = site.replica.session(session.id) if site else None
        if site is None or me is None or call.agent:
            return ""
        replica, root, briefed = site.replica, f"{site.checkout.root}/", session.record.briefed
        before = briefed.get(replica.key) or Briefed()
        touched = [os.path.realpath(path) for path in session.touched if "\0" not in path]
        files = [nfc(path.removeprefix(root)) for path in touched if path.startswith(root)]
        # A resumed session still has its opening brief in its context. A compacted one has not.
        is_renamed = before.handle != me.handle
        opening = call.moment is Moment.SESSION_START and (call.source != "resume" or is_renamed)
        is_alone = (opening or is_renamed) and self.notices.is_alone(site)
        text, briefed[replica.key] = briefs.compose(
            replica.state,
            me,
            before,
            files,
            replica.now(),
            opening=opening,
            caveat=private_relay.ALONE if is_alone else "",
            budget=budget,
        )
        if text:
            hook.unless_printed(partial(briefed.update, {replica.key: before}))
        return text


def _takes_mail(hook: Hook) -> bool:
    call = hook.call
    if call.moment is Moment.SESSION_START:
        return not call.is_ephemeral  # it may turn out to be the client's own, writing a title
    # What a hook adds is read only after the tool has run, so `knoot wait` would wait for it.
    is_before = call.moment is Moment.BEFORE_TOOL
    return not (is_before and any(READS_MAIL.search(tool.shell) for tool in call.tools))


async def _letters(hook: Hook) -> list[inbox.Delivery]:
    scope, session = hook.scope, hook.scope.session
    if hook.bot:
        return await hook.bot.letters(scope)
    if scope.is_stray:
        return []
    if not hook.call.agent and hook.call.moment is not Moment.SESSION_START:
        for site in scope.joined.values():
            await turns.compete(site, session.id, busy_for=turns.busy_for(session))
    for site in scope.joined.values():
        if site.replica.unread(site.replica.key_of(session.id)):
            await site.replica.catch_up(session.id)  # this hook's records may have outdated them
    waiting = (x for site in scope.joined.values() for x in inbox.waiting(site, session.id))
    return [delivery for delivery in waiting if session.reader_of(delivery.letter) == scope.agent]


async def _deliver(hook: Hook, letters: list[inbox.Delivery], room: int) -> str:
    text, sent = inbox.fit(letters, room)
    hook.on_receipt.append(inbox.Receipt(sent, hook.scope.session).settle)
    for background in (await inbox.backgrounds(sent)).values():
        text = _lines(text, teamwork.background(background, room - size_in_answer(text)))
    return text


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))
