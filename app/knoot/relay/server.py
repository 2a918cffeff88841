"""Running the relay under uvicorn."""

import gc
import logging
import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import cast

import uvicorn
from fastapi import FastAPI
from pydantic import SecretStr

from knoot import __version__
from knoot.core.address import BadAddress, RelayAddress
from knoot.core.wire import MAX_FRAME_BYTES
from knoot.relay import bodies, operator_links
from knoot.relay.app import create_app
from knoot.relay.database import Database
from knoot.relay.errors import Trouble
from knoot.relay.operating import logs, notes, replication, restoring, upgrading
from knoot.relay.settings import Settings
from knoot.relay.sockets import Socket
from knoot.relay.storage import opening
from knoot.relay.storage.sqlite import SqliteDatabase
from knoot.relay.teams import quotas

log = logging.getLogger(__name__)

# Longer than Caddy's two minutes, or it would send requests into connections as we close them.
KEEP_ALIVE_SECONDS = 130
GRACE_SECONDS = 2  # for requests that are under way
STOP_SECONDS = 4.5
SWITCH_SECONDS = 0.0001
FILES = 65_536
_LOOPBACK_OF_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(
    host: str,
    port: int,
    location: str,
    extend: Callable[[FastAPI], None],
    token_for: Callable[[RelayAddress], tuple[str, str]],
) -> None:
    """Run until stopped by a signal. Raises Trouble.

    `extend` adds the console. `token_for` gives the operator's token if none is set, and a warning.
    """
    settings = Settings.from_environment()
    logs.set_up(settings.log_format, settings.secrets)
    _allow_many_sockets()
    with opening.reaching(location) as database, opening.claiming(database):
        restoring.refuse_to_start_empty(database, settings.replica)
        upgrading.make_current(database)
        if isinstance(database, SqliteDatabase):
            bodies.compact(database)
        with _listen(host, port) as listener, replication.replicating(database, settings):
            address = RelayAddress(secure=False, host=host, port=listener.getsockname()[1])
            reachable = _as_dialled(address)
            base = settings.public_url or reachable.http
            _store_settings(database, settings, base)
            facts = {"version": __version__, "database": database.name}
            log.info("knoot relay is listening on %s", address.http, extra=facts)
            log.info("the console is at %s/app", base)
            if not (knows_token := settings.relay_token is not None):
                token, warning = token_for(reachable)
                settings.relay_token = SecretStr(token)
                if warning:
                    log.warning(warning)
            operator_links.print_links(database, settings, base, knows_token=knows_token)
            extend(app := create_app(database, settings))
            app.add_middleware(logs.recording_requests)
            _shorten_pauses()
            _Server(_config(app, settings)).run(sockets=[listener])
    log.info("knoot relay has stopped")


def _allow_many_sockets() -> None:
    """Most systems start a process at 1,024 files, and let it ask for more."""
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = FILES if most == resource.RLIM_INFINITY else min(most, FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, wanted), most))


def _shorten_pauses() -> None:
    """A pause holds up every connection. So collect often, and skip what was imported."""
    gc.freeze()
    gc.set_threshold(1_000, 10, 100)
    # By default the log's writer waits up to 5 ms for a busy event loop, twice in each commit.
    sys.setswitchinterval(SWITCH_SECONDS)


def _config(app: FastAPI, settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # it has URLs, and those may hold secrets
        server_header=False,
        forwarded_allow_ips=[*filter(None, settings.trusted_proxies.split(","))],
        ws=Socket,
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )


def _as_dialled(address: RelayAddress) -> RelayAddress:
    """How a program on this machine names a relay that listens there."""
    host = _LOOPBACK_OF_ANY.get(address.host, address.host)
    with suppress(BadAddress):
        return RelayAddress.parse(replace(address, host=host).http)
    return address


def _store_settings(database: Database, settings: Settings, base: str) -> None:
    limits = {name: getattr(settings, f"quota_{name}") or None for name in quotas.USED}
    with database.write() as db:
        notes.write(db, "address", base)
        quotas.set_limits(db, quotas.EVERY_TEAM, limits)


class _Server(uvicorn.Server):
    def run(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn raises the signal again once it is done, and we still have cleaning up to do.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        super().run(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # All that was acknowledged is durable, so a database that hangs need not hold us up.
        deadline = threading.Timer(STOP_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()
        cast(FastAPI, self.config.app).state.services.hub.close()
        await super().shutdown(sockets)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise Trouble(
            f"Cannot listen on {host}:{port}: {cause}. Choose another address with --listen."
        ) from None
