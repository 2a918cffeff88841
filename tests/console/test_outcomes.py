"""What a change to a team says that it will do, and then that it did."""

import re
import uuid

import pytest

from tests.support.socket_client import Client
from tests.support.web import PASSWORD, Person, new_address, text_of

pytestmark = pytest.mark.slow

BO, CY = "bo@example.com", "cy@example.com"


@pytest.fixture
def ids(world, team):
    """The admin bo has invited dee, and shares a repository with the owner and not with cy."""
    bo = team.add_member("bo", "admin")
    team.add_member("cy")
    Client(world, team, label="payments")
    for room in ("vault", "spare"):
        team.api("POST", "rooms", {"name": room})
    team.api("PUT", f"rooms/vault/members/{BO}")
    team.api("PUT", f"repos/{team.repo_id}/room", {"room": "vault"})
    sent = team.api("POST", "invitations", {"email": "dee@example.com"}, bo["token"])[1]
    made = team.api("POST", "members", {"email": CY, "label": "desk"}, bo["token"])[1]
    Person(team.relay).enter_with(made["token"])
    return {
        "repo": team.repo_id,
        "key": bo["token_id"],
        "made": made["token_id"],
        "invitation": sent["id"],
    }


def audited(team):
    return [x["detail"] for x in team.api("GET", "audit")[1]]


def propose(person, path, **fields):
    """The preview's text, and a function that agrees to it."""
    fields["once"] = uuid.uuid4().hex
    shown = person.post(path, **fields)
    digest = re.search(r'name="agreed" value="(\w+)"', shown.text)[1]
    return text_of(shown), lambda: text_of(person.post(path, agreed=digest, **fields))


DEE_ENDS = f"The invitation that {BO} sent to dee@example.com, as a member, stops working."
TASKS = "are unassigned and wait for someone else."
# The form, its fields, what the preview and the result both say, and how the result begins.
CHANGES = [
    (
        "rooms/move",
        {"repo": "{repo}", "room": "general"},
        [f"opens to {CY}.", "whoever joins later"],
        'Moved payments ({repo}) to "general".',
    ),
    (
        "rooms/move",
        {"repo": "{repo}", "room": "spare"},
        [f"end for {BO}.", TASKS],
        "Moved payments",
    ),
    ("rooms/admit", {"room": "vault", "email": CY}, ["access to payments ({repo})."], f"Let {CY}"),
    (
        "rooms/dismiss",
        {"room": "vault", "email": BO},
        ["loses access to payments", TASKS],
        f"Took {BO}",
    ),
    ("rooms/remove", {"room": "spare"}, ["lost: owner@example.com."], 'Deleted the room "spare"'),
    ("members/role", {"email": BO.upper(), "role": "member"}, [DEE_ENDS], f"{BO} is now a member"),
    (
        "members/remove",
        {"email": BO},
        [DEE_ENDS, '"device" ({key})', '"vault"', TASKS],
        f"Removed {BO}",
    ),
    ("members", {"email": BO, "label": "x"}, [f"acts as {BO}", '"vault"'], 'Made the key "x"'),
    ("members", {"email": "ed@example.com", "label": "x"}, ["joins the team"], "Made the key"),
    ("invitations", {"email": "dee@example.com", "role": "owner"}, [DEE_ENDS], "Invited dee"),
    ("invitations/withdraw", {"invitation": "{invitation}"}, ["stops working"], "Withdrew the"),
    (
        "keys/revoke",
        {"key": "{key}"},
        [f"cannot sign in until they get a new key or invitation: {BO}."],
        "Revoked",
    ),
    (
        "keys/revoke",
        {"key": "{key}", "lost": "true"},
        [DEE_ENDS, f'"desk" ({{made}}) of {CY} stops working', "signed out of 1 browser."],
        "Revoked the key",
    ),
]


@pytest.mark.parametrize(("path", "fields", "effects", "summary"), CHANGES)
def test_a_change_is_shown_first_and_then_does_that(
    team, owner, ids, path, fields, effects, summary
):
    def state():
        found = team.api("GET", "team")[1]
        return audited(team), found["rooms"], found["invitations"], found["keys"][1:]

    before = state()
    preview, agree = propose(owner, f"/app/{path}", **{x: fields[x].format(**ids) for x in fields})
    assert state() == before
    assert not re.search(r"knt_|/app/invite/", preview)
    result = agree()
    assert state() != before
    assert summary.format(**ids) in result
    for effect in effects:
        assert effect.format(**ids) in preview
        assert effect.format(**ids) in result


def test_only_those_with_access_have_tasks_and_are_offered(team, repo, owner):
    def refusal(name):
        return repo.knoot("task", "add", "More", "--assign", name, status=1).stderr

    def parked():
        return [x["id"] for x in repo.report("task", "ls") if x["status"] == "parked"]

    for name in ("bo", "cy", "di"):
        team.add_member(name)
        repo.knoot("task", "add", "Work", "--id", name, "--assign", name)
    team.api("POST", "rooms", {"name": "vault"})
    for name in ("ash", "cy", "di"):
        team.api("PUT", f"rooms/vault/members/{name}@example.com")
    team.api("PUT", f"repos/{team.repo_id}/room", {"room": "vault"})
    assert parked() == ["bo"]
    assert f"{BO} is not in this repository's room" in refusal("bo")
    told = owner.post(f"/app/repos/{team.repo_id}/message", to=BO, text="Hello")
    assert "would never see it" in text_of(told)
    for path in (f"/app/board?repo={team.repo_id}", f"/app/repos/{team.repo_id}"):
        offered = re.findall(r'<option[^>]* value="([^"]+)"', owner.get(path).text)
        assert (CY in offered, BO in offered) == (True, False)

    team.api("DELETE", f"rooms/vault/members/{CY}")
    team.api("DELETE", "members/di@example.com")
    assert parked() == ["bo", "cy", "di"]
    assert "di@example.com is no longer in the team" in refusal("di")
    assert "Task di is parked" in text_of(owner.get("/app/needs"))
    team.api("PUT", f"rooms/vault/members/{BO}")
    repo.knoot("task", "assign", "bo", "bo")


def test_a_change_that_has_grown_since_its_preview_is_shown_again(team, owner, ids):
    _, agree = propose(owner, "/app/rooms/move", repo=team.repo_id, room="general")
    team.add_member("ed")
    assert f"opens to {CY}, ed@example.com." in agree()
    assert team.api("GET", "repos")[1][0]["room"] == "vault"


def test_a_preview_names_no_repository_to_an_admin_outside_its_room(team, ids):
    admin = Person(team.relay).enter_with(team.add_member("ed", "admin")["token"])
    for path, email in (("admit", "ed@example.com"), ("dismiss", BO)):
        preview, _ = propose(admin, f"/app/rooms/{path}", room="vault", email=email)
        assert "named only to people in it" in preview
        assert not re.search(f"payments|{team.repo_id}", preview)


def test_what_changes_nothing_says_so_and_asks_nothing(team, owner, ids):
    team.api("POST", f"tokens/{ids['made']}/revoke", {})
    before = audited(team)
    for call, path, fields in (
        (("PUT", f"rooms/vault/members/{BO}"), "rooms/admit", {"room": "vault", "email": BO}),
        (("DELETE", f"rooms/vault/members/{CY}"), "rooms/dismiss", {"room": "vault", "email": CY}),
        (("PUT", f"members/{BO}/role"), "members/role", {"email": BO, "role": "admin"}),
        (
            ("PUT", f"repos/{ids['repo']}/room"),
            "rooms/move",
            {"repo": ids["repo"], "room": "vault"},
        ),
        (("POST", f"tokens/{ids['made']}/revoke"), "keys/revoke", {"key": ids["made"]}),
    ):
        answer = team.api(*call, fields)[1]
        assert (answer["ok"], answer["changed"], "question" in answer) == (True, False, False)
        assert re.search("nothing changed|revoked already", answer["summary"])
        notice = owner.post(f"/app/{path}", once=uuid.uuid4().hex, **fields)
        assert answer["summary"] in text_of(notice)
    assert audited(team) == before


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (("role", BO, "owner"), f"{BO} changed role"),
        (("rm", BO), f"{BO} was removed"),
        (("invite", "dee@example.com"), "a new one replaced it"),
    ],
)
def test_an_invitation_never_ends_without_a_word(world, team, ids, command, why):
    (machine := world.machine()).knoot("join", team.key, "--relay", team.relay.url)
    assert f"- {DEE_ENDS}\n" in machine.knoot("member", *command).stdout
    assert f"withdrew the invitation to dee@example.com, since {why}" in audited(team)


def test_a_member_sees_who_made_their_keys(team, repo):
    own = repo.report("key", "add", "--label", "own")
    given, made = repo.knoot("key", "ls").stdout.splitlines()
    assert (given.endswith("made by owner@example.com"), "made by" in made) == (True, False)
    assert [x["made_by"] for x in repo.report("key", "ls")] == ["owner@example.com", own["email"]]
    page = text_of(Person(team.relay).enter_with(own["token"]).get("/app/keys"))
    assert re.findall(r"UTC by (\S+)", page) == ["owner@example.com"]


def test_ending_ones_own_access_is_said_before_and_after(team):
    key = team.add_member("bo")
    bo = Person(team.relay).enter_with(key["token"])
    preview, agree = propose(bo, "/app/keys/revoke", key=key["token_id"])
    assert "You lose your own access" in preview
    assert re.search("Revoked the key .* You are signed out", agree())
    assert bo.team is None


def test_a_team_is_called_what_it_was_given(team):
    (ana := Person(team.relay)).sign_up(new_address(), password=PASSWORD)
    notice = text_of(ana.post("/app/account/teams", team=team.name))
    assert f'Created the team "{team.name}-2". The name "{team.name}" is taken.' in notice


@pytest.mark.parametrize("view", ["rooms", "members", "keys"])
def test_each_row_and_form_has_an_id_and_no_object_is_chosen_beforehand(owner, ids, view):
    region = owner.get(f"/app/{view}").text.partition('id="region"')[2].partition("</main>")[0]
    tags = re.findall(r"<(?:li|form)\b[^>]*>", region)
    found = {named[1] for tag in tags if (named := re.search(r' id="([^"]+)"', tag))}
    assert len(found) == len(tags) > 4
    choices = re.findall(r'<select name="(?:room|email)"[^>]*>\s*<option[^>]*>', region)
    assert bool(choices) == (view == "rooms")
    assert all(" required>" in x and x.endswith('value="">') for x in choices)
