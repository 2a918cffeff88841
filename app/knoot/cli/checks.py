"""The lines of `knoot status`. Each is tried, not assumed."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from knoot import __version__
from knoot.cli import daemon_client, here, hook_checks
from knoot.cli.output import local_time
from knoot.core.checkup import Check
from knoot.core.text import count, listing, one_line, word
from knoot.core.wire import LOCAL_TEAM, OVER_QUOTA
from knoot.git.worktree import Worktree
from knoot.machine import keys, private_relay, project, relay_api, tls
from knoot.machine.home import Problem, home
from knoot.shim import cold_start, pipe
from knoot.shim.service import Service

RELAY_SECONDS = 3
_REJECTIONS = {401: "key refused", 404: "no access", OVER_QUOTA: "over quota"}


def run_all() -> Iterator[Check]:
    yield _binary()
    worktree = here.find_worktree()
    repo, settings = _repo(worktree)
    yield repo
    yield _hooks(worktree) if worktree else Check("hooks", "warn", "not checked")
    access: keys.Access | Problem | None = None
    if settings:
        try:
            access = private_relay.access(settings, keys.load(), os.environ)
        except Problem as problem:
            access = problem
    if isinstance(access, keys.Access) and not cold_start.is_paused():
        tls.warn_if_exposed(access.relay)
        relay_api.share_trust(access.relay)  # first, so that the daemon's attempt gains by it
    daemon, report = _daemon(about_repo=isinstance(access, keys.Access))
    yield daemon
    if isinstance(access, Problem):
        relay = _failure("relay", access)
    elif access is None or settings is None or cold_start.is_paused():
        relay = Check("relay", "warn", "not checked")
    else:
        relay = _relay(access, report := _relay_report(access, settings, report))
        is_alone = access.team == LOCAL_TEAM and private_relay.is_named(settings, keys.load())
        if relay.level == "ok" and worktree and is_alone:
            relay = _alone(relay, worktree)
    yield relay
    is_known = report.get("health") == "online" or (daemon.level == "ok" and "health" in report)
    yield _memory(report) if is_known else Check("memory", "warn", "not checked")


def find_hook() -> str | None:
    """Where the installed hook definitions look for it."""
    path = f"{os.environ.get('PATH', '')}{os.pathsep}{Path('~/.local/bin').expanduser()}"
    return shutil.which("knoot-hook", path=path)


def _failure(name: str, problem: Problem) -> Check:
    cause, _, fix = str(problem).rpartition(". ")
    return Check(name, "FAIL", cause or fix, cause and fix)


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
        return Check("repo", "FAIL", "not enrolled", "Run `knoot init`, or `knoot up`."), None
    branch = word(worktree.branch() or "HEAD")
    detail = f"{settings.repo} at {worktree.root}, on {branch}"
    if unknown := settings.unknown_keys:
        detail += f"; ignoring {listing([*map(word, unknown)], most=5)} in {project.FILE_NAME}"
        return Check("repo", "warn", detail, f"Its keys are {', '.join(project.KEYS)}."), settings
    return Check("repo", "ok", detail), settings


def _hooks(worktree: Worktree) -> Check:
    try:
        return hook_checks.check(worktree)
    except Problem as problem:
        return _failure("hooks", problem)


def _daemon(*, about_repo: bool) -> tuple[Check, dict[str, Any]]:
    if until := cold_start.paused_until():
        when = (
            "" if until == float("inf") else f" until {local_time(datetime.fromtimestamp(until))}"
        )
        return Check("daemon", "FAIL", f"paused{when}", "Run `knoot on`."), {}
    try:
        pipe.connect(1).close()
    except (FileNotFoundError, ConnectionRefusedError):
        if Service("daemon").running() is None:
            return Check("daemon", "warn", "not running; the next hook starts it"), {}
    except BlockingIOError:
        pass
    try:
        report = daemon_client.ask("status", about_repo=about_repo)
    except Problem as problem:
        return _failure("daemon", problem), {}
    return Check("daemon", "ok", f"running as process {report['pid']}"), report


def _relay_report(
    access: keys.Access, settings: project.Project, from_daemon: dict[str, Any]
) -> dict[str, Any]:
    if "health" not in from_daemon:
        return _ask_relay(access, settings)
    # To the daemon a closed room is a bad key, but their fixes differ.
    if from_daemon["health"] == "key refused":
        direct = _ask_relay(access, settings)
        return direct if direct["health"] in ("no access", "over quota") else from_daemon
    return from_daemon


def _ask_relay(access: keys.Access, settings: project.Project) -> dict[str, Any]:
    """With no daemon to make the round trip, make it from here, and report as the daemon would."""
    began = time.monotonic()
    try:
        caller = relay_api.call(access, "/api/whoami", timeout=RELAY_SECONDS, repo=settings.repo)
    except relay_api.Unreachable as error:
        return {
            "health": "connecting" if error.is_silent else "unreachable",
            "detail": error.reason,
            "fault": error.fault,
        }
    except relay_api.Rejected as error:
        return {"health": _REJECTIONS.get(error.status, "unreachable"), "detail": str(error)}
    if access.team and caller["team"].casefold() != access.team.casefold():
        return {"health": "key refused", "detail": "The key is not for the team in .knoot.toml."}
    return {**caller, "health": "online", "round_trip": time.monotonic() - began}


def _relay(access: keys.Access, report: dict[str, Any]) -> Check:
    relay, health = access.relay, report["health"]
    if report.get("round_trip") is not None:
        detail = f"{relay}, team {word(report['team'])}"
        if report["email"] != report["team"]:
            detail += f" as {word(report['email'])}"
        detail += f", {report['round_trip'] * 1000:.1f} ms round trip"
        if tls.is_exposed(relay):
            detail += "; your key crosses the network in the clear"
            return Check("relay", "warn", detail, tls.HOW_TO_ENCRYPT)
        return Check("relay", "ok", detail + ("; it serves this machine only" * relay.is_loopback))
    if health == "key refused":
        fix = "Run `knoot join KEY` with a key that works here."
        return Check("relay", "FAIL", f"key refused by {relay}: {one_line(report['detail'])}", fix)
    if health == "no access":
        detail = f"no access: {relay} knows your key, but {relay_api.OUTSIDE_ROOM}"
        return Check("relay", "FAIL", detail, relay_api.HOW_TO_ENTER)
    if health == "over quota":
        failure = _failure("relay", Problem(report["detail"]))
        return Check("relay", "FAIL", f"over quota at {relay}: {failure.detail}", failure.fix)
    if health == "connecting":
        fix = "Run `knoot status` again in a few seconds. If this stays, check the relay."
        return Check("relay", "FAIL", f"connecting to {relay}, with no answer yet", fix)
    queued = f"; {count(report['queued'], 'command')} queued" if report.get("queued") else ""
    detail = f"unreachable: {relay} ({report['detail']}){queued}"
    return Check("relay", "FAIL", detail, relay_api.how_to_reach(relay, report.get("fault", "")))


def _alone(relay: Check, worktree: Worktree) -> Check:
    """Once the settings are in git, someone else may be counting on them."""
    if not worktree.git("ls-files", "--", project.FILE_NAME):
        return relay
    detail = f"{relay.detail}, so teammates who clone this are not coordinated with you"
    return Check("relay", "warn", detail, private_relay.how_to_share(keys.load()))


def _memory(from_relay: dict[str, Any]) -> Check:
    """A relay that seals is worth starting the daemon for, which alone knows where we stand."""
    if from_relay.get("provider") == "plaintext" and not any(
        (home() / name).exists() for name in ("memory", "sealed")
    ):
        return Check("memory", "ok", "provider plaintext")
    try:
        report = daemon_client.ask("memory", action="status")
    except Problem:
        return Check("memory", "warn", "not checked")
    detail = ", ".join([f"provider {report['provider']}", *report["notes"]])
    if report["cause"]:
        return Check("memory", "warn", f"{detail}; {report['cause']}", report["fix"])
    return Check("memory", "ok", detail)
