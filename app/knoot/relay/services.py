"""What the API's routes and the console's pages are built from."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar, TypeVarTuple

from sqlmodel import Session
from starlette.requests import HTTPConnection

from knoot.core.commands import Command, Refused
from knoot.core.events import Event
from knoot.core.state import State
from knoot.core.text import duration
from knoot.core.wire import decode_events
from knoot.relay import auth, bodies, mailer, throttle
from knoot.relay.admission import Admission
from knoot.relay.database import Database
from knoot.relay.errors import Denied
from knoot.relay.hub import Hub
from knoot.relay.memory import changes
from knoot.relay.news import Kind, News
from knoot.relay.passwords import Passwords
from knoot.relay.settings import Settings
from knoot.relay.storage.sqlite import SqliteDatabase
from knoot.relay.store import Selection, Store
from knoot.relay.tables import StreamRow, now
from knoot.relay.teams import invitations, lifecycle, repos
from knoot.relay.teams.caller import Caller, was_narrowed
from knoot.relay.teams.invitations import Invited
from knoot.relay.teams.outcomes import Outcome
from knoot.relay.throttle import Limit

Args = TypeVarTuple("Args")
T = TypeVar("T")

HOUR = timedelta(hours=1)
MAILS = Limit("mails", 50, HOUR)  # from one team, or at the request of one client
RESETS = Limit("resets", 3, HOUR)  # to one address
SIGN_UPS = Limit("sign-ups", 3, HOUR)  # likewise


class Services:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.settings = settings
        self.database = database
        self.store = Store(database)
        self.hub = Hub(database, self.store)
        self.admission = Admission(settings)
        self.passwords = Passwords(database)
        self.started = now()
        # Litestream has to read the journal to its end, and empties it by itself.
        self.eraser = None
        if isinstance(database, SqliteDatabase) and not settings.replica:
            self.eraser = bodies.Eraser(database)

    async def change(
        self,
        caller: Caller,
        action: Callable[[Session, Caller, *Args], T],
        *args: *Args,
        kind: Kind = "team",
        review: Callable[[T], None] | None = None,
    ) -> T:
        """Change a team, and have open connections feel it before this returns.

        `review` sees the result before the commit, and undoes the change by raising.
        """

        def run(db: Session) -> tuple[T, News, bool]:
            result = action(db, caller.refreshed(db), *args)
            if review:
                review(result)
            changes.note_change(db, caller.team_id)
            news = News("narrowed" if was_narrowed(db) else kind, caller.team_id)
            self.database.tell_peers(db, news)
            return result, news, bodies.was_erased(db)

        result, news, has_erased = await self.database.transact(run)
        await self.hub.handle(news)
        if has_erased and self.eraser:
            await self.eraser.finish()
        return result

    async def change_memory(
        self, caller: Caller, action: Callable[[Session, Caller, *Args], T], *args: *Args
    ) -> T:
        """Change what a team's memory holds or who may read it, and tell its daemons."""
        return await self.change(caller, action, *args, kind="memory")

    async def act(
        self, caller: Caller, stream: StreamRow, command: Command | Callable[[State], Command]
    ) -> list[Event]:
        """Add to a repository's log for a caller who has no connection to it."""
        roster = await self.hub.roster(stream)
        try:
            async with self.hub.use(stream) as sequencer:
                return await asyncio.shield(sequencer.act(command, caller, roster))
        except Refused as refusal:
            raise Denied(409, str(refusal)) from None

    async def look(self, stream: StreamRow, view: Callable[[State], T]) -> T:
        """At the live state, with all that time has ended gone from it."""
        async with self.hub.use(stream) as sequencer:
            await asyncio.shield(sequencer.bring_up_to_date())
            return view(sequencer.state)

    async def events(self, stream: StreamRow, wanted: Selection) -> list[Event]:
        return await asyncio.to_thread(lambda: decode_events(self.store.events(stream.id, wanted)))

    async def check_registrant(self, caller: Caller | None, secret: str) -> None:
        """`secret` is that of a set-up link, or the operator's token."""
        is_operator = caller == Caller.operator() or auth.is_operators(secret, self.settings)
        mode = self.settings.registration
        await self.database.query(lifecycle.check_registrant, mode, secret, is_operator)

    async def admit_registration(
        self, connection: HTTPConnection, caller: Caller | None = None, secret: str = ""
    ) -> None:
        """The one gate for the API, the sign-up form, and an account's further teams."""
        await self.check_registrant(caller, secret)
        client = auth.client_of(connection)
        limit = Limit("registrations", self.settings.register_per_hour, HOUR)
        if wait := await self.database.transact(throttle.admit, (limit, client)):
            sentence = f"Too many registrations from your address. Try again in {duration(wait)}."
            raise Denied(429, sentence, {"Retry-After": str(wait)})

    async def invite(
        self,
        caller: Caller,
        email: str,
        role: str | None,
        base_url: str,
        review: Callable[[Outcome], None] | None = None,
    ) -> Invited:
        made = await self.change(caller, invitations.invite, email, role, base_url, review=review)
        if why := await self._mail_invitation(caller, made):
            return replace(made, effects=[*made.effects, f"No mail was sent: {why}."])
        return replace(made, effects=[*made.effects, "The link is mailed to them."], link=None)

    async def _mail_invitation(self, caller: Caller, made: Invited) -> str:
        """Returns why it was not sent, if it was not."""
        if self.settings.smtp_url is None:
            return "this relay has no mail server"
        counted = MAILS, caller.team_id
        if await self.database.transact(throttle.admit, counted):
            return f"your team has sent its {MAILS.most} mails for this hour"
        text = (
            f"{caller.email} has invited you to their team on knoot, which keeps coding agents\n"
            f"from overwriting each other. To accept, open:\n\n{made.link}\n\n"
            "The link works once, for 7 days, and only for this address.\n"
        )
        if await mailer.send(self.settings, made.email, f"Join {caller.team} on knoot", text):
            return ""
        await self.database.transact(throttle.refund, counted)
        return "the mail server is away or refused it, and the relay's log says which"

    async def delete_repo(self, caller: Caller, repo: str, confirmation: str) -> Outcome:
        row = await self.database.query(repos.check_removal, caller, repo, confirmation)
        async with self.hub.deleting([row]):
            return await self.change(caller, repos.remove, repo, confirmation)

    async def delete_team(self, caller: Caller, confirmation: str) -> Outcome:
        await self.database.query(lifecycle.check_removal, caller, confirmation)
        async with self.hub.deleting(await self.database.query(repos.of_team, caller.team_id)):
            return await self.change(caller, lifecycle.remove, confirmation)

    def base_url(self, connection: HTTPConnection) -> str:
        return self.settings.public_url or str(connection.base_url).rstrip("/")
