"""Sending mail, and handing it to its reader."""

import asyncio
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from knoot.api import mail as api
from knoot.core import receipts
from knoot.core.commands import Refused, Send
from knoot.core.events import Message
from knoot.daemon.handlers.call import Call, Identity
from knoot.daemon.messaging import inbox, turns
from knoot.daemon.workspace.sessions import LocalSession, LocalSessions
from knoot.daemon.workspace.sites import Site, Sites
from knoot.machine.home import Problem


class MailHandlers(Struct):
    sites: Sites
    sessions: LocalSessions

    async def send(self, request: api.SendMail, call: Call) -> api.Sent:
        site = await call.site()
        replica, sender = site.replica, (await call.identify(site)).session
        to, text = request.to[:256], request.text[:100_000]
        try:
            events = await replica.ask(Send(session=sender, name=call.user, to=to, text=text))
        except Refused as refusal:
            if replica.is_online:
                raise
            doubt = "The relay is unreachable, so that may be out of date."
            raise Refused(f"{refusal} {doubt}") from None
        message = next(event for event in events if isinstance(event, Message))
        delivery = receipts.delivery(replica.state, message)
        for reader in delivery.to if sender else ():
            turns.note_sent(self.sessions.get(sender, call.user), reader)
        return api.Sent(
            idle=delivery.idle,
            sender=message.sender.handle,
            to=delivery.to,
            waiting=len(delivery.to) < len(message.mailboxes),
            queued=not replica.is_online,
            waits_for=delivery.waits_for,
            alone=delivery.alone,
        )

    async def read(self, request: api.ReadInbox, call: Call) -> api.Inbox:
        site = await call.site()
        me = await call.identify(site)
        unread = await self._unread(site, me, call)
        return api.Inbox(await hand_out(unread, self.sessions.loaded.get(me.session), call))

    async def wait(self, request: api.WaitForMail, call: Call) -> api.Inbox:
        site = await call.site()
        me = await call.identify(site)
        with suppress(TimeoutError):
            async with asyncio.timeout(request.timeout):
                while not any(x.is_urgent for x in await self._unread(site, me, call)):
                    await site.replica.changed()
                    if self.sites.replicas.get(site.replica.key) is not site.replica:
                        raise Problem("knoot was paused or its key changed", "See `knoot status`.")
        unread = await self._unread(site, me, call)
        if not any(x.is_urgent for x in unread):
            return api.Inbox([])
        return api.Inbox(await hand_out(unread, self.sessions.loaded.get(me.session), call))

    async def _unread(self, site: Site, me: Identity, call: Call) -> list[inbox.Delivery]:
        if me.session and not me.agent:
            await turns.compete(site, me.session)
        waiting, session = (
            inbox.waiting(site, me.session, call.user),
            self.sessions.loaded.get(me.session),
        )
        return [x for x in waiting if not session or session.reader_of(x.letter) == me.agent]


async def hand_out(
    deliveries: list[inbox.Delivery], reader: LocalSession | None, call: Call
) -> list[api.Mail]:
    """They count as read once the client has printed them."""
    call.on_receipt.append(inbox.Receipt(deliveries, reader).settle)
    backgrounds = await inbox.backgrounds(deliveries)
    return [
        replace(x.mail, background=backgrounds.get(x.letter.id))
        for x in inbox.by_urgency(deliveries)
    ]
