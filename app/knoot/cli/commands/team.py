"""A team's members and their device keys, and the way into its console."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from knoot.cli.options import Email, JsonFlag, RelayOption, TeamOption
from knoot.cli.output import local_time, print_json, say, show, show_list
from knoot.cli.team_access import Team, show_key, show_outcome
from knoot.core.text import mail_address, one_line, word
from knoot.machine.home import Problem

if TYPE_CHECKING:
    from knoot.core.vouches import Kind

_WHO_SEES_INVITATIONS = "Only owners and admins see any."

Role = Literal["member", "admin", "owner"]
Label = Annotated[
    str,
    typer.Option("--label", metavar="LABEL", help="A name for the machine that will use the key."),
]
RoleOption = Annotated[
    Role | None,
    typer.Option(
        "--role",
        case_sensitive=False,
        help="The person's role. Default: the role that they have or are invited to, or else "
        "member.",
    ),
]


def console(relay: RelayOption = None, team: TeamOption = "", as_json: JsonFlag = False) -> None:
    """Print a link that signs you in to the web console.

    Example: knoot console

    The link works once, within ten minutes, and only for this key's team. The browser that opens it
    can prompt your bots, as this machine can.
    """
    from knoot.cli import vouching

    link = vouching.console_link(Team.find(relay, team).access)
    show({"link": link}, link, as_json)


def audit(relay: RelayOption = None, team: TeamOption = "", as_json: JsonFlag = False) -> None:
    """List the last 100 changes to the team's members, keys, rooms and repositories.

    Example: knoot audit
    """
    entries = Team.find(relay, team).call("GET", "audit")[::-1]
    lines = [
        f"{local_time(x['ts'])}  {one_line(x['actor'])} {one_line(x['detail'])}" for x in entries
    ]
    show_list(entries, lines, as_json, otherwise="Nothing has changed yet.")


def add_member(
    email: Email,
    label: Label = "device",
    role: RoleOption = None,
    relay: RelayOption = None,
    team: TeamOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Add a person to the team, and print a join code for one of their machines.

    Example: knoot member add bo@example.com --label laptop
    """
    from knoot.machine import keys

    found = Team.find(relay, team)
    key = found.call("POST", "members", body={"email": email, "label": label, "role": role})
    own = [mail_address(x.email) for x in keys.load() if x.token == found.access.token]
    _show_code(found, key, "own" if mail_address(email) in own else "member", as_json)


def invite(
    email: Email,
    role: RoleOption = None,
    relay: RelayOption = None,
    team: TeamOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Invite a person to the web console, where they make their own keys.

    Example: knoot member invite bo@example.com --role admin

    The relay emails the invitation if it can send email. Otherwise the command prints a link for
    you to pass on.
    """
    made = Team.find(relay, team).call("POST", "invitations", body={"email": email, "role": role})
    if as_json:
        print_json(made)
        return
    show_outcome(made)
    if made["link"]:
        say(f"\nSend {word(made['email'])} this link. It works once, for 7 days:\n")
        say(f"    {one_line(made['link'])}")


def list_invitations(
    relay: RelayOption = None, team: TeamOption = "", as_json: JsonFlag = False
) -> None:
    """List the invitations that have not been used yet.

    Example: knoot member invitations

    Only an owner or an admin sees them.
    """
    listed = Team.find(relay, team).call("GET", "team")["invitations"]
    lines = [
        f"{word(x['email'])}  {word(x['role'])}  until {local_time(x['expires'])}" for x in listed
    ]
    show_list(listed, lines, as_json, otherwise=f"No open invitations. {_WHO_SEES_INVITATIONS}")


def withdraw(email: Email, relay: RelayOption = None, team: TeamOption = "") -> None:
    """Withdraw an invitation, so that its link stops working.

    Example: knoot member withdraw bo@example.com
    """
    found = Team.find(relay, team)
    ids = {mail_address(x["email"]): x["id"] for x in found.call("GET", "team")["invitations"]}
    if (invitation_id := ids.get(mail_address(email))) is None:
        raise Problem(
            f"No open invitation to {word(email)}. `knoot member invitations` lists them. "
            + _WHO_SEES_INVITATIONS
        )
    show_outcome(found.call("DELETE", "invitations", invitation_id))


def list_members(
    relay: RelayOption = None, team: TeamOption = "", as_json: JsonFlag = False
) -> None:
    """List the team's members and their roles.

    Example: knoot member ls
    """
    members = Team.find(relay, team).call("GET", "team")["members"]
    lines = [
        f"{word(x['email'])}  {word(x['role'])}" + "  never connected" * (not x["has_connected"])
        for x in members
    ]
    otherwise = "No members. Add one with `knoot member add EMAIL`."
    show_list(members, lines, as_json, otherwise)


def set_role(
    email: Email,
    role: Annotated[
        Role,
        typer.Argument(
            metavar="member|admin|owner",
            case_sensitive=False,
            help="The new role. An admin manages members, keys and rooms. An owner also manages "
            "owners, and can delete the team.",
        ),
    ],
    relay: RelayOption = None,
    team: TeamOption = "",
) -> None:
    """Change a member's role.

    Example: knoot member role bo@example.com admin
    """
    show_outcome(Team.find(relay, team).call("PUT", "members", email, "role", body={"role": role}))


def remove_member(email: Email, relay: RelayOption = None, team: TeamOption = "") -> None:
    """Remove a member from the team.

    Example: knoot member rm bo@example.com

    Their keys, sign-ins and leases end at once.
    """
    show_outcome(Team.find(relay, team).call("DELETE", "members", email))


def add_key(
    label: Label = "device",
    relay: RelayOption = None,
    team: TeamOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Print a join code for another of your machines.

    Example: knoot key add --label desktop
    """
    found = Team.find(relay, team)
    _show_code(found, found.call("POST", "tokens", body={"label": label}), "own", as_json)


def _show_code(team: Team, key: dict[str, Any], kind: "Kind", as_json: bool) -> None:
    from knoot.cli import vouching

    code = vouching.join_code(team.access, key, kind)
    if not as_json:
        show_outcome(key)
        say()
    show_key(key | {"join": code}, team.access.relay.http, as_json)


def list_keys(relay: RelayOption = None, team: TeamOption = "", as_json: JsonFlag = False) -> None:
    """List your device keys.

    Example: knoot key ls

    An owner or an admin sees the whole team's keys.
    """
    listed, lines = Team.find(relay, team).call("GET", "team")["keys"], []
    for key in listed:
        used = f"last used {local_time(key['last_used'])}" if key["last_used"] else "never used"
        fields = [word(key[name]) for name in ("id", "email", "label")]
        fields.append("revoked" if key["revoked"] else used)
        if key.get("made_by") not in (None, key["email"]):
            fields.append(f"made by {one_line(key['made_by'])}")
        lines.append("  ".join(fields))
    show_list(listed, lines, as_json, otherwise="No keys. `knoot member add EMAIL` makes one.")


def revoke_key(
    key_id: Annotated[
        str, typer.Argument(metavar="ID", help="The key's id, as `knoot key ls` shows it.")
    ],
    lost: Annotated[
        bool,
        typer.Option(
            "--lost",
            help="Also revoke the keys, invitations and passwords that were made with this key.",
        ),
    ] = False,
    relay: RelayOption = None,
    team: TeamOption = "",
) -> None:
    """Revoke a device key at once, and release its leases.

    Example: knoot key revoke key_0123456789ab --lost
    """
    found = Team.find(relay, team)
    show_outcome(found.call("POST", "tokens", key_id, "revoke", body={"lost": lost}))
