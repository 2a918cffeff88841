"""The lines of `knoot status`. Each is tried, not assumed."""

import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from knoot import __version__
from knoot.api.client import Client
from knoot.api.memory import GetMemoryStatus, MemoryStatus
from knoot.api.status import GetStatus, Health, RelayStatus
from knoot.cli import here, hook_checks
from knoot.cli.output import local_time
from knoot.core.checkup import Check
from knoot.core.text import count, listing, one_line, word
from knoot.core.wire import LOCAL_TEAM, OVER_QUOTA
from knoot.git.worktree import Worktree
from knoot.machine import keys, private_relay, project, relay_api, tls
from knoot.machine.home import Problem, home
from knoot.shim import cold_start, pipe
from knoot.shim.service import Service
from knoot.wording import memory as wording

RELAY_SECONDS = 3


def run_all() -> Iterator[Check]:
    yield _binary()
    worktree = here.find_worktree()
    repo, settings = _repo(worktree)
    yield repo
    yield _hooks(worktree) if worktree else _unchecked("hooks")
    relay, access = _unchecked("relay"), None
    try:
        access = settings and private_relay.access(settings, keys.load(), os.environ)
    except Problem as problem:
        relay = _failure("relay", problem)
    if not (worktree and settings and access) or cold_start.is_paused():
        daemon, _ = _daemon(with_relay=False)
        yield from (daemon, relay, _unchecked("memory"))
        return
    tls.warn_if_exposed(access.relay)
    relay_api.share_trust(access.relay)  # first, so that the daemon's attempt gains by it
    daemon, link = _daemon(with_relay=True)
    yield daemon
    if link is None or link.health == "over quota":  # of which the relay can say more
        relay, provider = _ask_relay(access, settings)
    else:
        relay, provider = _relay(access, link), ""
    is_alone = access.team == LOCAL_TEAM and private_relay.is_named(settings, keys.load())
    yield _alone(relay, worktree) if relay.level == "ok" and is_alone else relay
    knows_relay = relay.level != "FAIL" or daemon.level == "ok"
    yield _memory(provider) if knows_relay else _unchecked("memory")


def find_hook() -> str | None:
    """Where the installed hook definitions look for it."""
    path = f"{os.environ.get('PATH', '')}{os.pathsep}{Path('~/.local/bin').expanduser()}"
    return shutil.which("knoot-hook", path=path)


def _failure(name: str, problem: Problem) -> Check:
    return Check(name, "FAIL", problem.cause, problem.fix)


def _unchecked(name: str) -> Check:
    return Check(name, "warn", "not checked")


def _binary() -> Check:
    hook = find_hook()
    if hook is None:
        folder = Path(sys.argv[0]).absolute().parent
        return Check("binary", "FAIL", "knoot-hook is not on PATH", f"Add {folder} to PATH.")
    try:
        environment = os.environ | {"KNOOT_OFF": "1"}
        subprocess.run(
            [hook], input=b"", env=environment, capture_output=True, timeout=5, check=True
        )
        with open(hook, "rb") as file:
            kind = "Python" if file.read(2) == b"#!" else "compiled"
    except (OSError, subprocess.SubprocessError):
        return Check("binary", "FAIL", f"{hook} does not run", "Install knoot again.")
    return Check("binary", "ok", f"knoot {__version__}, {kind} hook at {hook}")


def _repo(worktree: Worktree | None) -> tuple[Check, project.Project | None]:
    if worktree is None:
        return Check("repo", "FAIL", "not in a git repository", "Go to one, then `knoot up`."), None
    try:
        settings = project.load(worktree)
    except Problem as problem:
        return _failure("repo", problem), None
    if settings is None:
        return Check("repo", "FAIL", "not set up", "Run `knoot up`, or `knoot init`."), None
    branch = word(worktree.branch() or "HEAD")
    detail = f"{settings.repo} at {worktree.root}, on {branch}"
    if unknown := settings.unknown_keys:
        detail += f"; ignoring {listing([*map(word, unknown)], most=5)} in {project.FILE_NAME}"
        return Check(
            "repo", "warn", detail, f"The valid keys are {', '.join(project.KEYS)}."
        ), settings
    return Check("repo", "ok", detail), settings


def _hooks(worktree: Worktree) -> Check:
    try:
        return hook_checks.check(worktree)
    except Problem as problem:
        return _failure("hooks", problem)


def _daemon(*, with_relay: bool) -> tuple[Check, RelayStatus | None]:
    if until := cold_start.paused_until():
        when = "" if math.isinf(until) else f" until {local_time(datetime.fromtimestamp(until))}"
        return Check("daemon", "FAIL", f"paused{when}", "Run `knoot on`."), None
    try:
        pipe.connect(1).close()
    except (FileNotFoundError, ConnectionRefusedError):
        if Service("daemon").running() is None:
            return Check("daemon", "warn", "not running; the next hook starts it"), None
    except BlockingIOError:
        pass
    try:
        status = Client().call(GetStatus(with_relay))
    except Problem as problem:
        return _failure("daemon", problem), None
    return Check("daemon", "ok", f"running as process {status.pid}"), status.relay


def _ask_relay(access: keys.Access, settings: project.Project) -> tuple[Check, str]:
    """Make the round trip from here. With the check comes the relay's key provider, if it says."""
    began = time.monotonic()
    try:
        me = relay_api.call(access, "/api/whoami", timeout=RELAY_SECONDS, repo=settings.repo)
    except relay_api.Unreachable as error:
        health: Health = "connecting" if error.is_silent else "unreachable"
        return _relay(access, RelayStatus(health, error.reason, error.fault)), ""
    except relay_api.Rejected as error:
        if error.status == OVER_QUOTA:
            detail = f"over quota at {access.relay}: {error.cause}"
            return Check("relay", "FAIL", detail, error.fix), ""
        health = "key refused" if error.status in (401, 404) else "unreachable"
        link = RelayStatus(health, str(error), "no_access" if error.status == 404 else "")
        return _relay(access, link), ""
    if access.team and me["team"].casefold() != access.team.casefold():
        link = RelayStatus("key refused", "The key is not for the team in .knoot.toml.")
        return _relay(access, link), ""
    seconds = time.monotonic() - began
    link = RelayStatus("online", round_trip=seconds, team=me["team"], email=me["email"])
    return _relay(access, link), me.get("provider", "")


def _relay(access: keys.Access, link: RelayStatus) -> Check:
    relay = access.relay
    if link.round_trip is not None:
        detail = f"{relay}, team {word(link.team)}"
        if link.email != link.team:
            detail += f" as {word(link.email)}"
        detail += f", {link.round_trip * 1000:.1f} ms round trip"
        if tls.is_exposed(relay):
            detail += "; your key crosses the network unencrypted"
            return Check("relay", "warn", detail, tls.HOW_TO_ENCRYPT)
        return Check("relay", "ok", detail + ("; it serves this machine only" * relay.is_loopback))
    if link.fault == "no_access":
        detail = f"no access: {relay} knows your key, but {relay_api.OUTSIDE_ROOM}"
        return Check("relay", "FAIL", detail, relay_api.HOW_TO_ENTER)
    if link.fault == "deleted":
        fix = "`knoot up` starts a new log, and `knoot init --remove` takes knoot out."
        return Check("relay", "FAIL", f"the repository was deleted on {relay}", fix)
    if link.health == "key refused":
        fix = "Run `knoot join KEY` with a key that works here."
        return Check("relay", "FAIL", f"key refused by {relay}: {one_line(link.error)}", fix)
    if link.health == "connecting":
        fix = "Run `knoot status` again in a few seconds. If this stays, check the relay."
        return Check("relay", "FAIL", f"connecting to {relay}, with no answer yet", fix)
    queued = f"; {count(link.queued, 'command')} queued" if link.queued else ""
    detail = f"unreachable: {relay} ({link.error}){queued}"
    return Check("relay", "FAIL", detail, relay_api.how_to_reach(relay, link.fault))


def _alone(relay: Check, worktree: Worktree) -> Check:
    """Once the settings are in git, someone else may be counting on them."""
    if not worktree.git("ls-files", "--", project.FILE_NAME):
        return relay
    detail = f"{relay.detail}, so teammates who clone this are not coordinated with you"
    return Check("relay", "warn", detail, private_relay.how_to_share(keys.load()))


def _memory(provider: str) -> Check:
    """A relay that seals is worth starting the daemon for, which alone knows where we stand."""
    has_state = any((home() / name).exists() for name in ("memory", "sealed"))
    if provider == "plaintext" and not has_state:
        return Check("memory", "ok", "provider plaintext")
    try:
        status = Client().call(GetMemoryStatus())
    except Problem:
        return _unchecked("memory")
    provider = "mls" if status.is_sealed else "plaintext"
    detail = f"provider {provider}, {count(status.entries, 'entry')}"
    detail += f", {status.queued} queued" * bool(status.queued)
    cause, fix = _memory_trouble(status)
    if cause:
        return Check("memory", "warn", f"{detail}; {cause}", fix)
    return Check("memory", "ok", detail)


def _memory_trouble(status: MemoryStatus) -> tuple[str, str]:
    """The cause and the fix of what matters most. Both are empty if all is well."""
    if status.obstacle and status.obstacle.kind == "offline":
        return "not up to date", status.error
    if status.obstacle:
        return wording.obstacle(status.obstacle)
    if status.forged:
        fix = (
            "Tell the relay's operator. The relay or a member's machine may have been tampered "
            "with."
        )
        return f"{status.forged} rejected as altered or forged", fix
    if status.unreadable:
        fix = "They become readable once the daemon runs on a machine that can read them."
        return f"{status.unreadable} that this machine has no key for", fix
    return wording.applicants(status.applicants) if status.applicants else ("", "")
