"""Posting in the chat, asking teammates, and collecting their replies."""

import asyncio
from contextlib import suppress

from knoot.api import chat as api
from knoot.core.events import Event
from knoot.core.teamwork import changes, roster, views
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import events as e
from knoot.core.teamwork.view_types import AskView, Caveat
from knoot.core.teamwork_state import Tag
from knoot.core.text import word
from knoot.daemon.bots import screening
from knoot.daemon.handlers.participant import Participant, first
from knoot.daemon.messaging import inbox
from knoot.machine.home import Problem

# The relay ends an ask at its deadline. This is for when it is not there to.
OVERDUE_SECONDS = 2
MAX_ASKS_KEPT = 50


async def say(request: api.Say, me: Participant) -> api.Posted:
    thread, where, reply_to = request.thread, request.where, request.reply_to
    command = c.Say(text=request.text, thread=thread, where=where, reply_to=reply_to)
    return await _post(command, me, thread)


async def reply(request: api.Reply, me: Participant) -> api.Posted:
    return await _post(c.Reply(text=request.text, to=request.to), me)


async def ask(request: api.Ask, me: Participant) -> api.Posted:
    command = c.Inquire(
        questions=[c.Query(x.to, x.text) for x in request.questions],
        thread=request.thread,
        where=request.where,
        seconds=request.seconds,
        expects_reply=request.expects_reply,
    )
    posted = _posted(await me.act(command), me)
    if posted.ask and (session := me.session):
        session.record.asks = [*session.record.asks, posted.ask][-MAX_ASKS_KEPT:]
        me.sessions.save(session)
        if bot := me.call.bot:
            bot.asked |= {f"{posted.ask}.{n}": x.to for n, x in enumerate(request.questions, 1)}
            bot.verifier.syncer.account.turns.note_ask(me.actor.id, posted.ask)
    return posted


async def cancel_ask(request: api.CancelAsk, me: Participant) -> AskView:
    finished = first(e.AskFinished, await me.act(c.CancelAsk(ask=request.ask)))
    return views.ask(me.state, me.state.teamwork.asks[finished.ask])


async def collect(request: api.CollectReplies, me: Participant) -> AskView:
    """The ask's letter is kept from the hooks meanwhile, so that the replies come once."""
    replica, ask_id = me.site.replica, request.ask
    if (ask := me.state.teamwork.asks.get(ask_id)) is None:
        raise Problem(f"The relay has no ask {word(ask_id)}", "`knoot thread` lists the threads.")
    replica.collecting.add(ask_id)
    try:
        with suppress(TimeoutError):
            left = (ask.deadline - replica.now()).total_seconds()
            async with asyncio.timeout(max(left, 0) + OVERDUE_SECONDS):
                while not (ask := me.state.teamwork.asks.get(ask_id, ask)).outcome:
                    await replica.changed()
    finally:
        replica.collecting.discard(ask_id)
    letters = inbox.waiting(me.site, me.session_id, me.call.user)
    own = [x for x in letters if x.letter.about == ask_id and x.letter.kind != "reply"]
    me.call.on_receipt.append(inbox.Receipt(own).settle)
    if bot := me.call.bot:
        ask = await screening.replies(bot.verifier, ask, bot.asked)
    return views.ask(me.state, ask)


async def introduce(request: api.Introduce, me: Participant) -> api.Introduction:
    old = roster.tag_of(me.state, me.actor.id)
    tag = Tag(
        old.description if request.description is None else request.description,
        old.skills if request.skills is None else tuple(request.skills),
        old.listens if request.listens is None else request.listens,
    )
    command = c.Introduce(tag=tag, proofs=old.proofs)
    # This machine signs no text of the relay's that its participant has not seen.
    await me.submit(me.own(command) if request.description is None else await me.signed(command))
    tag = roster.tag_of(me.state, me.actor.id)
    if session := me.session:  # so that it is introduced again if it has to join again
        session.record.tag = tag
        me.sessions.save(session)
    return api.Introduction(me.actor.handle, tag.description, tag.skills, tag.listens)


async def stop_turn(request: api.StopTurn, me: Participant) -> api.Stopped:
    events = await me.act(c.StopTurn(bot=request.bot, thread=request.thread))
    return api.Stopped(changes.among(me.state, events))


async def _post(command: c.Say | c.Reply, me: Participant, thread: str = "") -> api.Posted:
    signed = await me.signed(command)
    if me.site.replica.is_online:
        return _posted(await me.submit(signed), me)
    await me.site.replica.ask(signed)
    return api.Posted(thread or None)


def _posted(events: list[Event], me: Participant) -> api.Posted:
    post, posts = first(e.Posted, events), [x for x in events if isinstance(x, e.Posted)]
    ask = me.state.teamwork.asks.get(post.ask)
    stops = (x for x in events if isinstance(x, e.ChainStopped))
    caveats = [Caveat("chain_stopped", stop.untold, e.MAX_HOPS) for stop in stops]
    if not (ask or post.by.is_person) and (names := _unknown_names(post, me)):
        near = roster.names_near(me.state, names[0], me.site.replica.context())
        caveats.append(Caveat("unknown", names, instead=near))
    caveats += views.caveats(me.state, posts, ask.cause if ask else post.cause)
    to = [x.handle for x in dict.fromkeys(reader for each in posts for reader in each.to)]
    return api.Posted(post.thread, post.seq, post.ask or None, to, caveats, me.session_id)


def _unknown_names(post: e.Posted, me: Participant) -> list[str]:
    """Tags that name nobody. Of a member, this machine knows only once they have been found."""
    _, unknown = roster.named_in(me.state, post.text, me.site.replica.context())
    known = {part for x in post.to for part in (x.author, x.author.partition("@")[0])}
    return [name for name in unknown if name.lower() not in known]
