"""`knoot up`: from a plain git repository to a coordinated one."""

import os
import time
from contextlib import ExitStack, suppress

from knoot.agents.registry import DEFAULTS
from knoot.api.client import Client, connect
from knoot.api.status import GetStatus
from knoot.cli import enrol, here, vouching
from knoot.cli.output import say
from knoot.core.address import DEFAULT_PORT, DEFAULT_RELAY, RelayAddress
from knoot.core.wire import LOCAL_TEAM
from knoot.machine import home, keys, local_relay, private_relay, project, relay_api
from knoot.machine.home import Problem
from knoot.shim.service import Service

RELAY_START_SECONDS = 30


def bring_up() -> bool:
    """Returns whether every file could be written."""
    with ExitStack() as reservations:  # of a new relay's port, until it listens
        return _bring_up(reservations)


def _bring_up(reservations: ExitStack) -> bool:
    worktree = here.worktree()
    settings = project.load(worktree)
    relay, own = None, None
    if settings is None:
        relay = enrol.known_relay() or _create_own(DEFAULT_PORT, reservations).address
        own = local_relay.load() if private_relay.is_own(relay) else None
    elif not private_relay.gives_way(settings, keys.load()):
        own = _own_relay_for(settings, reservations)
    clients = (settings and enrol.enrolled(worktree)) or DEFAULTS
    is_complete = enrol.enrol(worktree, clients, relay, team="")
    home.resume()
    if own:
        _follow_provider(own)
        _start(own)
    connect().close()
    with suppress(Problem):  # the status that follows says what is wrong
        Client().call(GetStatus(is_work=True))
    return is_complete


def offer_console() -> None:
    with suppress(Problem):  # the status that follows says what is wrong
        link = vouching.console_link(here.Here.find().access, timeout=3)
        say(f"Sign in to the console with this link (it works once, within 10 minutes): {link}")


def _own_relay_for(
    settings: project.Project, reservations: ExitStack
) -> local_relay.LocalRelay | None:
    """None if the repository names a relay that is someone else's to run."""
    relay, own = settings.relay, local_relay.load()
    if own and own.address == relay:
        return own
    is_joined = keys.for_relay(relay, keys.load()) or relay == keys.relay_from(os.environ)
    if is_joined or relay != RelayAddress(secure=False, host=DEFAULT_RELAY.host, port=relay.port):
        return None
    if settings.team == LOCAL_TEAM:
        return own or _create_own(relay.port, reservations)
    is_unclaimed = not settings.team and own is None and local_relay.free_port(relay.port)
    return _create_own(relay.port, reservations) if is_unclaimed else None


def _create_own(wanted_port: int, reservations: ExitStack) -> local_relay.LocalRelay:
    port = reservations.enter_context(local_relay.reserved_port(wanted_port))
    if port is None:
        raise Problem("No port can be opened for a relay here. Run this outside any sandbox.")
    private_relay.begin_record()
    return local_relay.create(port)


def _follow_provider(relay: local_relay.LocalRelay) -> None:
    provider = os.environ.get("KNOOT_KEY_PROVIDER", "")
    if provider not in ("", "mls", "plaintext"):
        raise Problem("KNOOT_KEY_PROVIDER is neither mls nor plaintext. Fix it, or unset it.")
    if provider and relay.seals != (provider == "mls"):
        relay.seals = provider == "mls"
        relay.save()
        Service("relay").stop()


def _start(relay: local_relay.LocalRelay) -> None:
    service, started = Service("relay"), relay.start()
    deadline = time.monotonic() + RELAY_START_SECONDS
    while time.monotonic() < deadline and service.running():
        try:
            relay_api.call(keys.Access(relay.address, relay.token), "/api/whoami", timeout=2)
        except Problem:
            time.sleep(0.05)
        else:
            if started:
                say(f"\nStarted a relay for this machine at {relay.address.http}.")
            return
    raise Problem(f"The local relay did not start. {service.log_path} says why.")
