from knoot.core import wire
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
