"""What the `knoot` commands ask of the daemon. Each answer is `{"ok": ...}` or `{"error": ...}`."""

import asyncio
import os
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec

from knoot import __version__
from knoot.core import conflicts
from knoot.core.commands import MAX_INTENT_CHARS, End, Refused, Release, Send, Take
from knoot.core.events import ClaimReleased, Message
from knoot.core.narrate import who
from knoot.core.redact import mask_secrets
from knoot.core.state import PERSON, fold, nfc
from knoot.core.text import clip, one_line, word
from knoot.daemon.handlers import bots, callers, trust
from knoot.daemon.handlers import memory_requests as memory
from knoot.daemon.handlers.bot_limits import vetted
from knoot.daemon.handlers.overview import overview
from knoot.daemon.handlers.rescue import Rescue
from knoot.daemon.handlers.teamwork import Desk
from knoot.daemon.memory.repo_memory import RepoMemory
from knoot.daemon.messaging import inbox, turns
from knoot.daemon.parts import Parts
from knoot.daemon.server import Request, Response
from knoot.daemon.workspace.checkouts import Checkout, as_text, real_path
from knoot.daemon.workspace.scope import Scope
from knoot.daemon.workspace.sites import Site
from knoot.machine.home import Problem

Json = dict[str, Any]

NOT_ENROLLED = "This folder is not in an enrolled repository. Go to one, or run `knoot init`."
STATUS_PATIENCE_SECONDS = 2.0
_WRITTEN = ("message", "mention", "question", "ticket", "reply", "answer")


class Options(msgspec.Struct):
    origin: callers.Origin = msgspec.field(default_factory=callers.Origin)
    to: str = ""
    text: str = ""
    paths: list[str] = []
    force: bool = False
    timeout: float | None = None
    after: int = -1
    about_repo: bool = False
    restore: bool = False
    copy: int | None = None
    session: str = ""  # of a person
    command: Json = {}
    ask: str = ""


async def answer_request(parts: Parts, request: Request) -> Response:
    try:
        if request.kind.startswith("bot_"):
            return Response(msgspec.json.encode({"ok": await bots.answer(parts, request)}))
        command = _Command(
            parts, vetted(parts.hosts, request) if "KNOOT_BOT" in request.variables else request
        )
        return Response(msgspec.json.encode({"ok": await command.run()}), command.on_receipt)
    except (Problem, Refused) as error:
        return failure(str(error))
    except (OSError, sqlite3.OperationalError) as error:
        return failure(f"The daemon cannot use a file: {error}. Check the disk, then try again.")
    except msgspec.DecodeError:
        return failure("An argument is not valid UTF-8 text. Type it again.")


def failure(sentence: str) -> Response:
    return Response(msgspec.json.encode({"error": as_text(sentence)}))


async def _saved(site: Site, work: Awaitable[object]) -> object:
    result = await work
    with suppress(Refused):  # leases work without a disk, and lapse by themselves
        await site.replica.save()
    return result


class _Command:
    def __init__(self, parts: Parts, request: Request) -> None:
        self.sites, self.sessions = parts.sites, parts.sessions
        self.guard, self.syncers, self.hosts = parts, parts.syncers, parts.hosts
        self.request = request
        self.options = msgspec.json.decode(request.body, type=Options)
        self.on_receipt: list[Callable[[bool], None]] = []

    async def run(self) -> object:
        checkout = self.sites.checkouts.around(os.path.realpath(self.request.cwd))
        variables = self.request.variables
        if self.request.kind == "status":
            about = checkout if self.options.about_repo else None
            return await _status(self.sites.open(about, variables) if about else None)
        if self.request.kind == "rescue" and checkout:
            return await self._rescue(checkout)
        if self.request.kind == "trust":
            return await trust.answer(self.syncers, self.request)
        if self.request.kind == "room":
            return await memory.about_room(self.syncers, self.request)
        site = await self.sites.enter(checkout, variables) if checkout else None
        if site is None:
            raise Problem(NOT_ENROLLED)
        match self.request.kind:
            case "who":
                return overview(site, await memory.plans(site, self.syncers))
            case "memory":
                found = RepoMemory.at(site, self.syncers)
                return await memory.about_memory(found, self.sessions, self.request)
            case "watch":
                return await self._watch(site)
            case "msg":
                return await self._send(site)
            case "inbox":
                return await self._hand_out(await self._letters(site, await self._caller(site)))
            case "act" | "board" | "collect":
                return await self._teamwork(site)
            case "wait":
                return await self._wait(site)
            case "goodbye":
                goodbye = End(session=self.options.origin.own_session)
                return await _saved(site, site.replica.tell(goodbye))
            case "release":
                return await _saved(site, self._release(site))
            case "edit" | "present" | "leave":
                return await _saved(site, self._as_person(site))
        raise Problem("The daemon is older than this command. Run `knoot down`, then try again.")

    async def _caller(self, site: Site) -> callers.Caller:
        return await callers.identify(self.sessions, site, self.request, self.options.origin)

    async def _teamwork(self, site: Site) -> Json:
        caller, syncer = await self._caller(site), self.syncers.of(site.replica.link.access)
        bot = self.hosts.current(self.request.variables.get("KNOOT_BOT", ""))
        desk = Desk(site, self.sessions, caller, self.request.label, self.on_receipt, syncer, bot)
        if self.request.kind == "collect":
            return await desk.collect(self.options.ask)
        return await (desk.act(self.options.command) if self.options.command else desk.board())

    async def _rescue(self, checkout: Checkout) -> list[Json]:
        """It needs neither the relay nor a key that works."""
        session = site = None
        with suppress(Problem):
            if site := await self.sites.enter(checkout, self.request.variables):
                session = site.replica.session((await self._caller(site)).session)
        caller = session.handle if session else f"{self.request.label} (a person)"
        cwd, options = os.path.realpath(self.request.cwd), self.options
        spelled, restore = next(iter(options.paths), None), options.restore
        rescue = Rescue(self.guard, checkout.root, cwd, caller)
        copies = await rescue.run(spelled, restore=restore, copy_id=options.copy)
        # A name that means a file does not also mean a branch.
        is_done = options.copy or (copies and spelled not in (None, "."))
        commits = (
            [] if is_done else await self.guard.refs.rescue(checkout, spelled, restore=restore)
        )
        if restore and not (copies or commits or rescue.has_copies):
            what = f"numbered {options.copy}" if options.copy else f"of {word(spelled or '.')}"
            raise Problem(f"There is no saved copy {what} here. `knoot rescue` lists them.")
        if site:
            self._spare_second_rescue(
                site, {x["path"] for x in copies if x.get("restored")}, caller
            )
        return copies + commits

    def _spare_second_rescue(self, site: Site, restored: set[str], caller: str) -> None:
        """For the sessions whose letter, still unread, will tell them to run one."""
        for key, local in self.sessions.loaded.items():
            letters = (x.letter for x in inbox.waiting(site, key))
            for letter in (x for x in letters if x.loss and x.path in restored):
                note = f"Since then {caller} has restored {word(letter.path)}: do not do it again."
                local.note(local.reader_of(letter), note)

    async def _as_person(self, site: Site) -> Json:
        kind, options = self.request.kind, self.options
        session = self.sessions.get(options.session, self.request.label)
        session.record.intent = clip(mask_secrets(one_line(options.text)), MAX_INTENT_CHARS)
        visit = Scope(self.sites, session, self.request.cwd, self.request.variables, client=PERSON)
        await visit.arrive()
        if kind == "edit":  # whose letters wait, because the editor has the terminal
            return {"files": await self.guard.editors.edit(visit, options.paths), "letters": []}
        if kind == "present":
            files = await self.guard.editors.present(visit, site, options.paths)
            return {
                "files": files,
                "letters": await self._hand_out(inbox.waiting(site, options.session)),
            }
        # Messages go to their inbox. Notices would go with the session.
        notices = [x for x in inbox.waiting(site, options.session) if x.letter.kind != "message"]
        answer = {"files": [], "letters": await self._hand_out(notices)}
        await self.guard.editors.leave(visit)
        return answer

    async def _watch(self, site: Site) -> Json:
        if site.replica.state.seq == self.options.after:
            with suppress(TimeoutError):
                await asyncio.wait_for(site.replica.changed(), self.options.timeout)
        return overview(site, await memory.plans(site, self.syncers))

    async def _send(self, site: Site) -> Json:
        replica, to = site.replica, self.options.to[:256]
        sender = (await self._caller(site)).session
        send = Send(
            session=sender, name=self.request.label, to=to, text=self.options.text[:100_000]
        )
        try:
            events = await replica.ask(send)
        except Refused as refusal:
            note = (
                ""
                if replica.is_online
                else " The relay is unreachable, so that may be out of date."
            )
            raise Refused(f"{refusal}{note}") from None
        message = next(event for event in events if isinstance(event, Message))
        present = [replica.state.sessions.get(mailbox) for mailbox in message.mailboxes]
        for session in filter(None, present) if sender else ():
            turns.note_sent(self.sessions.get(sender, self.request.label), session.handle)
        return {
            "idle": [session.handle for session in present if session and session.is_idle],
            "from": message.sender.handle,
            "to": [session.handle for session in present if session],
            "waiting": not all(present),
            "queued": not replica.is_online,
        }

    async def _wait(self, site: Site) -> list[Json]:
        caller = await self._caller(site)
        with suppress(TimeoutError):
            async with asyncio.timeout(self.options.timeout):
                while not any(x.is_urgent for x in await self._letters(site, caller)):
                    await site.replica.changed()
                    if self.sites.replicas.get(site.replica.key) is not site.replica:
                        raise Problem("knoot was paused or its key changed. See `knoot status`.")
        letters = await self._letters(site, caller)
        return await self._hand_out(letters) if any(x.is_urgent for x in letters) else []

    async def _letters(self, site: Site, caller: callers.Caller) -> list[inbox.Delivery]:
        if caller.session and not caller.agent:
            await turns.compete(site, caller.session)
        letters = inbox.waiting(site, caller.session, self.request.label)
        session = self.sessions.loaded.get(caller.session)
        return [x for x in letters if not session or session.reader_of(x.letter) == caller.agent]

    async def _hand_out(self, deliveries: list[inbox.Delivery]) -> list[Json]:
        reader = self.sessions.loaded.get(deliveries[0].reader.session) if deliveries else None
        self.on_receipt.append(inbox.Receipt(deliveries, reader).settle)
        texts = {
            key: x.text(inbox.MAX_ANSWER_BYTES)
            for key, x in (await inbox.backgrounds(deliveries)).items()
        }
        return [
            {
                "kind": delivery.letter.kind,
                "ts": delivery.letter.at,
                "from": delivery.letter.other.handle,
                "path": delivery.letter.path or None,
                "text": delivery.letter.text if delivery.letter.kind in _WRITTEN else None,
                "id": delivery.letter.about or None,
                "thread": delivery.letter.thread or None,
                "summary": f"{delivery.text}\n{texts.get(delivery.letter.id, '')}".rstrip(),
            }
            for delivery in inbox.by_urgency(deliveries)
        ]

    async def _release(self, site: Site) -> list[Json]:
        replica, caller = site.replica, await self._caller(site)
        paths = [self._repo_path(site, spelled) for spelled in self.options.paths]
        own_key = replica.key_of(caller.session) if caller.session else ""
        mine, theirs = [], []
        for path in paths:
            leases = [
                lease
                for lease in replica.state.leases.get(fold(path), ())
                if conflicts.same_file(lease.path, lease.place, path, site.place)
            ]
            if any(lease.session == own_key for lease in leases):
                mine.append(path)
            elif not leases:
                raise Problem(f"Nobody holds {word(path)}. `knoot who` lists what is held.")
            elif self.options.force:
                theirs.append(path)
            else:
                holder = who(replica.state.party(leases[0]))
                raise Problem(
                    f"{word(path)} is held by {holder}. Ask them, or add --force to take it."
                )

        events = []
        if theirs:
            take = Take(
                session=caller.session, name=self.request.label, place=site.place, paths=theirs
            )
            events += await replica.ask(take)
        if caller.session and (mine or not paths):
            release = Release(
                session=caller.session,
                agent=caller.agent or None,
                reason="released",
                paths=mine or None,
            )
            events += await replica.ask(release)
        released = [event for event in events if isinstance(event, ClaimReleased)]
        return [{"path": event.path, "holder": event.handle} for event in released]

    def _repo_path(self, site: Site, spelled: str) -> str:
        real, root = real_path(self.request.cwd, spelled), f"{site.checkout.root}/"
        if real is None or not real.startswith(root):
            raise Problem(f"{word(spelled)} is not a file of this repository. Check the path.")
        return nfc(as_text(real.removeprefix(root)))


async def _status(site: Site | None) -> Json:
    report: Json = {"pid": os.getpid(), "version": __version__}
    if site is None:
        return report
    replica, link = site.replica, site.replica.link
    seconds = await replica.round_trip()
    if seconds is None:
        await link.attempt(STATUS_PATIENCE_SECONDS)
        seconds = await replica.round_trip()
    return report | {
        "health": link.health,
        "detail": link.detail,
        "fault": link.fault,
        "round_trip": seconds,
        "team": replica.identity.team,
        "email": replica.identity.author,
        "queued": replica.queued,
    }
