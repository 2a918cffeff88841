"""How the daemon is doing, and pausing it."""

import os
from collections.abc import Awaitable, Callable

from msgspec import Struct

from knoot import __version__
from knoot.api.base import Done
from knoot.api.status import GetStatus, Pause, RelayStatus, Settle, Status
from knoot.daemon.handlers.call import Call
from knoot.daemon.sync.replica import Replica
from knoot.daemon.workspace.sites import Sites

PATIENCE_SECONDS = 2.0


class StatusHandlers(Struct):
    sites: Sites
    release_all: Callable[[], Awaitable[None]]

    async def status(self, request: GetStatus, call: Call) -> Status:
        checkout = call.checkout() if request.with_relay or request.is_work else None
        site = self.sites.open(checkout, call.variables) if checkout else None
        if site and request.is_work:
            site.replica.note_work()
        relay = await _relay(site.replica) if site and request.with_relay else None
        return Status(os.getpid(), __version__, relay)

    async def settle(self, request: Settle, call: Call) -> Done:
        await self.sites.settle()
        return Done()

    async def pause(self, request: Pause, call: Call) -> Done:
        await self.release_all()
        return Done()


async def _relay(replica: Replica) -> RelayStatus:
    link, seconds = replica.link, await replica.round_trip()
    if seconds is None:
        await link.attempt(PATIENCE_SECONDS)
        seconds = await replica.round_trip()
    team, email = replica.identity.team, replica.identity.author
    return RelayStatus(
        link.health.value, link.detail, link.fault, seconds, team, email, replica.queued
    )
