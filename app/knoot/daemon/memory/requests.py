"""The memory commands, from a request's options to whichever part carries each out."""

import sqlite3
from contextlib import suppress
from typing import Literal

import msgspec

from knoot.core.address import RelayAddress
from knoot.daemon import callers
from knoot.daemon.memory import push, standing
from knoot.daemon.memory.desk import Desk
from knoot.daemon.memory.keeper import Keepers
from knoot.daemon.memory.library import MAX_PLANS, Library
from knoot.daemon.server import Request
from knoot.daemon.sessions import LocalSessions
from knoot.daemon.sites import Site
from knoot.daemon.trust.requests import check_is_person
from knoot.machine import keys
from knoot.machine.home import Problem


class Options(msgspec.Struct):
    origin: callers.Origin = msgspec.field(default_factory=callers.Origin)
    action: str = ""
    entry: Literal["fact", "cache", "plan"] = "fact"
    name: str = ""
    text: str = ""
    paths: list[str] = []
    limit: int = 20
    history: bool = False
    # About a room, which needs no repository
    relay: str = ""
    team: str = ""
    repo: str = ""
    room: str = ""
    fingerprint: str = ""
    approval: Literal["default", "on", "off"] | None = None


async def about_memory(library: Library, sessions: LocalSessions, request: Request) -> object:
    options, site = msgspec.json.decode(request.body, type=Options), library.site
    desk = Desk(library, request.cwd)
    try:
        library.keeper.account.shelf(site.replica.repo)  # a round fills only those that are open
        if options.action == "recall":
            return await desk.recall(options.text, options.paths, options.limit, options.history)
        if options.action == "forget":
            return await desk.forget(options.name)
        if options.action == "status":
            return await standing.report(library)
        caller = await callers.identify(sessions, site, request, options.origin)
        by = site.replica.session(caller.session)
        entry, outcome = await desk.publish(
            options.entry, options.name, options.text, options.paths, by, request.label
        )
    except (OSError, sqlite3.Error) as error:
        folder = library.keeper.account.folder
        raise Problem(f"Cannot use {folder}: {error}. Check it, then try again.") from None
    if by:
        push.mark_given(sessions.get(caller.session, request.label), caller.agent, entry)
    return outcome


async def about_room(keepers: Keepers, request: Request) -> object:
    options = msgspec.json.decode(request.body, type=Options)
    relay = RelayAddress.parse(options.relay)
    keeper = keepers.of(keys.choose(relay, options.team, keys.load(), request.variables))
    if options.action == "approve" or options.approval:
        check_is_person(request, options.origin)
    if options.action == "approve":
        return await standing.approve(keeper, options.repo, options.room, options.fingerprint)
    if options.action == "approval":
        return await standing.approval(keeper, options.repo, options.room, options.approval)
    return await standing.devices(keeper, options.repo, options.room)


async def plans(site: Site, keepers: Keepers) -> dict[str, str]:
    """By the key of their session."""
    with suppress(OSError, sqlite3.Error):  # on a full disk, `knoot who` does without them
        if shelf := await Library.at(site, keepers).keeper.current_shelf(site):
            return {plan.session: plan.text for plan in shelf.of_kind("plan", MAX_PLANS)}
    return {}
