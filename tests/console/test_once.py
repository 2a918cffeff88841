"""A form is done once, and only as it was previewed. `test_every_form` shows it for each form."""

import html
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.support.web import PASSWORD, Person, new_address, text_of


def keys(team):
    return [key["label"] for key in team.api("GET", "team")[1]["keys"][1:]]


def send(person, path, **fields):
    """Returns what sends that very request."""
    data = {"csrf": person.form_token(), "once": "1"} | fields
    return lambda by=person: by.request("POST", path, data=data, allow_redirects=False)


def test_repeats_get_the_first_answer_and_a_new_form_is_done_again(team, owner):
    again = send(owner, "/app/keys", label="desk")
    with ThreadPoolExecutor(6) as pool:
        answers = [*pool.map(lambda _: again().text, range(6)), again().text]
    assert len(set(answers)) == 1
    assert "knt_" in answers[0]
    assert keys(team) == ["desk"]

    send(owner, "/app/keys", label="desk", once="2")()
    send(owner, "/app/keys", label="van")()
    assert keys(team) == ["desk", "desk", "van"]


def test_the_first_answer_is_given_to_no_other_browser(team, owner):
    again = send(owner, "/app/keys", label="desk")
    assert "knt_" in again().text
    assert "knt_" not in again(Person(team.relay)).text
    assert keys(team) == ["desk"]


def test_a_refusal_does_not_use_the_form_up(team, owner):
    team.api("POST", "rooms", {"name": "vault"})
    again = send(owner, "/app/rooms", name="vault")
    assert again().status_code == 409
    team.api("DELETE", "rooms/vault")
    assert again().status_code == 200


def test_a_refusal_without_the_script_gives_the_text_back(team, owner, ash):
    ash.start()
    fields = {"title": "Mend <it>", "body": "With care", "assignee": "nobody"}
    answer = send(owner, f"/app/repos/{team.repo_id}/tasks", **fields)()
    assert answer.status_code == 409
    assert "Mend <it> With care" in text_of(answer)


def test_a_repeated_sign_up_makes_one_team_and_signs_in_though_the_first_answer_is_lost(relay):
    person, name = Person(relay), new_address()
    again = send(person, "/app/signup", email=name, team=name, password=PASSWORD)
    again()
    assert again().status_code == 303  # with the new session's cookie, and the old form token
    del person.http.cookies["knoot_session"]
    assert again().status_code == 303
    assert person.teams == [name]


def test_after_a_restart_a_repeat_is_told_what_is_known(world):
    team = world.team(relay := world.relay(KNOOT_RELAY_TOKEN="t"))
    again = send(Person(relay).enter_with(team.key), "/app/keys", label="desk")
    again()
    relay.stop()
    relay.start()
    assert "has not been done again" in again().text

    with closing(sqlite3.connect(relay.database)) as db, db:  # as if it had been killed part-way
        db.execute("delete from attempts where id = (select max(id) from attempts)")
    answer = again()
    assert (answer.status_code, answer.headers["Knoot-Answer"]) == (409, "unknown")
    assert "cannot tell" in answer.text
    assert keys(team) == ["desk"]


def test_only_the_preview_that_was_shown_is_agreed_to_and_no_script_is_needed(team, owner, ash, bo):
    bo.start()
    ask = ash.repo.report(
        "ask", "bo", "Why?", "owner@example.com", "How?", "--no-wait", KNOOT_SESSION="ash"
    )
    path = f"/app/repos/{team.repo_id}/cancel-ask"

    def agree(page):
        fields = re.findall(r'name="(csrf|once|ask|agreed)" value="([^"]*)"', page.text)
        return owner.request("POST", path, data=[(x, html.unescape(y)) for x, y in fields])

    preview = send(owner, path, ask=ask["ask"])()
    assert "ash stops waiting for bo, owner@example.com." in text_of(preview)
    bo.knoot("reply", "--ask", f"{ask['ask']}.1", "Because")
    changed = agree(preview)
    assert "has changed since you agreed" in changed.text
    assert team.events("ask_finished") == []
    assert "was cancelled, with no reply from owner" in text_of(agree(changed))
    assert len(team.events("ask_finished")) == 1
