import pytest

from knoot.core import handles, receipts
from knoot.core.commands import End, Refused, Send
from knoot.core.mail import MAX_UNREAD
from tests.support.log import Log

ANA, BO, EVE = "ana@example.com", "bo@example.com", "eve@example.com"
HI = [("message", "hi")]


@pytest.fixture
def log():
    log = Log(members=[ANA, BO, EVE])
    log.join("one", name="ash")
    log.join("two", name="ash")
    log.join("sender", name="cy")
    return log


def send(log, to, text="hi"):
    log.run(Send(session="sender", name="cy", to=to, text=text))


def test_handles_are_numbered_and_reused(log):
    assert [log.handle("one"), log.handle("two")] == ["ash", "ash-2"]
    log.run(End(session="one"))
    log.join("three", name="ash")
    assert log.handle("three") == "ash"


@pytest.mark.parametrize(
    ("to", "reached"),
    [
        ("ash", ["one", "two"]),
        ("@Ash", ["one", "two"]),
        ("ash-1", ["one"]),
        ("ash-2", ["two"]),
        ("all", ["one", "two"]),
        (ANA, ["one", "two"]),
    ],
)
def test_addressing(log, to, reached):
    send(log, to)
    assert [x for x in ("one", "two", "sender") if log.letters(x) == HI] == reached


def receipt(log, to):
    send(log, to)
    return " ".join(receipts.sent(to, receipts.delivery(log.state, log.events[-1])))


@pytest.mark.parametrize("names", [["dev", "dev"], ["dev-2", "dev-2"], ["Dev", "Dev", "dev-1"]])
def test_every_session_can_be_reached_alone(log, names):
    for number, name in enumerate(names):
        log.join(str(number), name=name)
    for number in map(str, range(len(names))):
        assert receipt(log, handles.of_one(log.state, log.handle(number))).startswith("Sent to")
        assert log.events[-1].mailboxes == [f"d/{number}"]


def test_the_receipt_says_who_gets_it(log):
    assert receipt(log, "ash-1") == "Sent to ash."
    assert receipt(log, "ash") == (
        "Sent to ash, ash-2. ash reaches every session with that name. "
        "To reach only one, use ash-1."
    )
    assert receipt(log, "Bo") == "Bo is away. The message waits for their next session."
    left = "ash-2 has left. The message waits for the next session that ash starts."
    send(log, "ash-2")
    unread = log.events[-1]
    log.run(End(session="two"))
    assert receipts.sent("ash-2", receipts.delivery(log.state, unread)) == [left]
    assert receipt(log, "ash-2") == left


def test_a_session_is_not_told_that_it_has_left(log):
    with pytest.raises(Refused, match="cy-1 is this session"):
        send(log, "cy-1")


def test_unknown_recipient_is_refused_with_the_known_ones(log):
    with pytest.raises(Refused, match=r'called "zed".*all, ash, ash-2.*bo@example.com'):
        send(log, "zed")


def test_mail_waits_for_someone_away(log):
    send(log, "ash-2")
    log.run(End(session="two"))
    log.run(End(session="one"))
    send(log, "ash", "later")
    log.join("three", name="ash")
    assert log.letters("three") == [*HI, ("message", "later")]


def test_mail_for_a_handle_that_left_does_not_go_to_its_namesake(log):
    log.run(End(session="two"))
    send(log, "ash-2")
    log.join("two", name="ash")
    assert (log.letters("one"), log.letters("two")) == ([], HI)


def test_mail_waits_for_a_member_who_has_never_been_here(log):
    send(log, "bo")
    log.join("bos", name="root", author=BO)
    assert log.letters("bos") == HI


def test_a_label_never_receives_another_members_mail(log):
    log.run(End(session="one"))
    log.run(End(session="two"))
    send(log, "ash")
    for label in ("ash", "bo", "all"):
        log.join(label, name=label, author=EVE)
        assert log.handle(label) not in (label, "ash-2")
    send(log, "ash")
    send(log, "bo")
    assert [log.letters(x) for x in ("ash", "bo", "all")] == [[], [], []]
    send(log, log.handle("ash"))
    assert log.letters("ash") == HI


def test_a_name_with_a_number_takes_nobodys_handle(log):
    log.join("odd", name="ash-2", author=EVE)
    send(log, "ash-2")
    assert (log.letters("two"), log.letters("odd")) == (HI, [])


@pytest.mark.parametrize(
    ("text", "why"), [(" \x1b[0m", "empty"), ("界" * 2400, "limit is 7,000"), ('"' * 1800, "limit")]
)
def test_bad_text_is_refused(log, text, why):
    with pytest.raises(Refused, match=why):
        send(log, "ash", text)


def test_a_full_mailbox_refuses_and_drops_nothing(log):
    for number in range(MAX_UNREAD):
        send(log, "ash-2", str(number))
    with pytest.raises(Refused, match="unread"):
        send(log, "ash-2")
    assert len(log.letters("two")) == MAX_UNREAD
