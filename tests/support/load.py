"""Clients that claim one file after another, and remember what was acknowledged."""

import itertools
import threading
import uuid
from contextlib import ExitStack, contextmanager, suppress

from websockets.exceptions import WebSocketException

from tests.support.socket_client import ANNOUNCE, Client, claim

MOST_CLAIMS = 5_000  # each


@contextmanager
def writing(team, relays):
    """One client for each relay that is named. Yields a growing dictionary: paths by position.

    A client whose connection breaks stops.
    """
    acknowledged, is_over = {}, threading.Event()

    def write(relay):
        name = uuid.uuid4().hex[:8]
        with suppress(WebSocketException, OSError), ExitStack() as stack:
            client = Client(stack, team, name, relay)
            client.settle(ANNOUNCE)
            for number in itertools.takewhile(lambda _: not is_over.is_set(), range(MOST_CLAIMS)):
                [event] = client.settle(claim(f"{name}/{number}"))["events"]
                acknowledged[event["seq"]] = event["path"]
                is_over.wait(0.02)

    threads = [threading.Thread(target=write, args=[relay]) for relay in relays]
    for thread in threads:
        thread.start()
    try:
        yield acknowledged
    finally:
        is_over.set()
        for thread in threads:
            thread.join()


def assert_whole(events, acknowledged):
    assert [event["seq"] for event in events] == [*range(1, len(events) + 1)]
    assert acknowledged
    assert {seq: events[seq - 1].get("path") for seq in acknowledged} == acknowledged
