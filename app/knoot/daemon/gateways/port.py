"""One channel's way into the log. Who an account is, and what it may do, is decided here."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from msgspec import Struct

from knoot.api import gateways as api
from knoot.core import wire
from knoot.core.commands import Refused
from knoot.core.events import snake_case
from knoot.core.gateway_state import Link, Via, link_text
from knoot.core.teamwork import asks, gateways, roster, view_text, views
from knoot.core.teamwork import commands as c
from knoot.core.teamwork.events import PassedOn, Posted
from knoot.core.teamwork.view_types import Caveat
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.clock import uptime
from knoot.daemon.memory.syncer import Syncer
from knoot.daemon.sync.replica import Replica, Unanswered, any_change
from knoot.daemon.trust.signer import Signer
from knoot.daemon.trust.verifier import keys_behind
from knoot.gateway import settings
from knoot.machine import relay_api
from knoot.machine.home import Problem

PAGE = 200
FOLLOW_SECONDS = 30
LOOK_SECONDS = 1  # an approval may come with no event
_TYPES = ",".join(snake_case(kind.__name__) for kind in get_args(PassedOn))
_LINKING = "/link"  # as a listener, so that a code counts once


class Port(Struct, frozen=True):
    site: api.Site
    replica: Replica
    syncer: Syncer
    hosts: Hosts

    async def follow(self, after: api.Position, seen: api.Standing | None) -> api.News:
        replica, deadline = self.replica, uptime() + FOLLOW_SECONDS
        while True:
            # Until it is online, its state may be of one log and its epoch of another.
            head = api.Position(replica.epoch, replica.state.seq) if replica.is_online else after
            is_behind = replica.is_online and replica.state.gateways.said > after.seq
            standing = self._standing()
            if after.epoch != head.epoch or (is_behind and not standing.is_served):
                return api.News(head, [], False, standing)
            if is_behind:
                return await self._page(after, head, standing)
            if standing != seen or uptime() > deadline:
                return api.News(after, [], False, standing)
            await any_change([replica], LOOK_SECONDS)

    async def forward(self, request: api.Forward) -> api.Outcome:
        via, state = request.via, self._current().state
        if (link := self._links().get(via.account)) is None:
            return api.Outcome(False)
        thread = request.thread if request.thread in state.teamwork.threads else ""
        said = c.Say(name=link.member.partition("@")[0], text=request.text, thread=thread, via=via)
        said.reply_to = request.reply_to if thread else 0
        try:
            signed = await Signer(self.syncer, self.replica, [link.key]).sign(said)
            events = await self.replica.agree(signed, via.id)
        except Unanswered:
            raise
        except Refused as refusal:
            return api.Outcome(False, f"That was not passed on. {refusal}")
        posts = [x for x in events if isinstance(x, Posted)]  # none, if it was a repeat
        return api.Outcome(True, " ".join(self._remarks(posts[0], via)) if posts else "")

    def _remarks(self, post: Posted, via: Via) -> Iterator[str]:
        state = self.replica.state
        caveats = views.caveats(state, [post], post.cause)
        yield from (view_text.caveat(caveat) for caveat in caveats if _is_news(caveat, via))
        for ask, question in asks.awaiting(state, post.by, post.thread):
            if question.message == post.reply_to and not ask.outcome:
                yield f"That names someone else, so {ask.by.handle} still waits for your answer."

    async def use_code(self, request: api.UseCode) -> api.Outcome:
        """The member's own signature says which key is theirs, and not the relay."""
        replica, turns = self._current(), self.syncer.account.turns
        await replica.round_trip()
        secret = gateways.secret_of(request.code)
        try:
            member, offer = gateways.offered(replica.state, secret, replica.context())
            key, *others = keys_behind(offer.proofs, offer.check, replica.repo)
            proof = offer.proofs[0] if key and not others else None
            if not proof or proof.deed != "link" or turns.count(_LINKING, proof):
                raise Refused(gateways.BAD_CODE)
            linking = c.LinkAccount(
                platform=self.site.platform,
                account=request.account,
                label=request.name[:256],
                key=key,
                secret=secret,
            )
            await replica.agree(await Signer(self.syncer, replica).sign(linking))
        except Unanswered:
            raise
        except Refused as refusal:
            return api.Outcome(False, str(refusal))
        turns.add(_LINKING, proof)
        return api.Outcome(True, f"This account now speaks for {member}.")

    def press(self, request: api.PressButton) -> api.Outcome:
        standing = self._standing()
        is_waiting = any(approval.id == request.approval for approval in standing.approvals)
        if is_waiting and standing.owner and request.account == standing.owner:
            with suppress(Problem):
                self.hosts.answer(request.approval, request.is_allowed)
                return api.Outcome(True)
        return api.Outcome(False)

    def _current(self) -> Replica:
        """A copy of the log that is out of date would turn a member away for good."""
        if not self.replica.is_online:
            raise Unanswered("The relay is unreachable. See `knoot status`.")
        return self.replica

    def _is_served(self) -> bool:
        keeper = gateways.keeper(self.replica.state, self.site.platform, self.site.channel)
        is_ours = keeper is not None and keeper.device == self.replica.identity.device
        if not is_ours:
            self._current()
        return is_ours

    def _links(self) -> dict[str, Link]:
        """By account: those that this machine has signed."""
        replica = self.replica
        listed = gateways.links_at(replica.state, replica.identity.device, self.site.platform)

        def is_ours(link: Link) -> bool:
            text = link_text(link.platform, link.account, link.key)
            signers = keys_behind(link.proofs, text, replica.repo)
            return signers == {self.syncer.account.device} and link.proofs[0].deed == "link"

        return {name: x for name, x in listed.items() if x.is_from(replica.epoch) and is_ours(x)}

    def _standing(self) -> api.Standing:
        if not self._is_served():
            return api.Standing(is_served=False)
        replica, links, account = self.replica, self._links(), self.syncer.account
        own = account.vouching.graph.person([account.device]) if links else set()
        bots = {name for name, x in self.hosts.hosted_bots.items() if x.site.replica is replica}
        approvals = [x for x in self.hosts.approvals() if x.bot in bots]
        if approvals and not settings.takes_approvals(self.site):
            approvals = []
        tickets = replica.state.teamwork.tickets.values()
        return api.Standing(
            members={key: link.member for key, link in links.items()},
            owner=next((key for key, link in links.items() if link.key in own), ""),
            agents=tuple(session.handle for session in roster.agents(replica.state)),
            working=tuple(ticket.message for ticket in tickets if ticket.hold),
            questions=tuple(asks.open_to_people(replica.state)),
            approvals=tuple(approvals),
        )

    async def _page(
        self, after: api.Position, head: api.Position, standing: api.Standing
    ) -> api.News:
        access, repo = self.replica.link.access, self.replica.repo
        rows = await asyncio.to_thread(
            relay_api.call,
            access,
            "/api/events",
            repo=repo,
            after=after.seq,
            limit=PAGE,
            types=_TYPES,
        )
        rows = [row for row in rows if row["seq"] <= head.seq]  # which `standing` is as of
        has_more = len(rows) == PAGE
        reached = api.Position(head.epoch, rows[-1]["seq"]) if has_more else head
        events = [x for x in wire.decode_events(map(wire.encode, rows)) if isinstance(x, PassedOn)]
        return api.News(reached, events, has_more, standing)


def _is_news(caveat: Caveat, via: Via) -> bool:
    """People talk among themselves in a channel, and need not hear that no agent is listening."""
    if caveat.kind == "no_listener":
        return via.audience == "listeners"
    return caveat.kind != "answered" and not any("@" in name for name in caveat.names)
