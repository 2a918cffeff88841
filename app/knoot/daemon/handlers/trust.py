"""Vouching for machines and browsers, and fixing which keys are a member's."""

import asyncio
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from knoot.api import trust as api
from knoot.core.address import RelayAddress
from knoot.core.memory_api import Overview
from knoot.core.vouches import Key, Kind, fingerprint
from knoot.daemon.handlers.call import Call
from knoot.daemon.memory import candidates
from knoot.daemon.memory.syncer import PATIENCE_SECONDS, Syncer, Syncers
from knoot.machine import keys
from knoot.machine.home import Problem
from knoot.trust.graph import Pin, pin_of

MIN_FINGERPRINT_DIGITS = 16


class TrustHandlers(Struct):
    syncers: Syncers

    async def membership(self, request: api.GetMembership, call: Call) -> api.Membership:
        syncer, overview = await self._synced(request.team, call)
        return await syncer.between_rounds(lambda: _membership(syncer, overview))

    async def issue_voucher(self, request: api.IssueVoucher, call: Call) -> api.Voucher:
        syncer, overview = await self._synced(request.team, call)

        def issue() -> api.Voucher:
            rolls = syncer.account.rolls() if request.kind != "browser" else ()
            voucher = syncer.account.vouching.issue(request.kind, request.key_id, rolls)
            return api.Voucher(str(voucher), _membership(syncer, overview))

        return await syncer.between_rounds(issue)

    async def unvouched(self, request: api.ListUnvouched, call: Call) -> api.Candidates:
        syncer, overview = await self._synced(request.team, call)
        return api.Candidates(
            await syncer.between_rounds(lambda: candidates.unvouched(syncer, overview))
        )

    async def vouch(self, request: api.Vouch, call: Call) -> api.Candidate:
        syncer, overview = await self._synced(request.team, call)
        found = await syncer.between_rounds(lambda: candidates.by_key(syncer, overview))
        key = with_fingerprint(found, request.fingerprint, "`knoot approve` lists those that wait.")
        await vouch_for(syncer, key, found[key].kind)
        return found[key]

    async def pin(self, request: api.PinMember, call: Call) -> api.Pinned:
        pinned = api.Pinned()

        async def pin_in(syncer: Syncer) -> None:
            listed = (await syncer.current_overview()).keys
            await syncer.between_rounds(lambda: _pin(syncer, listed, request, pinned))

        outcomes = await asyncio.gather(*map(pin_in, self.syncers.tend()), return_exceptions=True)
        pinned.errors = [str(error) for error in outcomes if error]
        return pinned

    async def _synced(self, team: api.Team, call: Call) -> tuple[Syncer, Overview]:
        syncer = syncer_of(self.syncers, team, call)
        syncer.account.is_signing = True
        return syncer, await syncer.current_overview()


def syncer_of(syncers: Syncers, team: api.Team, call: Call) -> Syncer:
    relay = RelayAddress.parse(team.relay)
    return syncers.of(keys.choose(relay, team.name, keys.load(), call.variables))


def with_fingerprint(known: Iterable[str], typed: str, hint: str) -> str:
    digits = re.sub(r"[\W_]", "", typed.lower())
    if len(digits) < MIN_FINGERPRINT_DIGITS:
        raise Problem("That is too short to identify a device. Give its whole fingerprint.")
    for key in known:
        if fingerprint(key).replace("-", "").startswith(digits):
            return key
    raise Problem(f"No device here has that fingerprint. {hint}")


async def vouch_for(syncer: Syncer, key: str, kind: Kind) -> None:
    if key == syncer.account.device:
        raise Problem(
            "That is this machine, which is still waiting. Run the command on a machine that is "
            "approved."
        )
    await syncer.between_rounds(lambda: syncer.account.vouching.approve(key, kind))
    await syncer.round(PATIENCE_SECONDS)


def _membership(syncer: Syncer, overview: Overview) -> api.Membership:
    account = syncer.account
    groups = [account.group(room.id) for room in overview.rooms]
    return api.Membership(
        code=account.vouching.outcome,
        fingerprint=fingerprint(account.device),
        is_sealed=overview.provider == "mls",
        is_member=any(group.state.membership for group in groups),
        is_founder=any(group.state.founded for group in groups),
    )


def _pin(syncer: Syncer, listed: Sequence[Key], request: api.PinMember, result: api.Pinned) -> None:
    vouching, address = syncer.account.vouching, request.address
    browsers = (key for key, owner in vouching.listing.browsers.items() if owner == address)
    now = replace(pin_of(address, listed), browsers=frozenset(browsers))
    kept = now if request.is_new else vouching.graph.pins.get(address, Pin())
    present = now.devices | now.browsers
    if request.fingerprint:
        key = with_fingerprint(present, request.fingerprint, "Check it with its owner.")
        kept = kept.with_key(key, is_browser=key in now.browsers)
    vouching.pin(address, kept)
    theirs = vouching.graph.member(address)
    result.counted.extend(map(fingerprint, sorted(theirs)))
    result.unused.extend(x.label for x in listed if x.is_live and x.id in kept.unused)
    result.others.extend(map(fingerprint, sorted(present - theirs)))
