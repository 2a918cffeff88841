import pytest
from websockets.frames import Frame, Opcode

from knoot.core import wire
from knoot.relay import framing
from knoot.relay.subscriber import MAX_BACKLOG_BYTES, Subscriber


class Unread:
    backlog_bytes = 0

    def push(self, frame):
        self.backlog_bytes += len(frame)

    def hang_up(self, code, reason):
        pass


def test_a_subscriber_that_never_reads_is_dropped():
    subscriber = Subscriber(None, "key", wire.Identity("t", "a", "d"), "run", Unread())
    subscriber.push(bytes(MAX_BACKLOG_BYTES))
    subscriber.push(b"x")
    assert subscriber.closed_with is None
    subscriber.push(b"x")
    assert subscriber.closed_with[0] == wire.TOO_SLOW


def test_an_event_from_a_later_release_keeps_its_place():
    later = b'{"type": "task_added", "seq": 7, "ts": "2030-01-01T00:00:00Z", "author": "a", "x": 1}'
    assert [event.seq for event in wire.decode_events([later])] == [7]


@pytest.mark.parametrize("size", [0, 1, 125, 126, 127, 2**16 - 1, 2**16])
def test_messages_are_framed_as_the_websockets_library_frames_them(size):
    frame = Frame(Opcode.TEXT, message := (b"abc" * size)[:size])
    assert framing.text_frame(message) == frame.serialize(mask=False)
    sent = bytearray(frame.serialize(mask=True))
    header, payload = framing.measure(sent + b"next")
    assert (header + payload, framing.message_in(sent, header)) == (len(sent), message)
    assert all(sum(framing.measure(sent[:cut])) > cut for cut in range(2, header))


@pytest.mark.parametrize(
    "sent",
    [
        Frame(Opcode.TEXT, b"unmasked").serialize(mask=False),
        Frame(Opcode.TEXT, b"a fragment", fin=False).serialize(mask=True),
        Frame(Opcode.PING, b"").serialize(mask=True),
        b"\xc1\x80mask",  # compressed, which was never agreed
    ],
    ids=["unmasked", "fragment", "ping", "compressed"],
)
def test_any_other_frame_is_left_to_the_library(sent):
    header, payload = framing.measure(bytearray(sent))
    assert (header + payload, framing.message_in(bytearray(sent), header)) == (len(sent), None)
