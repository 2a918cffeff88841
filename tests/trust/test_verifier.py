"""What only a relay that has been changed could put before a bot."""

import asyncio
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from knoot.core.commands import Context
from knoot.core.durations import NEVER
from knoot.core.proofs import Proof, digest
from knoot.core.teamwork import roster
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
    nobody = Context(now=NEVER, id="", author="", device="")
    replica = SimpleNamespace(repo="repo", state=room.state, context=lambda: nobody)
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


@pytest.mark.parametrize(
    ("deed", "text", "about", "is_shown"),
    [
        ("say", "Yes", "a1.1", True),
        ("say", "@bot yes", "a1.1", True),
        ("say", "Yes", "", False),
        ("say", "Yes", "a2.1", False),
        ("say", "@other yes", "a1.1", False),
        ("ask", "Yes", "a1.1", False),
    ],
)
def test_a_message_is_an_answer_only_if_it_was_signed_as_one(listener, deed, text, about, is_shown):
    checker, me = listener
    to, proofs = Actor("away", "cy", "cy@example.com"), (signed(CY, deed, text, about=about),)
    question = Question("a1.1", 1, to, "Ready?", outcome="answered", reply=text, proofs=proofs)
    by = roster.of_session(me)
    ask = Ask(id="a1", by=by, thread="t1", cause=Cause(), deadline=None, questions=[question])
    screened = asyncio.run(screening.replies(checker, ask, {}))
    assert screened.questions[0].reply == text * is_shown


@pytest.mark.parametrize("deed", ["say", "reply"])
def test_an_answer_starts_a_turn_only_of_the_bot_that_asked(listener, deed):
    checker, me = listener
    proofs = [signed(OWNER, deed, "Yes", about="a1.1")]
    assert checker.why_not_message(proofs, "Yes", "", me) == verifier.MOVED
    checker.syncer.account.turns.note_ask(me.key, "a1")
    assert checker.why_not_message(proofs, "Yes", "", me) == ""
