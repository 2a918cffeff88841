"""Clients that connect and never read, of the daemon and of the relay."""

import select
import socket
from contextlib import ExitStack, suppress

import pytest
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from knoot.api.mail import ReadInbox, SendMail
from knoot.api.sessions import Who
from knoot.relay.subscriber import MAX_BACKLOG_BYTES
from tests.support.crowd import SECONDS, holds, is_refused, line_to, request
from tests.support.socket_client import ANNOUNCE, Client, claim
from tests.support.world import eventually

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"


def is_hung_up(line):
    """Without reading from it."""
    poll = select.poll()
    poll.register(line, select.POLLHUP)
    return bool(poll.poll(0))


def test_the_daemon_hangs_up_on_them_and_keeps_their_mail(team, repo, ash, bo, monkeypatch):
    holds(team, ash, AUTH)
    letters = [f"{number} {'x' * 6000}" for number in range(60)]  # more than a socket holds
    for text in letters:
        with request(repo, SendMail("ash", text)) as line:
            assert b'{"result"' in line.recv(2**16)
    with ExitStack() as stack, monkeypatch.context() as patched:
        patched.setattr("knoot.daemon.server.CLIENT_SECONDS", 1)
        mute = stack.enter_context(line_to(repo.machine))
        deaf = stack.enter_context(request(repo, Who()))
        full = stack.enter_context(request(repo, ReadInbox(), ash.id))
        is_refused(bo, AUTH)
        eventually(lambda: all(map(is_hung_up, (mute, deaf, full))), SECONDS)
    unread = repo.report("inbox", KNOOT_SESSION=ash.id)
    assert [x["text"] for x in unread if x["kind"] == "message"] == letters


def subscribe_and_stop_reading(world, team):
    line = world.enter_context(socket.socket())
    line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    line.settimeout(SECONDS)
    line.connect(("127.0.0.1", team.relay.port))
    client = ClientProtocol(parse_uri(f"{team.relay.url}?repo={team.repo_id}"))
    opening = client.connect()
    opening.headers["Authorization"] = f"Bearer {team.key}"
    client.send_request(opening)
    for hello in (b"", b'{"type": "hello", "version": 1, "machine": "deaf", "run": "deaf"}'):
        if hello:
            client.send_text(hello)
        line.sendall(b"".join(client.data_to_send()))
        while not client.events_received():
            client.receive_data(line.recv(4096))
    return line


def test_the_relay_drops_one_and_serves_the_others(world, team):
    deaf = subscribe_and_stop_reading(world, team)
    writer, sent = Client(world, team), 0
    writer.settle(ANNOUNCE)
    paths = [f"{number}/{'x' * 3000}" for number in range(200)]
    while sent < MAX_BACKLOG_BYTES + 6 * 2**20:  # and what the kernel holds
        for command in (claim(*paths), {"type": "release", "session": "s", "reason": "released"}):
            assert len(writer.settle(command)["events"]) == len(paths)
            sent += sum(map(len, paths))
    writer.socket.close_timeout = 0  # it has not read all that it was sent either

    received = b""
    with suppress(ConnectionResetError):
        while b"too far behind" not in received[-200:] and (more := deaf.recv(2**20)):
            received += more
    assert 0 < len(received) < sent - MAX_BACKLOG_BYTES
