"""Which accounts a gateway may speak for, and who is to answer what it passes on."""

import pytest
from msgspec.structs import replace

from knoot.core.commands import Evict, Refused
from knoot.core.gateway_state import Via
from knoot.core.proofs import digest
from knoot.core.teamwork import commands as c
from knoot.core.teamwork import gateways
from tests.support.teamwork import GUEST, Room

PLACE = {"platform": "slack", "channel": "C1"}


@pytest.fixture
def room():
    made = Room()
    made.do(c.JoinChannel, "ana", label="#dev", **PLACE)
    return made


def offer(room, code="code"):
    room.do(c.OfferLink, "gus", check=digest(gateways.secret_of(code)))


def link(room, account="U1", code="code"):
    fields = {"account": account, "label": "Gus", "key": "k", "secret": gateways.secret_of(code)}
    room.do(c.LinkAccount, "ana", platform="slack", **fields)


def forward(room, text="Hello", account="U1", audience="thread", thread=""):
    via = Via("slack", "C1", "1", "1", account, audience)
    room.run(c.Say(name="gus", text=text, via=via, thread=thread))
    return next(x for x in reversed(room.events) if x.type == "posted")


def test_an_account_is_a_members_only_by_their_own_fresh_unused_code(room):
    with pytest.raises(Refused, match="not linked to a member"):
        forward(room)
    offer(room)
    with pytest.raises(Refused, match="wrong, used or too old"):
        link(room, code="guess")
    link(room)
    assert forward(room).by.author == GUEST
    with pytest.raises(Refused, match="wrong, used or too old"):
        link(room, "U2")
    offer(room)
    room.wait(minutes=10)
    with pytest.raises(Refused, match="wrong, used or too old"):
        link(room, "U2")


@pytest.mark.parametrize("end", ["unlinked", "linked anew", "left the team", "removed", "revoked"])
def test_a_link_ends(room, end):
    offer(room)
    link(room)
    forward(room)
    if end == "unlinked":
        room.do(c.UnlinkAccounts, "gus")
    elif end == "linked anew":
        offer(room)
        link(room, "U2")
    elif end == "left the team":
        room.members -= {GUEST}
    elif end == "removed":
        room.do(c.LeaveChannel, "ana", **PLACE)
    else:
        room.run(Evict(key_id="d"))
    with pytest.raises(Refused, match="not linked to a member"):
        forward(room)


def test_a_key_that_ends_takes_only_its_own_links(room):
    offer(room)
    link(room)
    offer(room)
    room.state.gateways.offers[GUEST] = replace(room.state.gateways.offers[GUEST], key_id="other")
    assert room.run(Evict(key_id="other")) == ["accounts_unlinked"]
    assert room.state.gateways.offers == {}
    assert forward(room).by.author == GUEST


def test_talk_in_a_channel_is_for_a_listener_only_if_it_is_to_the_app(room):
    offer(room)
    link(room)
    room.listen("docs")
    thread = forward(room).thread
    forward(room, thread=thread)
    assert room.contenders() == []
    forward(room, audience="listeners", thread=thread)
    assert room.take("docs")
    room.do(c.Reply, "docs", text="Here")
    forward(room, audience="nobody", thread=thread)
    assert room.contenders() == []
    forward(room, thread=thread)
    assert room.contenders() == ["docs"]
