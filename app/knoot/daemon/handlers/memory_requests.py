"""The memory commands, from a request's options to whichever part carries each out."""

import sqlite3
from contextlib import suppress
from typing import Literal

import msgspec

from knoot.core.address import RelayAddress
from knoot.daemon.handlers import callers
from knoot.daemon.handlers.memory import Desk
from knoot.daemon.handlers.trust import check_is_person
from knoot.daemon.memory import membership, push
from knoot.daemon.memory.repo_memory import MAX_PLANS, RepoMemory
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.server import Request
from knoot.daemon.workspace.sessions import LocalSessions
from knoot.daemon.workspace.sites import Site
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


async def about_memory(memory: RepoMemory, sessions: LocalSessions, request: Request) -> object:
    options, site = msgspec.json.decode(request.body, type=Options), memory.site
    desk = Desk(memory, request.cwd)
    try:
        memory.syncer.account.store(site.replica.repo)  # a round fills only those that are open
        if options.action == "recall":
            return await desk.recall(options.text, options.paths, options.limit, options.history)
        if options.action == "forget":
            return await desk.forget(options.name)
        if options.action == "status":
            return await membership.report(memory)
        caller = await callers.identify(sessions, site, request, options.origin)
        by = site.replica.session(caller.session)
        entry, outcome = await desk.publish(
            options.entry, options.name, options.text, options.paths, by, request.label
        )
    except (OSError, sqlite3.Error) as error:
        folder = memory.syncer.account.folder
        raise Problem(f"Cannot use {folder}: {error}. Check it, then try again.") from None
    if by:
        push.mark_given(sessions.get(caller.session, request.label), caller.agent, entry)
    return outcome


async def about_room(syncers: Syncers, request: Request) -> object:
    options = msgspec.json.decode(request.body, type=Options)
    relay = RelayAddress.parse(options.relay)
    syncer = syncers.of(keys.choose(relay, options.team, keys.load(), request.variables))
    if options.action == "approve" or options.approval:
        check_is_person(request, options.origin)
    if options.action == "approve":
        return await membership.approve(syncer, options.repo, options.room, options.fingerprint)
    if options.action == "approval":
        return await membership.approval(syncer, options.repo, options.room, options.approval)
    return await membership.devices(syncer, options.repo, options.room)


async def plans(site: Site, syncers: Syncers) -> dict[str, str]:
    """By the key of their session."""
    with suppress(OSError, sqlite3.Error):  # on a full disk, `knoot who` does without them
        if store := await RepoMemory.at(site, syncers).syncer.current_store(site):
            return {plan.session: plan.text for plan in store.of_kind("plan", MAX_PLANS)}
    return {}
