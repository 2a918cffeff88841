"""Joining channels to the chat, and linking their accounts to members."""

from datetime import timedelta

from knoot.core.commands import Context, Refused
from knoot.core.events import Event
from knoot.core.gateway_state import Gateway, Link, Offer, Via
from knoot.core.proofs import digest
from knoot.core.state import State
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import events as e
from knoot.core.text import one_line, word

MAX_CHANNELS = 20
CODE_LIFETIME = timedelta(minutes=10)
BAD_CODE = "That code is wrong, used or too old. Get a new one with `knoot gateway link`."


def secret_of(code: str) -> str:
    """What the relay is shown. The code cannot be worked out from it, to be used again."""
    return digest(f"knoot link {code}")


def keeper(state: State, platform: str, channel: str) -> Gateway | None:
    return state.gateways.channels.get(f"{platform} {channel}")


def join(state: State, command: c.JoinChannel, context: Context) -> list[Event]:
    """One machine serves a channel, or everything would be said there twice."""
    before = keeper(state, command.platform, command.channel)
    if before and before.author != context.author:
        raise Refused(
            f"{word(before.author)} has a gateway for that channel already. Use theirs, with "
            "`knoot gateway link`, or ask them to run `knoot gateway rm`."
        )
    if not before and len(state.gateways.channels) >= MAX_CHANNELS:
        raise Refused(f"This repository has {MAX_CHANNELS} gateways. Remove one first.")
    label = one_line(command.label)
    gateway = Gateway(command.platform, command.channel, label, context.author, context.device)
    return [] if gateway == before else [e.ChannelJoined(gateway=gateway)]


def leave(state: State, command: c.LeaveChannel, context: Context) -> list[Event]:
    found = keeper(state, command.platform, command.channel)
    return [e.ChannelLeft(gateway=found)] if found and found.device == context.device else []


def key_ids(state: State) -> set[str]:
    """The device keys that something here rests on."""
    known = state.gateways
    made = [*(x.key_id for x in known.links), *(x.key_id for x in known.offers.values())]
    return {*made, *(x.device.partition(".")[0] for x in known.channels.values())}


def evict(state: State, key_id: str) -> list[Event]:
    known = state.gateways
    ended = (x for x in known.channels.values() if x.device.partition(".")[0] == key_id)
    events: list[Event] = [e.ChannelLeft(gateway=gateway) for gateway in ended]
    members = {x.member for x in known.links if x.key_id == key_id}
    members |= {member for member, x in known.offers.items() if x.key_id == key_id}
    return events + [e.AccountsUnlinked(member=member, key_id=key_id) for member in sorted(members)]


def offer(state: State, command: c.OfferLink, context: Context) -> list[Event]:
    if not state.gateways.channels:
        raise Refused("This repository has no gateway. Add one with `knoot gateway add`.")
    key_id = context.device.partition(".")[0]
    made = Offer(command.check, context.now + CODE_LIFETIME, key_id, command.proofs[:1])
    return [e.LinkOffered(offer=made)]


def offered(state: State, secret: str, context: Context) -> tuple[str, Offer]:
    """With the member who made it."""
    for member, each in state.gateways.offers.items():
        if each.check == digest(secret) and each.expires > context.now:
            return member, each
    raise Refused(BAD_CODE)


def link(state: State, command: c.LinkAccount, context: Context) -> list[Event]:
    member, made = offered(state, command.secret, context)
    channels, place = state.gateways.channels.values(), (context.device, command.platform)
    if not any((x.device, x.platform) == place for x in channels):
        raise Refused("This machine has no such gateway. Add one with `knoot gateway add`.")
    account = command.account, one_line(command.label)
    linked = Link(member, *place, *account, made.key_id, command.key, command.proofs[:1])
    return [e.AccountLinked(link=linked)]


def unlink(state: State, command: c.UnlinkAccounts, context: Context) -> list[Event]:
    theirs = [x for x in state.gateways.links if x.member == context.author]
    if not theirs and context.author not in state.gateways.offers:
        raise Refused("No account is linked to you here.")
    return [e.AccountsUnlinked(member=context.author)]


def links_at(state: State, device: str, platform: str) -> dict[str, Link]:
    """By account."""
    links = state.gateways.links
    return {x.account: x for x in links if (x.device, x.platform) == (device, platform)}


def member_behind(state: State, via: Via, context: Context) -> str:
    found = links_at(state, context.device, via.platform).get(via.account)
    is_member = found and (found.member in context.members or not context.members)
    if not (found and is_member):
        raise Refused(
            "That account is not linked to a member. Its owner can link it with `knoot gateway "
            "link`."
        )
    return found.member


def apply(state: State, event: e.TeamEvent) -> None:
    gateways = state.gateways
    match event:
        case e.ChannelJoined(gateway=joined):
            gateways.channels[f"{joined.platform} {joined.channel}"] = joined
            _drop_idle_links(state)
        case e.ChannelLeft(gateway=left):
            del gateways.channels[f"{left.platform} {left.channel}"]
            _drop_idle_links(state)
        case e.LinkOffered():
            gateways.offers[event.author] = event.offer
        case e.AccountLinked(link=new):
            del gateways.offers[new.member]
            gateways.links = [*(x for x in gateways.links if not _gives_way(x, new)), new]
        case e.AccountsUnlinked():
            _unlink(state, event)
        case _ if isinstance(event, e.PassedOn):
            gateways.said = event.seq


def _unlink(state: State, event: e.AccountsUnlinked) -> None:
    def stays(member: str, key_id: str) -> bool:
        return member != event.member or event.key_id not in ("", key_id)

    known = state.gateways
    known.offers = {member: x for member, x in known.offers.items() if stays(member, x.key_id)}
    known.links = [x for x in known.links if stays(x.member, x.key_id)]


def _gives_way(old: Link, new: Link) -> bool:
    """At one gateway a member has one account, and an account one member."""
    is_there = (old.device, old.platform) == (new.device, new.platform)
    return is_there and (old.member == new.member or old.account == new.account)


def _drop_idle_links(state: State) -> None:
    served = {(x.device, x.platform) for x in state.gateways.channels.values()}
    state.gateways.links = [x for x in state.gateways.links if (x.device, x.platform) in served]
