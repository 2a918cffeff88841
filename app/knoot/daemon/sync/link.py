"""The WebSocket to a relay, kept up for as long as it is wanted."""

import asyncio
import logging
import random
from contextlib import suppress
from enum import StrEnum
from typing import Any, Protocol

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from knoot.core import wire
from knoot.core.address import RelayAddress
from knoot.core.checkup import Fault
from knoot.core.text import one_line
from knoot.daemon.clock import uptime
from knoot.daemon.sync.mirror import OutOfStep
from knoot.machine import local_relay, proxies, tls
from knoot.machine.keys import Access
from knoot.machine.relay_api import NO_ACCESS, diagnose, error_sentence
from knoot.shim.service import Service

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.1
LAST_RETRY_SECONDS = 5.0
REFUSED_RETRY_SECONDS = 30.0
RELAY_START_SECONDS = 10.0
PROXY_SECONDS = 10.0
# An attempt that failed this fast can be repeated for each hook without anyone noticing.
QUICK_FAILURE_SECONDS = 0.05
# Pings end a silent connection sooner than this, unless this machine has been asleep.
ASLEEP_SECONDS = 25.0
SILENT_SECONDS = 1.0
TOO_OLD = "the relay is of a later release; upgrade knoot on this machine"


class Health(StrEnum):
    CONNECTING = "connecting"
    ONLINE = "online"
    UNREACHABLE = "unreachable"
    REFUSED = "key refused"
    OVER_QUOTA = "over quota"


class Peer(Protocol):
    """The replica, as the link sees it."""

    async def converse(self) -> None:
        """Runs for the life of each connection."""

    def received(self, frame: bytes) -> None: ...

    def lost(self) -> None: ...


class _TooOld(Exception):
    pass


class _Typed(msgspec.Struct):
    type: str = ""


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        return exc  # we dial the relay that was joined, and no other


class Link:
    def __init__(self, access: Access, repo: str, peer: Peer) -> None:
        self.access = access
        self.health = Health.CONNECTING
        self.fault: Fault = ""
        self.detail = ""
        self.is_worth_waiting = True
        self._relay_started = -RELAY_START_SECONDS
        self._relay_expected_by: float | None = None  # set once in an outage
        self._repo = repo
        self._peer = peer
        self._socket: ClientConnection | None = None
        self._unsent: list[wire.Frame] = []
        self._takes_batches = False
        self._heard = uptime()
        self._hurry = asyncio.Event()
        self._settled = asyncio.Event()
        self._task: asyncio.Task[None] | None = asyncio.create_task(self._keep_up())

    @property
    def is_open(self) -> bool:
        return self._socket is not None and not self._socket.transport.is_closing()

    @property
    def is_starting_relay(self) -> bool:
        return uptime() < (self._relay_expected_by or 0)

    def send(self, frame: wire.Frame) -> None:
        """Writes at once, in order, and waits for nothing: the outbox bounds what is in flight."""
        self._unsent.append(frame)
        self._flush()

    def send_soon(self, request: wire.Request) -> None:
        """Once the hook that is running has answered, with all else that it sends."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(request)

    def _flush(self) -> None:
        frames, self._unsent = self._unsent, []
        if frames and self._socket and self.is_open:
            with suppress(WebSocketException):
                for frame in wire.pack(frames) if self._takes_batches else frames:
                    self._socket.protocol.send_text(wire.encode(frame))
                self._socket.send_data()

    def established(self) -> None:
        self.health, self.fault, self.detail = Health.ONLINE, "", ""
        self.is_worth_waiting, self._relay_expected_by = True, None
        self._settled.set()

    def hang_up(self, why: str) -> None:
        self.health, self.detail, self.is_worth_waiting = Health.UNREACHABLE, why, False
        self.fault = ""
        if self._socket is not None:
            self._socket.transport.abort()
            self._socket = None

    async def attempt(self, patience: float) -> None:
        """Try now and wait for the result. One wait in vain is the last until the relay is back."""
        self._hurry.set()
        self._settled.clear()
        try:
            async with asyncio.timeout(patience):
                await self._settled.wait()
        except TimeoutError:
            self.is_worth_waiting = False

    def hurry(self) -> None:
        if self.health is not Health.REFUSED:
            self._hurry.set()

    def notice_sleep(self) -> None:
        """After a sleep the connection is usually dead, and does not say so.

        A hook would spend all its patience on it, and then be let through with the relay in reach.
        """
        if self.health is Health.ONLINE and uptime() - self._heard > ASLEEP_SECONDS:
            self._start_afresh("a sleep")

    def notice_silence(self) -> None:
        """A record is overdue. If nothing else is coming either, the connection is dead."""
        if self.health is Health.ONLINE and uptime() - self._heard > SILENT_SECONDS:
            self._start_afresh("a silence")

    def _start_afresh(self, cause: str) -> None:
        """The next hook waits for the new connection, since the relay may well be in reach."""
        log.info("%s: connecting afresh after %s", self.access.relay, cause)
        self.close()
        self._peer.lost()
        self.health, self.detail, self.is_worth_waiting = Health.CONNECTING, "", True
        self._task = asyncio.create_task(self._keep_up())

    def close(self) -> None:
        self.hang_up("closed")
        if self._task:
            self._task.cancel()
            self._task = None

    async def _keep_up(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while True:
            began = uptime()
            try:
                await self._connect()
            except Exception as error:
                if self._task is not asyncio.current_task():
                    return  # closed: a task group that is failing drops a cancellation
                was_online = self.health is Health.ONLINE
                self._diagnose(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)
                is_quick = uptime() - began < QUICK_FAILURE_SECONDS
                self.is_worth_waiting = was_online or is_quick or self.fault == "deleted"
            self._peer.lost()
            self._settled.set()
            self._hurry.clear()
            is_long_lived = uptime() - began > LAST_RETRY_SECONDS
            if is_long_lived or self.is_starting_relay:
                pause = FIRST_RETRY_SECONDS
            wait = REFUSED_RETRY_SECONDS if self.health is Health.REFUSED else pause
            with suppress(TimeoutError):
                async with asyncio.timeout(wait * random.uniform(0.5, 1)):
                    await self._hurry.wait()
            pause = min(2 * pause, LAST_RETRY_SECONDS)

    async def _connect(self) -> None:
        relay, token = self.access.relay, self.access.token
        tls.warn_if_exposed(relay)
        socket = self._socket = await _Connect(
            f"{relay.ws}?repo={self._repo}",
            additional_headers={"Authorization": f"Bearer {token}"},
            ssl=tls.context(tls.files_for(relay)) if relay.secure else None,
            compression=None,
            ping_interval=None,  # the replica's own pings also tell it the relay's time
            max_size=256 * 2**20,
            **await _route(relay),
        )
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._peer.converse())
                while True:
                    frame = await socket.recv(decode=False)
                    if self.health is not Health.ONLINE and (welcome := _welcome_in(frame)):
                        self._takes_batches = welcome.version >= wire.BATCHES_SINCE
                    if self._socket is socket:
                        self._heard = uptime()
                        self._peer.received(frame)
        finally:
            socket.transport.abort()
            if self._socket is socket:
                self._socket = None

    def _diagnose(self, error: BaseException) -> None:
        before = self.health, self.detail
        unexplained = Health.UNREACHABLE, self.fault, self.detail or "connection lost"
        self.health, self.fault, self.detail = _explain(self.access.relay, error) or unexplained
        if (self.health, self.detail) != before:
            log.info("%s: %s (%s)", self.access.relay, self.health, self.detail)
        if isinstance(error, ConnectionRefusedError):
            self._start_local_relay()

    def _start_local_relay(self) -> None:
        """After a reboot, the relay that `knoot up` set up comes back with the first hook."""
        relay = local_relay.load()
        if relay is None or relay.address != self.access.relay:
            return
        # One that fails at once must not be started in a loop.
        if uptime() - self._relay_started > RELAY_START_SECONDS:
            self._relay_started = uptime()
            with suppress(OSError):
                relay.start()
        if Service("relay").running() is None:
            self._relay_expected_by = 0
        elif self._relay_expected_by is None:
            self._relay_expected_by = uptime() + RELAY_START_SECONDS


async def _route(relay: RelayAddress) -> dict[str, Any]:
    """The options that take a connection through the relay's proxy, if it has one."""
    proxy = proxies.for_relay(relay)
    if proxy and proxy.is_socks:
        return {"sock": await asyncio.to_thread(proxy.tunnel, relay, PROXY_SECONDS)}
    return {"proxy": proxy.url if proxy else None}


def _welcome_in(frame: bytes) -> wire.Welcome | None:
    """Other frames that we cannot read are skipped. Without this one the mirror is worthless."""
    if msgspec.json.decode(frame, type=_Typed).type != "welcome":
        return None
    try:
        return msgspec.json.decode(frame, type=wire.Welcome)
    except msgspec.ValidationError:
        raise _TooOld(TOO_OLD) from None


def _explain(relay: RelayAddress, error: BaseException) -> tuple[Health, Fault, str] | None:
    if isinstance(error, InvalidStatus):
        status = error.response.status_code
        sentence = error_sentence(error.response.body)
        if status == 404 and sentence:
            return Health.REFUSED, "no_access", NO_ACCESS
        if status in (401, 403) and sentence:
            return Health.REFUSED, "", sentence
        if status == wire.OVER_QUOTA and sentence:
            return Health.OVER_QUOTA, "", sentence
        return Health.UNREACHABLE, "", sentence or f"HTTP {status}"
    if isinstance(error, ConnectionClosed):
        if error.rcvd is None or not error.rcvd.reason:
            return None
        if error.rcvd.code == wire.NO_ACCESS:
            return Health.REFUSED, "no_access", NO_ACCESS
        if error.rcvd.code == wire.STAYS_DELETED:
            return Health.REFUSED, "deleted", one_line(error.rcvd.reason)
        is_refusal = error.rcvd.code in (wire.KEY_REFUSED, wire.WRONG_TEAM)
        health = Health.REFUSED if is_refusal else Health.UNREACHABLE
        return health, "", one_line(error.rcvd.reason)
    if isinstance(error, ConnectionRefusedError):
        return Health.UNREACHABLE, *diagnose(relay, "connection refused")
    if not isinstance(error, OSError | WebSocketException | OutOfStep | _TooOld):
        log.warning("dropped the connection", exc_info=error)
    return Health.UNREACHABLE, *diagnose(relay, error)
