"""Every route, as four kinds of caller. A route that is missing from TABLE fails the test."""

import os
import re
import subprocess

import pytest
from fastapi.routing import iter_route_contexts
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from knoot.console.site import install
from knoot.relay.app import create_app
from tests.support.web import PASSWORD, Person, new_address
from tests.support.world import SCRIPTS

pytestmark = pytest.mark.slow

EXAMPLES = os.environ.get("TESTS_EXAMPLES", "1")  # of each route; `make fuzz` asks for more

# What anonymous, an outsider who owns another team, a member outside the repository's room, and
# the owner get. Every request names the owner's team's things. "in" is a redirect to sign in.
PUBLIC = 200, 200, 200, 200
OWN = 401, 200, 200, 200  # answers about the caller's own team
OWN_ADMIN = 401, 200, 403, 200
MANAGED = 401, 404, 403, 200
IN_ROOM = 401, 404, 404, 200
DEAD_LINK = 404, 404, 404, 404


def page(statuses, done=200):
    return "in", *(done if status == 200 else status for status in statuses[1:])


TABLE = {
    "GET /": PUBLIC,
    "GET /status": PUBLIC,
    "GET /healthz": PUBLIC,
    "GET /readyz": PUBLIC,
    "GET /metrics": (401, 401, 401, 401),
    "GET /static/{name}": PUBLIC,
    "GET /api/openapi.json": PUBLIC,
    "POST /api/register": PUBLIC,
    "POST /api/recognition": PUBLIC,
    "GET /api/vouches": OWN,
    "POST /api/vouches": OWN,
    "POST /app/browser": page(OWN),
    "GET /api/whoami": (401, 200, 404, 200),
    "GET /api/team": OWN,
    "GET /api/repos": OWN,
    "GET /api/needs": OWN,
    "POST /api/needs/marks": OWN,
    **{f"GET /app/needs{x}": page(OWN) for x in ("", "/live")},
    "GET /app/needs/count": PUBLIC,  # which is 0 for a stranger
    "POST /app/needs/dismiss": page(OWN, 409),
    "GET /api/audit": OWN_ADMIN,
    "POST /api/console-link": OWN,
    "POST /api/tokens": OWN,
    "POST /api/members": OWN_ADMIN,
    "POST /api/invitations": OWN_ADMIN,
    "POST /api/rooms": OWN_ADMIN,
    "GET /api/events": IN_ROOM,
    "GET /api/export": IN_ROOM,
    **{f"GET /api/memory{x}": IN_ROOM for x in ("", "/headers")},
    **{f"GET /api/memory/{x}": OWN for x in ("changes", "overview")},
    "POST /api/memory/bodies": IN_ROOM,
    **{f"GET /api/{x}": IN_ROOM for x in ("threads", "threads/{thread}", "tasks")},
    "POST /api/catch-up": IN_ROOM,
    "POST /api/devices": (401, 200, 200, 409),  # the member has just taken that public key
    "PUT /api/groups/{room_id}/request": (401, 404, 404, 409),  # for a device that is not theirs
    "GET /api/groups/{room_id}/commits": IN_ROOM,
    "POST /api/groups/{room_id}/commits": (401, 404, 404, 409),  # this relay does not seal
    "POST /api/rooms/{room}/reset": (401, 404, 404, 409),  # unconfirmed
    "PUT /api/members/{email}/role": MANAGED,
    "PUT /api/rooms/{room}/members/{email}": IN_ROOM,
    "DELETE /api/rooms/{room}/members/{email}": IN_ROOM,
    "PUT /api/repos/{repo}/room": IN_ROOM,
    "DELETE /api/invitations/{invitation_id}": MANAGED,
    "POST /api/tokens/{token_id}/revoke": MANAGED,
    "DELETE /api/members/{email}": MANAGED,
    "DELETE /api/rooms/{room}": IN_ROOM,
    "DELETE /api/repos/{repo}": (401, 404, 404, 409),  # unconfirmed
    "DELETE /api/team": (401, 409, 403, 409),
    **dict.fromkeys(
        ["GET /app/signin", "GET /app/signup", "GET /app/forgot", "POST /app/forgot"], PUBLIC
    ),
    "POST /app/signin": (401, 401, 401, 401),  # with a wrong password
    "GET /app/signup/{link}": PUBLIC,  # this relay is open
    **{f"POST /app/signup{x}": (400, 400, 400, 400) for x in ("", "/{link}")},
    **{
        f"{x} /app/{y}/{{link}}": DEAD_LINK
        for x in ("GET", "POST")
        for y in ("confirm", "invite", "reset")
    },
    "GET /app/enter/{link}": DEAD_LINK,
    "GET /app": page(OWN, 303),
    **{
        f"GET /app/{x}": page(OWN)
        for x in ("start", "repos", "members", "keys", "rooms", "account", "live")
    },
    **{f"GET /app/audit{x}": page(OWN_ADMIN) for x in ("", "/older", "/live")},
    "POST /app/keys": page(OWN),
    "POST /app/members": page(OWN_ADMIN),
    "POST /app/invitations": page(OWN_ADMIN),
    "POST /app/rooms": page(OWN_ADMIN),
    "POST /app/members/role": page(MANAGED),
    "POST /app/invitations/withdraw": page(MANAGED),
    "POST /app/keys/revoke": page(MANAGED),
    "POST /app/members/remove": page(MANAGED),
    **{f"POST /app/rooms/{x}": page(IN_ROOM) for x in ("admit", "dismiss", "move", "remove")},
    **{f"GET /app/repos/{{repo}}{x}": page(IN_ROOM) for x in ("", "/log", "/live", "/export")},
    **{
        f"GET /app/{x}{y}": page(IN_ROOM)
        for x in ("memory", "chat", "board")
        for y in ("", "/live")
    },
    **{
        f"POST /app/repos/{{repo}}/{x}": page(IN_ROOM)
        for x in ("say", "tasks/assign", "tasks/{outcome}")
    },
    **{
        f"POST /app/repos/{{repo}}/{x}": page(IN_ROOM, 409)
        for x in ("reply", "cancel-ask", "tasks", "tasks/edit", "tasks/accept", "stop")
    },
    **{f"POST /app/repos/{{repo}}/tasks/{x}": page(IN_ROOM, 409) for x in ("claim", "done")},
    "GET /app/repos/{repo}/tasks/edit": page(IN_ROOM),
    "POST /app/repos/{repo}/message": page(IN_ROOM),
    "POST /app/repos/{repo}/release": page(IN_ROOM),
    "POST /app/repos/{repo}/delete": ("in", 404, 404, 409),
    "POST /app/account/delete-team": ("in", 409, 403, 409),
    "POST /app/account/password": ("in", 403, 403, 403),  # these three came in by key
    "POST /app/account/switch": ("in", 403, 403, 403),
    "POST /app/account/teams": ("in", 403, 403, 403),
    "POST /app/account/first-password": ("in", 400, 400, 400),
    # From here the outsider has a repository of the same id, which is its own.
    "POST /api/memory": (401, 200, 404, 200),
    "WEBSOCKET /ws": (401, 101, 404, 101),
    "POST /app/signout": ("in", "in", "in", "in"),
}


def routes_of_the_app():
    install(app := create_app(None, None))
    return {
        f"{method} {route.path or route.original_route.path}"
        for route in iter_route_contexts(app.routes)
        for method in (route.methods or {"WEBSOCKET"}) - {"HEAD"}
    }


def test_every_route_as_anonymous_outsider_member_outside_the_room_and_owner(world):
    assert set(TABLE) == routes_of_the_app()
    relay = world.relay(KNOOT_RELAY_TOKEN="t")
    team, other = world.team(relay), world.team(relay)
    ash = team.clone("ash").session("ash")
    ash.prompt("PRIVATE intent")
    ash.edit("src/PRIVATE.js")
    ash.knoot("remember", "--name", "fact", "PRIVATE")
    ash.knoot("say", "PRIVATE")
    ash.knoot("task", "add", "PRIVATE")
    ash.repo.machine.stop()  # or it would fetch the team again after each change
    team.api("POST", "rooms", {"name": "vault"})
    team.api("PUT", "rooms/vault/members/ash@example.com")
    team.api("PUT", f"repos/{team.repo_id}/room", {"room": "vault"})
    keys = [None, other.key, team.add_member("outside")["token"], team.key]
    people = [Person(relay).enter_with(key) if key else Person(relay) for key in keys]

    lasting = {
        "thread": team.events("posted")[0]["thread"],
        "lease": team.events("claim_acquired")[-1]["seq"],
        "room_id": team.api("GET", "memory/overview")[1]["repos"][0]["room"],
    }
    for number, (route, expected) in enumerate(TABLE.items()):
        values = lasting | fresh_values(team, number, route)
        answers = [call(route, values, *caller) for caller in zip(people, keys, strict=True)]
        assert tuple(status for status, _ in answers) == expected, (route, answers)
        strangers = "".join(text for _, text in answers[:2])
        assert team.name not in strangers, route
        assert not re.search(f"PRIVATE|{team.repo_id}", strangers + answers[2][1]), route
        if route.startswith("POST /app"):
            path = route.split()[1].format(**values)
            assert people[3].request("POST", path, data=values).status_code == 403, route


def fresh_values(team, number, route):
    """Things of the owner's team for a route to act on, so that one may remove them."""
    email, spare_room = f"target{number}@example.com", f"spare{number}"
    key_id = team.add_member(f"target{number}")["token_id"]
    invitation = team.api("POST", "invitations", {"email": new_address()})[1]["id"]
    team.api("POST", "rooms", {"name": spare_room})
    is_removal = route in ("DELETE /api/rooms/{room}", "POST /app/rooms/remove")
    return {
        "email": email,
        "role": "admin" if route.endswith("/role") else "member",
        "label": "x",
        "team": "x",
        "to": "ash",
        "text": "hi",
        "key": key_id,
        "token_id": key_id,
        "invitation": invitation,
        "invitation_id": invitation,
        "repo": team.repo_id,
        "room": spare_room if is_removal else "vault",
        "name": "icon.svg" if "static" in route else f"new{number}",
        "link": "0" * 48,
        "view": "repos",
        "before": 10**9,
        "password": PASSWORD[:3],
        "task": "1",
        "outcome": "cancel",
        **dict.fromkeys(["device", "machine", "package", "mark", "group", "after_group"], "abcd"),
        **dict.fromkeys(["after_epoch", "generation"], 0),
        **{name: [] for name in ("ids", "members")},
        "prefix": "0" * 16,
        "nonce": "0",
        "marking": "sent",
        "kind": "member",
        "signature": "0" * 128,
        **dict.fromkeys(["by", "key"] * route.endswith(("/vouches", "/browser")), "0" * 64),
    }


def call(route, values, person, key):
    method, path = route.split()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if method == "WEBSOCKET":
        try:
            with connect(
                f"{person.relay.url}?repo={values['repo']}", additional_headers=headers, proxy=None
            ):
                return 101, ""
        except InvalidStatus as refusal:
            return refusal.response.status_code, refusal.response.body.decode()
    options = {"params": {name: values[name] for name in ("repo", "view", "before", "task")}}
    if path.startswith("/api"):
        options |= {"headers": headers, "json": None if method == "GET" else values}
    elif method == "POST":
        options["data"] = values | {"csrf": person.form_token()}
    with person.request(
        method, path.format(**values), allow_redirects=False, stream=True, **options
    ) as reply:
        is_stream = "event-stream" in reply.headers.get("Content-Type", "")
        text = next(reply.iter_content(None)).decode() if is_stream else reply.text
    return "in" if reply.headers.get("Location", "").startswith(
        "/app/signin"
    ) else reply.status_code, text


def test_schemathesis_finds_no_server_error(world):
    team = world.team(relay := world.relay())
    (repo := team.clone("ash")).session("ash").edit("src/auth.js")
    repo.machine.stop()
    real = {"repo": team.repo_id, "room": "vault"}
    team.api("POST", "rooms", {"name": "vault"})
    # It reuses what it has seen, and must not end the key that it works with.
    harmless = {"token_id": team.keys["ash"]["token_id"], "email": "ash@example.com"}
    harmless["confirm"] = "no"
    for parameters in (harmless, harmless | real):
        lines = ["[parameters]", *(f'{name} = "{value}"' for name, value in parameters.items())]
        (world.folder / "schemathesis.toml").write_text("\n".join(lines))
        command = [SCRIPTS / "schemathesis", "run", f"{relay.http}/api/openapi.json", "--no-color"]
        command += [
            "--checks",
            "not_a_server_error",
            "--header",
            f"Authorization: Bearer {team.key}",
        ]
        command += ["--phases", "coverage,fuzzing", "--max-examples", EXAMPLES, "--seed", "1"]
        done = subprocess.run(
            command, cwd=world.folder, env=relay.machine.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 300
    assert team.api("GET", "whoami")[0] == 200
