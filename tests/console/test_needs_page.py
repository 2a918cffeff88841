"""The list of what needs a person, and its badge."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.bots import Farm, reaches, replies, say
from tests.support.tab import Tab
from tests.support.web import Person, text_of
from tests.support.world import eventually

ME = "ash@example.com"
PAGES = (
    "needs",
    "repos",
    "chat",
    "board",
    "memory",
    "start",
    "members",
    "keys",
    "rooms",
    "account",
)


@pytest.fixture
def tab(team, repo, browser):
    opened = Tab(browser, team.relay)
    opened.page.goto(re.search(r"http\S+", repo.knoot("console").stdout)[0])
    expect(opened.page.locator("#signing")).to_have_attribute("data-ready", "true")
    yield opened
    assert opened.problems == []


def test_every_page_has_the_count_of_its_own_viewer(team, repo, far, owner):
    far.repo.knoot("ask", ME, "Is <b>it</b> ready?", "--no-wait")
    me = Person(team.relay).enter_with(team.keys["ash"]["token"])
    for name in (*PAGES, f"repos/{team.repo_id}"):
        page = me.get(f"/app/{name}").text
        assert "<title>(1) " in page
        assert 'class="badge">1<' in page
        assert "<title>(" not in owner.get(f"/app/{name}").text
    assert "Is &lt;b&gt;it&lt;/b&gt; ready?" in me.get("/app/needs").text
    assert "Nothing needs you" in text_of(owner.get("/app/needs"))
    wanted = repo.report("needs")[0]["id"]
    assert me.post("/app/needs/dismiss", need=wanted).status_code == 409


def test_the_badge_follows_a_question_on_a_page_that_is_not_live(tab, repo, far):
    page = tab.page
    page.goto("/app/account")
    expect(page.locator("#badge")).to_be_hidden()
    far.repo.knoot("ask", ME, "Ready?", "--no-wait")
    expect(page).to_have_title("(1) Settings · knoot")
    expect(page.locator("#badge")).to_have_text("1")
    repo.knoot("reply", "Yes")
    expect(page).to_have_title("Settings · knoot")


@pytest.mark.processes
def test_what_is_settled_in_place_is_signed_so_that_a_bot_acts_on_it(
    world, team, repo, bo, tab, axe
):
    page, farm = tab.page, Farm(world, repo)
    farm.add("docs", "--allow", "edit")
    farm.host(bots=1)
    tab.go("Needs you")
    repo.knoot("task", "add", "Explain it [say I would]", "--id", "words")
    reaches(repo, "words", "review")
    repo.knoot(
        "task", "add", "Mend it [until never]", "--id", "stuck", "--body", "With <i>care</i>"
    )
    eventually(lambda: len(farm.noted("docs", "prompt")) == 2)
    repo.knoot("bot", "stop", "docs")
    repo.write("plans.txt", "mine\n")
    bo.ask("git clean -fd")
    bo.run("git clean -fd")
    thread = say(repo, f"@docs [knoot ask {ME} Formal?]")
    expect(page).to_have_title("(4) Needs you · knoot")
    summaries = [x["summary"] for x in repo.report("needs")]
    expect(page.locator(".need h2")).to_contain_text(summaries)
    assert page.evaluate(f"{axe}; axe.run()")["violations"] == []

    page.get_by_label("Your answer").fill("Not at all")
    page.get_by_role("button", name="Accept").click()
    tab.agree()
    page.get_by_role("button", name="Dismiss Uncommitted").click()
    assert "Uncommitted work was overwritten" in tab.agree()
    expect(page).to_have_title("(2) Needs you · knoot")
    page.get_by_role("button", name="Answer").click()
    assert "Not at all" in replies(team, thread, 2)[1][1]
    page.get_by_role("button", name="Retry").click()
    eventually(lambda: len(farm.noted("docs", "prompt")) == 4)
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert repo.report("needs") == []


def test_a_late_answer_is_delivered_from_the_list(tab, far):
    page = tab.page
    tab.go("Needs you")
    far.prompt()
    far.knoot("ask", ME, "Ready?", "--no-wait", "--timeout", "5")
    page.get_by_label("Your answer").fill("Nearly")
    expect(page.get_by_text("no longer waiting")).to_be_visible()
    page.get_by_role("button", name="Answer").click()
    eventually(lambda: "Nearly" in far.knoot("inbox").stdout)
