"""The streams of open pages: what is shared, what is drawn when, and who stops getting it."""

import html
import re
from collections import Counter
from contextlib import ExitStack

import pytest

from knoot.console import render
from knoot.console.live import audience
from knoot.console.pages import repo as repo_page
from knoot.relay.admission import Admission
from tests.support.web import Person


def until(messages, text):
    """All the markup up to the first that has it."""
    seen = ""
    while text not in seen:
        seen += next(messages).get("data", "")
    return seen


def follow(person, page):
    source = re.search(r'data-source="([^"]*)"', person.get(page).text)[1]
    return person.stream(html.unescape(source))


@pytest.fixture
def drawn(monkeypatch, team):
    """How often each template has been drawn for this team's repository."""
    counts, part = Counter(), render.part
    team_id = None

    def counting(template, common, **values):
        nonlocal team_id
        if row := values.get("row"):
            team_id = team_id or row.team_id
            counts[template] += row.team_id == team_id
        return part(template, common, **values)

    monkeypatch.setattr(render, "part", counting)
    monkeypatch.setattr(audience, "FRESH_SECONDS", 3_600)
    return counts


def test_many_tabs_share_one_drawing_which_holds_nothing_of_a_viewers(team, ash, drawn):
    ash.edit("src/first.js")
    people = [Person(team.relay).enter_with(team.add_member(f"m{n}")["token"]) for n in range(12)]
    with ExitStack() as stack:
        tabs = [stack.enter_context(follow(x, f"/app/repos/{team.repo_id}")) for x in people]
        for tab in tabs:
            until(tab, 'hx-target="#presence"')
        drawn.clear()
        ash.knoot("msg", "owner@example.com", "for every tab")
        ash.edit("src/second.js")
        seen = [until(tab, 'Release<span class="unseen"> src/second.js') for tab in tabs]
    assert 1 <= drawn["parts/presence"] < len(tabs)
    assert all(x.count("for every tab") == 1 for x in seen)
    assert not any('name="csrf"' in x for x in seen)


def test_a_burst_is_drawn_a_few_times_and_leases_do_not_redraw_the_chat(team, owner, ash, drawn):
    ash.start()
    codex = ash.repo.session("cx", "codex")
    codex.patch("*** Add File: first")
    with follow(owner, "/app/chat") as chat, follow(owner, f"/app/repos/{team.repo_id}") as log:
        until(chat, "Teammates")
        until(log, "Who is here")
        drawn.clear()
        codex.patch(*(f"*** Add File: gen/{number}" for number in range(200)))
        until(log, "gen/199")
        lines, threads = drawn["parts/lines"], drawn["chat/threads"]
        ash.knoot("say", "now this")
        until(chat, "now this")
    assert lines < 20
    assert threads <= 1  # the first use of a machine's key is news for every page
    assert drawn["chat/threads"] > threads


def test_drawing_is_charged_to_the_team(team, owner, ash, monkeypatch):
    ash.start()
    costs, continuing = [], Admission.continuing

    def noting(self, team_id, cost):
        costs.append(cost)
        return continuing(self, team_id, cost)

    monkeypatch.setattr(Admission, "continuing", noting)
    with follow(owner, f"/app/repos/{team.repo_id}") as messages:
        until(messages, "Who is here")
        ash.knoot("msg", "owner@example.com", "later")
        until(messages, "later")
    assert sum(costs) > 0.1


def test_a_quiet_stream_keeps_speaking(owner):
    with owner.stream("/app/live") as messages:
        until(messages, "#badge")
        assert next(messages) == {"data": ""}


def test_a_page_that_was_drawn_for_another_role_or_session_is_reloaded(team):
    person = Person(team.relay).enter_with(team.add_member("bo")["token"])
    viewer = re.search(r'data-viewer="(\w+)"', person.get("/app/members").text)[1]
    with person.stream(source := f"/app/live?view=members&viewer={viewer}") as messages:
        until(messages, "bo@example.com")
        team.api("PUT", "members/bo@example.com/role", {"role": "admin"})
        assert [x.get("event") for x in messages][-1] == "reload"
    with person.stream(source) as messages:
        assert [x.get("event") for x in messages] == ["reload"]

    viewer = re.search(r'data-viewer="(\w+)"', person.get("/app/members").text)[1]
    person.enter_with(team.keys["bo"]["token"])  # which outdates the page's form token
    with person.stream(f"/app/live?viewer={viewer}") as messages:
        assert [x.get("event") for x in messages] == ["reload"]


def test_a_shared_drawing_does_not_follow_the_rights_of_its_first_viewer(team, ash):
    ash.start()
    team.api("POST", "rooms", {"name": "vault"})
    team.api("PUT", f"repos/{team.repo_id}/room", {"room": "vault"})
    al, eve = (Person(team.relay).enter_with(team.add_member(x)["token"]) for x in ("al", "eve"))
    with follow(al, "/app/repos") as first:
        until(first, "No repositories yet")
        with follow(eve, "/app/repos") as second:
            until(second, "No repositories yet")
            team.api("PUT", "rooms/vault/members/al@example.com")
            assert [x for x in first if "event" in x] == []  # it ends, to be made anew
            with follow(al, "/app/repos") as again:
                until(again, team.repo_id)
            team.api("DELETE", "members/eve@example.com")
            assert team.repo_id not in str([*second])


def test_signing_out_ends_that_browsers_streams_and_no_others(team, owner, ash):
    ash.start()
    other, page = Person(team.relay).enter_with(team.key), f"/app/repos/{team.repo_id}"
    with follow(owner, page) as stays, follow(other, page) as goes:
        until(goes, "Who is here")
        other.post("/app/signout")
        ash.knoot("msg", "owner@example.com", "afterwards")
        until(stays, "afterwards")
        rest = [*goes]
    assert rest[-1]["event"] == "reload"
    assert "afterwards" not in str(rest)


def test_a_tab_that_is_far_behind_gets_the_newest_and_a_way_to_the_rest(
    team, owner, repo, monkeypatch
):
    monkeypatch.setattr(repo_page, "MAX_CATCH_UP", 60)
    repo.session("cx", "codex").patch(*(f"*** Add File: {number}" for number in range(130)))
    with owner.stream(f"/app/repos/{team.repo_id}/live?after=5") as messages:
        seen = markup = until(messages, "data-seq")
    while older := re.search(r'hx-get="([^"]*)"', markup):
        markup = owner.get(html.unescape(older[1]), headers={"HX-Request": "true"}).text
        seen += markup
    assert [*map(int, re.findall(r'data-seq="(\d+)"', seen))] == [*range(131, 5, -1)]
    assert seen.count("Show older") == 2
