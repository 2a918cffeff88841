"""What `knoot status` says of what needs its person, and whether word of it gets through."""

import time
from collections.abc import Iterator
from contextlib import suppress

from knoot.api.client import Client
from knoot.api.needs import ListNeeds
from knoot.cli.here import Here
from knoot.core.checkup import Check
from knoot.core.text import count, duration, word
from knoot.gateway import settings
from knoot.machine.home import Problem
from knoot.notify import addresses, ledger
from knoot.shim.service import Service

RELAY_SECONDS = 3


def run_all() -> Iterator[Check]:
    """None fails, since coordination goes on without them."""
    is_running = Service("daemon").running() is not None
    for name, check in (("notify", _notify), ("gateway", _gateways)):
        try:
            yield from check(is_running)
        except Problem as problem:
            yield Check(name, "warn", problem.cause, problem.fix)


def count_needs() -> int | None:
    """It starts no daemon. What keeps it from counting, the checks say."""
    with suppress(Problem):
        if Service("daemon").running():
            return len(Client().call(ListNeeds()).items)
        return len(Here.find().call("/api/needs", timeout=RELAY_SECONDS)["waiting"])
    return None


def _notify(is_running: bool) -> Iterator[Check]:
    known, troubles = addresses.load(), ledger.load().troubles
    failing = {name: trouble for name, trouble in troubles.items() if name in known}
    for name, trouble in failing.items():
        detail = f"{name} has been failing for {duration(time.time() - trouble.since)}"
        fix = f"knoot keeps retrying. See `knoot notify test {name}`, or `knoot notify rm`."
        yield Check("notify", "warn", f"{detail}: {trouble.error}", fix)
    if known and not is_running:
        fix = "Run `knoot up`. `knoot service install` keeps it running."
        yield Check("notify", "warn", "nothing is sent while the daemon is not running", fix)
    elif known and not failing:
        yield Check("notify", "ok", f"{count(len(known), 'service')}: {', '.join(known)}")


def _gateways(is_running: bool) -> Iterator[Check]:
    if own := settings.load().gateways:
        from knoot.cli.views.gateways import rows

        for row in rows(own, []):
            detail = "; ".join([f"{row.name} for {word(row.label)}", *row.troubles])
            yield Check("gateway", "warn" if row.troubles else "ok", detail)
