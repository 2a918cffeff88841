"""The Board: every status, and what a person signs there."""

import html
import json
import re

import pytest
from playwright.sync_api import expect

from knoot.core.proofs import digest
from knoot.core.teamwork.planning import tidy_body
from knoot.core.teamwork_state import task_text
from knoot.core.text import one_line
from tests.support.bots import Farm
from tests.support.tab import Tab
from tests.support.world import eventually, is_running

LONG = "x" * 70
UNTIDY = '\n  <b>first</b> "é" \U0001f600\u00ad\u202e\u2065\n\n\tnext\u2028\x1b[31mlast\u00a0\n'


@pytest.fixture
def farm(world, repo):
    repo.write("docs/first.md", "")
    repo.commit()
    (farm := Farm(world, repo)).add("bot", "--allow", "edit")
    farm.host(bots=1)
    return farm


def board(browser, team, repo, **options):
    """In a browser that the bot's owner has vouched for."""
    (tab := Tab(browser, team.relay, **options)).page.goto(repo.report("console")["link"])
    expect(tab.page.locator("#signing")).to_have_attribute("data-ready", "true")
    tab.go("Board")
    return tab


def add(page, **fields):
    page.locator("#more-fields").evaluate("x => x.open = true")
    for label, text in fields.items():
        page.get_by_label(label.replace("_", " "), exact=True).fill(text)
    page.get_by_role("button", name="Add").click()


def until(repo, task, status):
    def found():
        shown = repo.report("task", "show", task)
        return shown["status"] == status and shown

    return eventually(found, seconds=60)


def groups(page):
    found = {}
    for name in page.locator("#tasks .items > li").evaluate_all("x => x.map(y => y.id)"):
        if name.startswith("group-"):
            found[name.removeprefix("group-")] = tasks = []
        else:
            tasks.append(name.removeprefix("task-"))
    return found


def test_a_bot_acts_on_a_body_and_a_note_that_the_browser_signed(team, repo, farm, browser):
    page = (tab := board(browser, team, repo)).page
    card, body = page.locator("#task-a"), f"{UNTIDY}[write docs/a.md new] [say Look <i>here</i>]"
    add(page, Title=" Write\u200b  it ", Body=body, Id="a")
    expect(card).to_contain_text("In review, from bot", timeout=60_000)
    expect(card.locator(".said")).to_contain_text("Look <i>here</i>")
    signed = task_text(one_line(" Write\u200b  it "), tidy_body(body))
    assert json.loads(farm.noted("bot", "prompt")[0].splitlines()[-1]) == signed

    card.locator("summary").click()
    assert card.locator(".body").text_content() == tidy_body(body)
    page.get_by_label("What to do differently in a").fill(UNTIDY)
    page.get_by_role("button", name="Send back a").click()
    eventually(lambda: len(team.events("task_in_review")) == 2, seconds=60)
    told = farm.noted("bot", "prompt")[-1]
    assert json.loads(re.search("Act on this: (.*)", told)[1]) == tidy_body(UNTIDY)

    page.get_by_role("link", name="Edit a").click()
    page.get_by_label("Body of a").fill("[write docs/a.md newer]")
    page.get_by_role("button", name="Save a").click()
    expect(page.locator("#notices")).to_contain_text("You edited task a")
    expect(page.get_by_label("Body of a")).to_have_count(0)
    expect(card.locator(".body")).to_have_text("[write docs/a.md newer]")
    page.get_by_label("Assignee of a").fill("bot")
    page.get_by_role("button", name="Assign a").click()
    assert "It is in review" in tab.agree()
    eventually(lambda: len(team.events("task_in_review")) == 3, seconds=60)

    shown = until(repo, "a", "review")
    expect(card).to_contain_text(f"{shown['branch']} at {shown['commit'][:12]}")
    page.get_by_role("button", name="Accept a").click()
    assert f"You vouch for {shown['branch']}" in tab.agree()
    expect(card).to_contain_text("Done by bot, to land")
    assert groups(page) == {"land": ["a"]}
    repo.knoot("land")  # which takes only work that someone known has signed as done
    expect(card).to_contain_text(f"Landed at {until(repo, 'a', 'landed')['landed'][:12]}")
    assert (repo.root / "docs/a.md").read_text().strip() == "newer"

    page.goto(f"/app/repos/{team.repo_id}")
    expect(page.locator("#log [data-type=task_landed]")).to_have_count(1)
    expect(page.locator("#log [data-type=landing_held]")).to_have_count(0)
    page.goto(f"/app/repos/{team.repo_id}?type=landing_held")
    expect(page.locator("#log")).to_contain_text("has finished landing")
    assert tab.problems == []


def test_a_person_does_their_task_and_stops_a_bots(team, repo, farm, browser):
    page = (tab := board(browser, team, repo)).page
    notices = page.locator("#notices")

    def press(name, previewed=""):
        page.get_by_role("button", name=name, exact=True).press("Enter")
        assert not previewed or previewed in tab.agree()

    add(page, Title="Sign it", Id="mine", Assign_to="ahs")
    expect(notices).to_contain_text("Did you mean ash")
    add(page, Assign_to="ash")
    expect(notices).to_contain_text("You added task mine. It is now ready (for ash@example.com).")
    repo.knoot("task", "add", "[until go] [done]", "--id", "next", "--after", "mine")
    repo.knoot("task", "add", "Not yours", "--id", "other", "--assign", "owner@example.com")
    expect(page.locator("#task-other")).to_contain_text("Ready for owner@example.com")
    expect(page.get_by_role("button", name="Claim other")).to_have_count(0)

    press("Claim mine")
    press("Give up mine", "It stays assigned to ash@example.com")
    expect(page.locator("#task-mine")).to_contain_text("Failed, and ready")
    repo.knoot("task", "claim", "mine")
    page.get_by_label("Result of mine").fill(" The key is in <vault>\u200b ")
    press("Finish mine", "That unlocks next")
    expect(notices).to_contain_text("That unlocks next.")
    told = eventually(lambda: farm.noted("bot", "prompt"), seconds=60)
    assert "The key is in <vault>" in told[0]  # which a bot is told only if it was signed

    expect(page.locator("#task-next")).to_contain_text("On knoot/next-")
    press("Stop next", "The turn of the bot bot ends")
    expect(notices).to_contain_text(
        "You stopped task next, which ended bot's work on it. "
        "It is now parked (for a person, as it was stopped)."
    )
    eventually(lambda: not is_running(farm.noted("bot", "pid")[0]))
    (farm.notes / "go").touch()
    page.goto(f"/app/board?repo={team.repo_id}&group=ready&page=9&task=next")
    page.get_by_label("Assignee of next").fill("bot")
    press("Assign next", "It is parked")
    expect(notices).to_contain_text("which was parked and so went back on the board")
    until(repo, "next", "done")
    assert [x["task"] for x in team.events("task_claimed")] == ["mine", "mine", "next", "next"]


def test_the_board_is_filtered_searched_and_paged(team, repo, owner):
    plan = [f"- [{'x' if n < 30 else ' '}] t{n}: Task {n} {'odd' * (n % 2)}" for n in range(60)]
    repo.knoot("task", "import", "-", stdin="\n".join(plan))

    def listed(query):
        text = owner.get(f"/app/board?repo={team.repo_id}&{query}").text
        return re.findall(r'<li class="task" id="task-t(\d+)"', text), html.unescape(text)

    first, text = listed("group=finished&q=task")
    following = re.search(r'id="next-below"[^>]* href="/app/board\?([^"]*)"', text)[1]
    assert sorted(map(int, first + listed(following)[0])) == [*range(30)]
    assert listed("group=ready&q=ODD+5")[0] == ["35", "45", "51", "53", "55", "57", "59"]
    assert listed("task=t3&group=ready")[0] == ["3"]
    assert "That task is not on the board" in listed("task=nope")[1]
    assert owner.get("/app/board?group=nope").status_code == 400


def test_a_redraw_keeps_what_is_open_and_typed_and_an_edit_overwrites_none(
    team, repo, ash, browser
):
    ash.prompt()
    ash.knoot("task", "add", "First", "--id", "a", "--body", "Old")
    ash.knoot("task", "add", "Second", "--id", "b", "--after", "a")
    ash.knoot("task", "cancel", "b")
    page = board(browser, team, repo).page
    page.evaluate("delete Element.prototype.moveBefore")  # as in Safari
    for summary in page.locator(".task summary").all():
        summary.click()
    page.get_by_role("link", name="Edit a").click()
    page.get_by_label("Body of a").fill("Mine")
    page.get_by_label("What to do differently in b").fill("Half typed")

    ash.knoot("task", "edit", "a", "--body", "Theirs")
    ash.knoot("task", "claim", "a")
    ash.knoot("task", "add", "Third", "--id", "c")
    expect(page.locator("#task-c")).to_be_visible()
    expect(page.get_by_label("What to do differently in b")).to_be_focused()
    expect(page.get_by_label("What to do differently in b")).to_have_value("Half typed")
    ash.knoot("task", "fail", "a")
    expect(page.locator("#task-a")).to_contain_text("Failed, and ready to try again")
    expect(page.locator("#task-a .body")).to_have_text("Theirs")
    page.get_by_label("Body of a").focus()
    ash.knoot("task", "cancel", "a")  # which moves it down the list
    expect(page.locator("#task-a")).to_contain_text("Cancelled by ash")
    expect(page.get_by_label("Body of a")).to_be_focused()
    repo.knoot("task", "retry", "a")
    page.get_by_role("button", name="Save a").click()
    expect(page.locator("#notices")).to_contain_text("Someone has edited a since you began")
    expect(page.get_by_label("Body of a")).to_have_value("Mine")

    page.get_by_role("button", name="Discard").click()
    page.get_by_role("link", name="Edit a").click()
    page.get_by_label("After of a").fill("c")
    page.get_by_role("button", name="Save a").click()
    expect(page.locator("#task-a")).to_contain_text("Waiting for c")
    theirs, mine = team.events("task_edited")
    assert (mine["body"], mine["cause"]["proofs"][0]) == ("Theirs", theirs["cause"]["proofs"][0])


def test_the_log_pages_past_the_turns_of_the_merge_queue(team, repo, ash, owner, monkeypatch):
    monkeypatch.setattr("knoot.console.pages.repo.PAGE", 2)
    monkeypatch.setattr("knoot.console.pages.repo.RECENT_EVENTS", 5)
    for turns in (1, 4, 0):
        repo.knoot("task", "add", "More")
        for _ in range(turns):
            repo.knoot("land")
    seen, older = [], [""]
    while older:
        text = owner.get(f"/app/repos/{team.repo_id}/log?{older[0]}").text
        seen += map(int, re.findall(r'data-seq="(\d+)"', text))
        older = re.findall(r"/log\?(before=\d+)", text)
    log = repo.report("log")
    assert seen == [x["seq"] for x in reversed(log) if x["type"] != "landing_held"]
    assert len(seen) == len(log) - 10


@pytest.mark.slow
def test_what_a_stale_page_showed_is_refused(team, repo, farm, owner):
    def post(deed, **fields):
        data = {"task": "a", "csrf": owner.form_token(), **fields}
        return owner.request("POST", f"/app/repos/{team.repo_id}/tasks/{deed}", data=data)

    def work(number):
        eventually(lambda: len(team.events("task_in_review")) == number, seconds=60)
        return json.dumps(team.events("task_in_review")[-1]["work"])

    repo.knoot("task", "add", "[write docs/a.md new]", "--id", "a")
    first = work(1)
    repo.knoot("task", "retry", "a")
    second = work(2)
    stale = json.dumps({"deed": "pass", "digest": digest("Another title")})
    for deed in ("assign", "retry"):
        assert "has changed since" in post(deed, proof=stale).text
    for shown in (first, ""):
        assert "has changed since you saw it" in post("accept", work=shown).text
    assert post("accept", work="{").status_code == 400
    assert "You accepted task a" in post("accept", work=second).text


@pytest.mark.slow
def test_every_status_is_shown_and_is_accessible(team, repo, farm, ash, bo, browser, axe):
    def put(task, title, status, *options):
        repo.knoot("task", "add", title, "--id", task, *options)
        return until(repo, task, status)

    put("schema", "Define the schema", "done", "--body", "[write docs/s.md s] [done]")
    repo.knoot("land")
    put("api", "Serve it", "done", "--body", "[write docs/api.md a] [done]", "--after", "schema")
    body = f"Retry on 503.\n\n  - Keep {LONG}\n[write docs/c.md c] [say I left the tests out.]"
    put("client", "Write the client", "review", "--body", body, "--after", "api")
    put("broken", "Mend the build [error]", "parked")
    put("docs", f"Document {LONG}", "waiting", "--after", "client")
    put("old", "Drop the old client", "waiting", "--after", "client")
    repo.knoot("task", "cancel", "old")
    put("design", "Draw the icon", "ready", "--skill", "design")
    for session, task in ((ash, "keys"), (bo, "tests")):
        session.prompt()
        session.knoot("introduce", "Does it", "--skill", task)
        put(task, f"See to the {task}", "ready", "--skill", task)
        session.knoot("task", "claim", task)
    ash.knoot("ask", "owner@example.com", "Which key?", "--no-wait")

    page = (tab := board(browser, team, repo)).page
    assert groups(page) == {
        "person": ["client", "broken", "keys"],
        "progress": ["tests"],
        "ready": ["design"],
        "waiting": ["docs"],
        "land": ["api"],
        "landed": ["schema"],
        "finished": ["old"],
    }
    expect(page.locator("#task-keys")).to_contain_text("Blocked as ash waits for a person")
    expect(page.locator("#dependencies .arrow.met")).to_have_count(2)
    page.locator("#task-client summary").click()
    page.locator("#task-docs summary").click()
    page.get_by_role("link", name="Edit docs").click()
    expect(page.get_by_label("Title of docs")).to_be_focused()
    page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    page.evaluate(axe)
    for scheme, width in (("light", 1440), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
        assert [(x["id"], x["nodes"][0]["html"]) for x in found["violations"]] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.problems == []
