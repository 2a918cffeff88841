"""`knoot init`: the files that put a repository under knoot, written and removed."""

import hashlib
import os
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import tomlkit

from knoot.agents.base import Client, File, Installed
from knoot.agents.install import settings_file
from knoot.agents.registry import DEFAULTS, ENROLLABLE
from knoot.cli.output import say, warn
from knoot.core.address import DEFAULT_RELAY, RelayAddress
from knoot.core.text import word
from knoot.git.files import read_bytes
from knoot.git.ignore import Ignores
from knoot.git.worktree import Worktree
from knoot.machine import keys, local_relay, private_relay, project, relay_api
from knoot.machine.home import Problem

_HEADING = "# knoot's settings for this repository. Commit this file; it holds no secret.\n"

Step = Callable[[], bool]  # returns whether it changed its file


def enrol(
    worktree: Worktree, clients: Sequence[Client], relay: RelayAddress | None, team: str
) -> bool:
    """Returns whether every file is now as it should be."""
    root, files = Path(worktree.root), _files_of(clients)
    steps: dict[str, Step] = {project.FILE_NAME: partial(_write_settings, worktree, relay, team)}
    changed, is_complete = _run(
        steps | {x.name: partial(x.update, root, is_wanted=True) for x in files}, "wrote"
    )
    private = [file.name for file in files if file.is_private]
    for name in private:
        _keep_out_of_git(worktree, name)
    if changed:
        _explain(worktree, clients, changed, private)
    elif is_complete:
        say("Already set up; nothing changed.")
    _say_who_is_left_out(worktree)
    return is_complete


def withdraw(worktree: Worktree, clients: Sequence[Client], *, wholly: bool) -> bool:
    root = Path(worktree.root)
    staying = {x.name for x in _files_of([y for y in enrolled(worktree) if y not in clients])}
    clients = [client for client in clients if client.may_be_set_up(worktree)]
    files = [file for file in _files_of(clients) if file.name not in staying]
    steps: dict[str, Step] = {
        file.name: partial(file.update, root, is_wanted=False) for file in files
    }
    if wholly:
        steps[project.FILE_NAME] = partial(settings_file.delete, root / project.FILE_NAME)
    changed, is_complete = _run(steps, "removed knoot from")
    for name in changed:
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):  # unless it holds something else
                (root / folder).rmdir()
    exclude = Path(worktree.common_dir, "info/exclude")
    for lines in (_exclusion(file.name) for file in files if file.is_private):
        if lines in (before := read_bytes(str(exclude))):
            settings_file.write(exclude, before.replace(lines, b""))
    if changed:
        say("Restart open agent sessions, which still have the hooks loaded.")
    elif is_complete:
        say("knoot is not set up here; nothing changed.")
    return is_complete


def enrolled(worktree: Worktree) -> list[Client]:
    """The agents that the repository is set up for."""

    def is_set_up(client: Client) -> bool:
        try:
            return client.files()[0].hooks(Path(worktree.root)) is not Installed.NONE
        except Problem:
            return client in DEFAULTS  # so that enrolling it says what is wrong

    return [*filter(is_set_up, ENROLLABLE.values())]


def known_relay() -> RelayAddress | None:
    """The relay that this machine has been pointed at, if that is clear."""
    if named := keys.relay_from(os.environ):
        return named
    own = relay.address if (relay := local_relay.load()) else None
    joined = {key.address for key in keys.load() if not key.is_starters} - {own}
    if len(joined) > 1:
        names = " and ".join(sorted(map(str, joined)))
        raise Problem(f"This machine has joined {names}. Choose one with --relay URL.")
    return joined.pop() if joined else own


def repo_id(remote_url: str) -> str:
    """The same for every clone of a remote, however its URL is spelled. Random without one."""
    if not (url := remote_url.strip()):
        return f"repo-{secrets.token_hex(8)}"
    if "://" not in url and (short := re.fullmatch(r"([^/]+?):(.*)", url)):
        url = f"ssh://{short[1]}/{short[2]}"
    parts = urlsplit(url)
    name = f"{parts.hostname or ''}/{parts.path.strip('/').removesuffix('.git').strip('/')}"
    return f"repo-{hashlib.sha256(os.fsencode(name.lower())).hexdigest()[:16]}"


def _files_of(clients: Sequence[Client]) -> list[File]:
    return sorted((file for client in clients for file in client.files()), key=lambda x: x.rank)


def _run(steps: dict[str, Step], verb: str) -> tuple[list[str], bool]:
    """One file that cannot be handled does not stop the others."""
    changed, is_complete = [], True
    for name, step in steps.items():
        try:
            if step():
                changed.append(name)
                say(f"{verb} {name}")
        except Problem as problem:
            warn(str(problem))
            is_complete = False
    return changed, is_complete


def _write_settings(worktree: Worktree, relay: RelayAddress | None, team: str) -> bool:
    paths = [Path(path) for path in project.settings_paths(worktree)]
    path = next((path for path in paths if os.path.lexists(path)), paths[0])
    before = project.read(path) if os.path.lexists(path) else _HEADING
    table = project.parse_table(path, before)
    document = tomlkit.parse(before)
    if "repo" not in table:
        urls = (worktree.git("remote", "get-url", remote) for remote in ("upstream", "origin"))
        document["repo"] = repo_id(next(filter(None, urls), ""))
    if "relay" not in table:
        relay = relay or known_relay() or DEFAULT_RELAY
        document["relay"] = relay.ws
    elif not relay and private_relay.gives_way(
        project.parse(path, document.as_string()), keys.load()
    ):
        relay = known_relay()
        say(f"{project.FILE_NAME} named a relay for one machine only. Changing it to {relay}.")
    if relay and not _is_address(document["relay"], relay):
        say(f"The log, memory and tasks so far stay on the relay {word(str(table['relay']))}.")
        document["relay"] = relay.ws
        document.pop("team", None)  # that was a team on the other relay
    settings = project.parse(path, document.as_string())
    if (team := team or settings.team or _team_of_key(settings.relay)) != settings.team:
        document["team"] = team
        if table:
            say(f"This repository now belongs to the team {word(team)}.")
    text = document.as_string()
    if relay:
        private_relay.choose(project.parse(path, text))
    if text != before:
        settings_file.write_text(path, text)
    return text != before


def _is_address(value: object, relay: RelayAddress) -> bool:
    try:
        return RelayAddress.parse(str(value)) == relay
    except ValueError:
        return False


def _team_of_key(relay: RelayAddress) -> str:
    try:
        access = keys.choose(relay, "", keys.load(), os.environ)
        return access.team or str(relay_api.call(access, "/api/whoami", timeout=3)["team"])
    except Problem:
        return ""


def _exclusion(name: str) -> bytes:
    return f"# added by knoot init\n/{name}\n".encode()


def _keep_out_of_git(worktree: Worktree, name: str) -> None:
    exclude = Path(worktree.common_dir, "info/exclude")
    before = read_bytes(str(exclude))
    if _exclusion(name) not in before and not Ignores(worktree).is_ignored(name):
        separator = b"\n" if before and not before.endswith(b"\n") else b""
        settings_file.write(exclude, before + separator + _exclusion(name))


def _say_who_is_left_out(worktree: Worktree) -> None:
    with suppress(Problem):  # which has been shown already
        settings, stored = project.load(worktree), keys.load()
        if settings and private_relay.is_named(settings, stored):
            say(f"\n{private_relay.ALONE} {private_relay.how_to_share(stored)}")
        elif settings and settings.relay.is_loopback:
            say(f"\n{settings.relay} works on this machine only; others need its public address.")


def _explain(
    worktree: Worktree, clients: Sequence[Client], changed: list[str], private: list[str]
) -> None:
    notes = []
    if shared := [name for name in changed if name not in private]:
        notes.append(f"Commit {', '.join(shared)}, so that every clone is set up.")
    notes.append("Restart open agent sessions: they read hooks only when they start.")
    notes += [x for y in ENROLLABLE.values() if y in clients for x in y.notes(worktree, changed)]
    say("\n" + "\n".join(f"- {note}" for note in notes))
