"""What `knoot gateway` does, and what a running gateway asks."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from msgspec import Struct

from knoot.api import gateways as api
from knoot.api.base import Done
from knoot.core.proofs import digest
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import gateways
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.handlers.call import Call
from knoot.daemon.handlers.participant import Participant
from knoot.daemon.memory.syncer import Syncers
from knoot.daemon.workspace.sites import Sites
from knoot.machine.home import Problem

if TYPE_CHECKING:  # a daemon with no gateway does without it
    from knoot.daemon.gateways.port import Port

CODE_BYTES = 10


class GatewayHandlers(Struct):
    sites: Sites
    syncers: Syncers
    hosts: Hosts

    async def join(self, request: api.JoinChannel, call: Call) -> api.Position:
        site, replica = request.site, (await self._port(request.site, call)).replica
        label = request.label[:256]
        await replica.agree(
            c.JoinChannel(platform=site.platform, channel=site.channel, label=label)
        )
        return api.Position(replica.epoch, replica.state.seq)

    async def leave(self, request: api.LeaveChannel, call: Call) -> Done:
        site, replica = request.site, (await self._port(request.site, call)).replica
        await replica.agree(c.LeaveChannel(platform=site.platform, channel=site.channel))
        return Done()

    async def follow(self, request: api.Follow, call: Call) -> api.News:
        return await (await self._port(request.site, call)).follow(request.after, request.seen)

    async def forward(self, request: api.Forward, call: Call) -> api.Outcome:
        return await (await self._port(request.site, call)).forward(request)

    async def use_code(self, request: api.UseCode, call: Call) -> api.Outcome:
        return await (await self._port(request.site, call)).use_code(request)

    async def press(self, request: api.PressButton, call: Call) -> api.Outcome:
        return (await self._port(request.site, call)).press(request)

    async def _port(self, wanted: api.Site, call: Call) -> Port:
        from knoot.daemon.gateways.port import Port

        checkout = self.sites.checkouts.at(os.path.realpath(wanted.folder))
        site = await self.sites.enter(checkout, call.variables) if checkout else None
        if site is None:
            raise Problem(f"knoot is not set up in {wanted.folder}", "Run `knoot init` there.")
        return Port(wanted, site.replica, self.syncers.of(site.replica.link.access), self.hosts)


async def list_channels(request: api.ListChannels, me: Participant) -> api.Channels:
    await me.site.replica.round_trip()
    return api.Channels(_joined(me))


async def make_code(request: api.MakeCode, me: Participant) -> api.Code:
    code = f"knoot-{os.urandom(CODE_BYTES).hex('-', 2)}"
    await me.act(c.OfferLink(check=digest(gateways.secret_of(code))))
    return api.Code(code, _joined(me))


async def unlink(request: api.Unlink, me: Participant) -> Done:
    await me.act(c.UnlinkAccounts())
    return Done()


def _joined(me: Participant) -> list[api.Joined]:
    found = []
    for x in me.state.gateways.channels.values():
        links = gateways.links_at(me.state, x.device, x.platform).values()
        current = (link for link in links if link.is_from(me.site.replica.epoch))
        accounts = [api.Account(link.member, link.label) for link in current]
        is_here = x.device == me.site.replica.identity.device
        found.append(api.Joined(x.platform, x.channel, x.label, x.author, is_here, accounts))
    return found
