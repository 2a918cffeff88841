"""A repository whose `.knoot.toml` names the relay of `knoot up`, or of a bare `knoot relay`.

That address leads to another relay on each machine. It serves one person's clones, and joins
nobody else: so it is said wherever it is used, and is not chosen for someone who has a team.
"""

import shlex
from collections.abc import Mapping, Sequence
from functools import cache

import msgspec

from knoot.core.address import RelayAddress
from knoot.core.text import one_line
from knoot.core.wire import LOCAL_TEAM
from knoot.git.files import Watched
from knoot.machine import keys, local_relay
from knoot.machine.home import Problem, home, write_private
from knoot.machine.project import FILE_NAME, Project
from knoot.shim.pipe import home_folder

ALONE = "Only sessions on this machine are coordinated; teammates on others are not."
_CHOSEN_FILE = "alone.json"
_NAMES_IT = f"{FILE_NAME} names a relay that serves one machine only"


def access(
    settings: Project, stored: Sequence[keys.StoredKey], variables: Mapping[str, str]
) -> keys.Access:
    """`keys.for_project`, minding private relays. Raises Problem."""
    if not _may_be_private(settings) or variables.get("KNOOT_TOKEN"):
        return keys.for_project(settings, stored, variables)
    if gives_way(settings, stored):
        raise Problem(
            f"{_NAMES_IT}, but this machine has joined a team",
            f"Run `{_command(stored)}` and commit the change or, "
            f"to work alone, `knoot init --relay {settings.relay.http}`.",
        )
    if keys.for_relay(settings.relay, stored):
        return keys.for_project(settings, stored, variables)
    if settings.team == LOCAL_TEAM and (own := local_relay.load()):
        # Whoever wrote the file had theirs on another port.
        return keys.choose(own.address, LOCAL_TEAM, stored, variables)
    raise Problem(
        f"{_NAMES_IT}, and this one has no key for it",
        "Run `knoot up` to work alone, or `knoot join KEY --relay URL` "
        "and `knoot init` to work with a team.",
    )


def is_named(settings: Project, stored: Sequence[keys.StoredKey]) -> bool:
    """False of a loopback relay that was joined on purpose, such as one at the end of a tunnel."""
    return _may_be_private(settings) and (
        all(key.is_starters for key in keys.for_relay(settings.relay, stored))
        or is_own(settings.relay)
    )


def is_own(relay: RelayAddress) -> bool:
    return relay.is_loopback and (own := local_relay.load()) is not None and own.address == relay


def gives_way(settings: Project, stored: Sequence[keys.StoredKey]) -> bool:
    """Whether this machine has a team, and working alone here was another machine's choice."""
    if not _teams(stored) or _key(settings) in _record(home_folder()).get():
        return False
    return is_named(settings, stored)


def choose(settings: Project) -> None:
    """Note that this machine pointed the repository at its relay, in case that is a private one."""
    if _may_be_private(settings):
        write_private(_CHOSEN_FILE, msgspec.json.encode(sorted({*_chosen(), _key(settings)})))


def begin_record() -> None:
    """Before a first private relay is used, so that use alone is not taken for a choice."""
    write_private(_CHOSEN_FILE, msgspec.json.encode(sorted(_chosen())))


def how_to_share(stored: Sequence[keys.StoredKey]) -> str:
    join = "" if _teams(stored) else "join a relay that you can all reach, "
    return f"To work with them, {join}run `{_command(stored)}`, and commit {FILE_NAME}."


def _may_be_private(settings: Project) -> bool:
    return settings.team in ("", LOCAL_TEAM) and settings.relay.is_loopback


def _teams(stored: Sequence[keys.StoredKey]) -> list[keys.StoredKey]:
    return [key for key in stored if key.team != LOCAL_TEAM or not key.address.is_loopback]


def _command(stored: Sequence[keys.StoredKey]) -> str:
    if len(teams := _teams(stored)) != 1:
        return "knoot init --relay URL"
    url = teams[0].address.http
    return shlex.join(["knoot", "init", "--relay", url, "--team", one_line(teams[0].team)])


def _key(settings: Project) -> str:
    return keys.replica_key(settings.relay.ws, settings.repo, LOCAL_TEAM)


@cache
def _record(folder: str) -> Watched[set[str]]:
    """So that a hook reads no file."""
    return Watched(_chosen, f"{folder}/{_CHOSEN_FILE}")


def _chosen() -> set[str]:
    try:
        return msgspec.json.decode((home() / _CHOSEN_FILE).read_bytes(), type=set[str])
    except (OSError, ValueError):  # with no record, those that have been in use
        return {journal.stem for journal in home().glob("repos/*.journal")}
