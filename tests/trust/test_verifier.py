"""What only a relay that has been changed could put before a bot."""

import asyncio
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from knoot.core.proofs import Proof, digest
from knoot.core.teamwork_state import Actor, Ask, Cause, Question
from knoot.daemon.bots import screening
from knoot.daemon.trust import verifier
from knoot.trust import signing
from knoot.trust.graph import Pin, TrustGraph
from knoot.trust.turns import Turns
from tests.support.teamwork import Room

OWNER, CY, MALLORY = (bytes([number]) * 32 for number in range(3))


def signed(seed, deed, text, **fields):
    proof = Proof(deed, digest(text), at=round(time.time()), is_person=True, **fields)
    proof = replace(proof, signer=signing.public_key(seed))
    return replace(proof, signature=signing.sign(proof.statement("repo"), seed))


@pytest.fixture
def listener(tmp_path):
    room = Room("bot")
    pins = {
        f"{name}@example.com": Pin(frozenset([signing.public_key(seed)]))
        for name, seed in (("cy", CY), ("mallory", MALLORY))
    }
    vouching = SimpleNamespace(graph=TrustGraph(pins=pins), acquaintances=set())
    account = SimpleNamespace(
        vouching=vouching, device=signing.public_key(OWNER), turns=Turns(tmp_path / "turns")
    )
    account.pins = SimpleNamespace(names={})
    replica = SimpleNamespace(repo="repo", state=room.state, context=lambda: None)
    syncer = SimpleNamespace(account=account, doubted={"": None})
    return verifier.Verifier(syncer, replica, ()), next(iter(room.state.sessions.values()))


def test_a_message_with_two_proofs_cannot_be_counted_by_one_and_run_by_the_other(listener):
    checker, me = listener
    first, second = (signed(OWNER, "say", "go", id=unique) for unique in "ab")
    assert checker.why_not_message([first], "go", "", me) == ""
    assert checker.why_not_message([first, second], "go", "", me) == verifier.UNSIGNED


@pytest.mark.parametrize(("name", "seed", "shown"), [("cy", CY, "Yes"), ("mallory", MALLORY, "")])
def test_a_question_to_an_address_is_answered_by_nobody_else(listener, name, seed, shown):
    to = Actor("away", name, f"{name}@example.com")
    proofs = (signed(seed, "reply", "Yes", about="a1.1"),)
    question = Question("a1.1", 1, to, "Ready?", outcome="answered", reply="Yes", proofs=proofs)
    ask = Ask(id="a1", by=to, thread="t1", cause=Cause(), deadline=None, questions=[question])
    screened = asyncio.run(screening.replies(listener[0], ask, {"a1.1": "cy@example.com"}))
    assert screened.questions[0].reply == shown
