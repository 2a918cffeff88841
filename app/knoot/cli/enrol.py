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

from knoot.agents import codex, install, mcp_setup, settings_file
from knoot.agents.base import Client
from knoot.agents.clients import CLAUDE, CODEX, GEMINI
from knoot.cli.output import say, warn
from knoot.core.address import DEFAULT_RELAY, RelayAddress
from knoot.core.text import word
from knoot.git.files import read_bytes
from knoot.git.ignore import Ignores
from knoot.git.worktree import Worktree
from knoot.machine import keys, local_relay, private_relay, project, relay_api
from knoot.machine.home import Problem

_HEADING = "# knoot's settings for this repository. Commit this file; it holds no secret.\n"
_EXCLUDE_LINES = f"# added by knoot init\n/{install.CLAUDE_LOCAL_FILE}\n".encode()

Step = Callable[[], bool]  # returns whether it changed its file


def enrol(
    worktree: Worktree, clients: Sequence[Client], relay: RelayAddress | None, team: str
) -> bool:
    """Returns whether every file is now as it should be."""
    root = Path(worktree.root)
    steps: dict[str, Step] = {project.FILE_NAME: partial(_write_settings, worktree, relay, team)}
    for client in clients:
        for name in install.files_of(client):
            steps[name] = partial(_add_hooks, root / name, client)
    if CODEX in clients:
        steps[codex.RULES_FILE] = partial(_write, root / codex.RULES_FILE, codex.RULES.encode())
    _with_mcp(steps, root, clients, is_wanted=True)
    changed, is_complete = _run(steps, "wrote")
    if CLAUDE in clients:
        _keep_out_of_git(worktree)
    if changed:
        _explain(worktree, clients, changed)
    elif is_complete:
        say("Already set up; nothing changed.")
    _say_who_is_left_out(worktree)
    return is_complete


def withdraw(worktree: Worktree, clients: Sequence[Client], *, wholly: bool) -> bool:
    root = Path(worktree.root)
    steps: dict[str, Step] = {
        name: partial(_remove_hooks, root / name, client)
        for client in clients
        for name in install.files_of(client)
    }
    if CODEX in clients:
        steps[codex.RULES_FILE] = partial(_delete, root / codex.RULES_FILE)
    _with_mcp(steps, root, clients, is_wanted=False)
    if wholly:
        steps[project.FILE_NAME] = partial(_delete, root / project.FILE_NAME)
    changed, is_complete = _run(steps, "removed knoot from")
    for name in changed:
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):  # unless it holds something else
                (root / folder).rmdir()
    if CLAUDE in clients:
        exclude = Path(worktree.common_dir, "info/exclude")
        if _EXCLUDE_LINES in (before := read_bytes(str(exclude))):
            _write(exclude, before.replace(_EXCLUDE_LINES, b""))
    if changed:
        say("Restart open agent sessions, which still have the hooks loaded.")
    elif is_complete:
        say("knoot is not set up here; nothing changed.")
    return is_complete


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


def _with_mcp(
    steps: dict[str, Step], root: Path, clients: Sequence[Client], *, is_wanted: bool
) -> None:
    def both(first: Step, second: Step) -> bool:
        return first() | second()

    for client in clients:  # Gemini CLI has its hooks and its servers in one file
        name, step = (
            mcp_setup.FILES[client.name],
            partial(mcp_setup.register, root, client, is_wanted=is_wanted),
        )
        steps[name] = partial(both, steps[name], step) if name in steps else step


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


def _add_hooks(path: Path, client: Client) -> bool:
    return install.HooksFile.read(path).add(client)


def _remove_hooks(path: Path, client: Client) -> bool:
    return install.HooksFile.read(path).remove(client)


def _write(path: Path, content: bytes) -> bool:
    if read_bytes(str(path)).replace(b"\r\n", b"\n") == content.replace(b"\r\n", b"\n"):
        return False
    settings_file.write(path, content)
    return True


def _delete(path: Path) -> bool:
    existed = os.path.lexists(path)
    path.unlink(missing_ok=True)
    return existed


def _keep_out_of_git(worktree: Worktree) -> None:
    """The local settings are one person's, and Claude Code adds their permissions to them."""
    exclude = Path(worktree.common_dir, "info/exclude")
    before = read_bytes(str(exclude))
    if _EXCLUDE_LINES not in before and not Ignores(worktree).is_ignored(install.CLAUDE_LOCAL_FILE):
        separator = b"\n" if before and not before.endswith(b"\n") else b""
        _write(exclude, before + separator + _EXCLUDE_LINES)


def _say_who_is_left_out(worktree: Worktree) -> None:
    with suppress(Problem):  # which has been shown already
        settings, stored = project.load(worktree), keys.load()
        if settings and private_relay.is_named(settings, stored):
            say(f"\n{private_relay.ALONE} {private_relay.how_to_share(stored)}")
        elif settings and settings.relay.is_loopback:
            say(f"\n{settings.relay} works on this machine only; others need its public address.")


def _explain(worktree: Worktree, clients: Sequence[Client], changed: list[str]) -> None:
    notes = []
    if shared := [name for name in changed if name != install.CLAUDE_LOCAL_FILE]:
        notes.append(f"Commit {', '.join(shared)}, so that every clone has them.")
    notes.append("Restart open agent sessions: they read hooks only when they start.")
    if install.CLAUDE_LOCAL_FILE in changed:
        notes.append(
            f"Claude Code started in a subdirectory reads only {install.CLAUDE_LOCAL_FILE}, which "
            "stays out of git. Teammates get theirs by running `knoot init` in their clone."
        )
    if set(install.files_of(CLAUDE)) & set(changed):
        notes.append(
            "Claude Code may now use knoot's MCP tools, and the commands that only coordinate, "
            "such as `knoot wait`, without asking and from its sandbox."
        )
    if CODEX in clients:
        notes.append(f"Codex needs your trust: {codex.TRUST_STEP}")
        if worktree.main_root != worktree.root:
            notes.append(
                f"Codex reads hooks from {worktree.main_root}: run `knoot init` there too."
            )
    if GEMINI in clients:
        notes.append(
            "Gemini CLI runs these hooks only in a folder that you trust, and only when it is "
            "started at the top of the repository."
        )
    say("\n" + "\n".join(f"- {note}" for note in notes))
