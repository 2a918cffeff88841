"""Rooms: access groups over repositories, and the machines that hold their keys."""

from contextlib import suppress
from typing import Annotated, Literal

import typer

from knoot.api import trust as api
from knoot.api.client import Client
from knoot.api.sessions import Who
from knoot.cli.options import Email, JsonFlag, RelayOption, TeamOption
from knoot.cli.output import say, show_list
from knoot.cli.team_access import Team, show_outcome
from knoot.core.text import clean, count, word
from knoot.machine.home import Problem

Room = Annotated[str, typer.Argument(metavar="ROOM", help="The room's name.")]
AnyRoom = Annotated[
    str, typer.Argument(metavar="[ROOM]", help="The room's name. Default: this repository's room.")
]


def add(room: Room, relay: RelayOption = None, team: TeamOption = "") -> None:
    """Create a room, with you in it.

    Example: knoot room add payments
    """
    show_outcome(Team.find(relay, team).call("POST", "rooms", body={"name": room}))
    say("Next: `knoot room admit`, and `knoot room move` in a repository.")


def list_rooms(relay: RelayOption = None, team: TeamOption = "", as_json: JsonFlag = False) -> None:
    """List the rooms, with their members and repositories.

    Example: knoot room ls
    """
    rooms, lines = Team.find(relay, team).call("GET", "team")["rooms"], []
    for room in rooms:
        lines.append(word(room["name"]))
        lines += [
            f"    {x}: {', '.join(map(word, room[x])) or 'none'}" for x in ("members", "repos")
        ]
    show_list(rooms, lines, as_json, otherwise="No rooms.")


def admit(room: Room, email: Email, relay: RelayOption = None, team: TeamOption = "") -> None:
    """Let a member into a room.

    Example: knoot room admit payments bo@example.com
    """
    show_outcome(Team.find(relay, team).call("PUT", "rooms", room, "members", email))


def dismiss(room: Room, email: Email, relay: RelayOption = None, team: TeamOption = "") -> None:
    """Take a member out of a room.

    Example: knoot room dismiss payments bo@example.com

    Their leases in that room's repositories end at once.
    """
    show_outcome(Team.find(relay, team).call("DELETE", "rooms", room, "members", email))


def move(
    room: Room,
    repo: Annotated[
        str,
        typer.Option(
            metavar="ID",
            help="The repository's id, as `knoot room ls` shows it. Default: this repository.",
        ),
    ] = "",
    relay: RelayOption = None,
    team: TeamOption = "",
) -> None:
    """Move a repository into a room.

    Example: knoot room move payments
    """
    from knoot.cli import here

    if not repo:
        repo = here.Here.find().project.repo
        # The relay learns of a repository when a daemon connects. It refuses the daemon of one
        # that has lost its room, which is what moving it mends.
        with suppress(Problem):
            Client().call(Who())
    show_outcome(Team.find(relay, team).call("PUT", "repos", repo, "room", body={"room": room}))


def remove(room: Room, relay: RelayOption = None, team: TeamOption = "") -> None:
    """Delete a room that has no repository in it.

    Example: knoot room rm payments
    """
    show_outcome(Team.find(relay, team).call("DELETE", "rooms", room))


def devices(
    room: AnyRoom = "", relay: RelayOption = None, team: TeamOption = "", as_json: JsonFlag = False
) -> None:
    """List the machines that can read a room's sealed (encrypted) memory.

    Example: knoot room devices

    Each has a fingerprint, which you can compare with the one that its owner sees.
    """
    found = Client().call(api.ListDevices(_room(room, relay, team))).devices
    lines = [
        f"{x.fingerprint}  {word(x.email)}  {word(x.label or '-')}  {x.state}"
        + "  (this machine)" * x.this_machine
        for x in found
    ]
    show_list(found, lines, as_json, otherwise="No devices.")


def approve(
    fingerprint: Annotated[
        str,
        typer.Argument(
            metavar="FINGERPRINT",
            help="The machine's fingerprint. Get it from the machine's owner.",
        ),
    ],
    room: AnyRoom = "",
    relay: RelayOption = None,
    team: TeamOption = "",
) -> None:
    """Let a machine read a room's sealed (encrypted) memory.

    Example: knoot room approve 3f2a-91c0-77de-0b45-c1e9-52aa-8d30-6f17
    """
    done = Client().call(api.ApproveDevice(_room(room, relay, team), clean(fingerprint)))
    say(f"Approved {done.fingerprint} of {word(done.email)} for {word(done.room)}.")
    if done.kind == "own":
        say("That is your address, so it can also prompt your bots and wake your sessions.")


def approval(
    setting: Annotated[
        Literal["default", "on", "off"] | None,
        typer.Argument(
            metavar="[default|on|off]",
            case_sensitive=False,
            help="With default, a machine needs approval unless a member has vouched for it, as a "
            "join code does. With on, every machine does. With off, none does.",
        ),
    ] = None,
    room: AnyRoom = "",
    relay: RelayOption = None,
    team: TeamOption = "",
) -> None:
    """Show or set which new machines need approval to read a room's sealed memory.

    Example: knoot room approval on

    The members' machines store this setting, so the relay cannot change it.
    """
    which = _room(room, relay, team)
    done = Client().call(api.SetApproval(which, setting) if setting else api.GetApproval(which))
    approved = "once a member runs `knoot room approve`"
    whom = {
        "default": f"a machine that came with a join code, and any other {approved}",
        "on": f"a new machine only {approved}, even with a join code",
        "off": "a new machine without approval, so the relay's operator can read it too",
    }
    say(f"{word(done.room)} admits {whom[done.approval]}.")


def reset(
    room: Room,
    confirm: Annotated[
        str, typer.Option(metavar="ROOM", help="The room's name again, to confirm.")
    ] = "",
    relay: RelayOption = None,
    team: TeamOption = "",
) -> None:
    """Erase a room's sealed memory and start again, when all of its machines are lost.

    Example: knoot room reset payments

    Without --confirm, it only says what would be erased.
    """
    done = Team.find(relay, team).call("POST", "rooms", room, "reset", confirm=confirm)
    erased = count(done["erased"], "entry")
    say(f"Erased {erased}. The next member's daemon that runs sets up new keys for {word(room)}.")


def _room(name: str, relay: str | None, team: str) -> api.Room:
    """For the daemon, which knows a room's keys and whom it trusts, as the relay does not."""
    from knoot.cli import here

    access, project = Team.find(relay, team).access, here.find_project()
    return api.Room(
        api.Team(access.relay.ws, access.team), clean(name), project.repo if project else ""
    )
