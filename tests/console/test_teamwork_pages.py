"""The Chat and Board pages, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.bots import Farm, say
from tests.support.tab import Tab


@pytest.fixture
def tab(team, browser, ash):
    ash.prompt()
    opened = Tab(browser, team.relay)
    opened.page.goto(team.api("POST", "console-link", {})[1]["link"])
    yield opened
    assert [x for x in opened.problems if "409" not in x] == []


def test_a_person_posts_sees_the_answer_and_answers_an_ask(tab, ash):
    page = tab.page
    tab.go("Chat")
    expect(page.get_by_text("Chat is not end-to-end encrypted")).to_be_visible()
    page.get_by_label("Message").fill("@ash is <b>it</b> done?")
    page.get_by_role("button", name="Post").click()
    expect(page.locator("#messages")).to_contain_text("@ash is <b>it</b> done?")
    tab.until_live()
    assert "owner (a person)" in ash.step().context
    expect(page.locator("#whiteboard")).to_contain_text("Working")

    ash.knoot("ask", "owner@example.com", "Which part?", "--no-wait")
    page.get_by_label("Your answer").fill("The login")
    page.get_by_label("Message").fill("half typed")
    ash.knoot("introduce", "Does auth")
    ash.knoot("ask", "owner@example.com", "And when?", "--no-wait")
    expect(page.get_by_label("Your answer")).to_have_count(2)
    page.get_by_role("button", name="Answer").first.click()
    assert 'replied: "The login"' in ash.knoot("wait", "--timeout", "20").stdout
    expect(page.get_by_label("Your answer")).to_have_count(1)
    page.get_by_role("button", name="Cancel the ask").click()
    assert "ash stops waiting for owner" in tab.agree()
    expect(page.get_by_label("Your answer")).to_have_count(0)
    ash.knoot("reply", "Yes, it is")
    expect(page.locator("#messages")).to_contain_text("Yes, it is")
    expect(page.locator("#whiteboard")).to_contain_text("Done")

    expect(page.get_by_label("Message")).to_have_value("half typed")
    page.get_by_role("button", name="Post in a subthread").click()
    expect(page.get_by_role("link", name="Under t")).to_be_visible()


def test_a_person_adds_assigns_and_cancels_tasks(tab, ash):
    page = tab.page
    tab.go("Board")
    page.get_by_text("Body, dependencies and assignee").click()

    def add(**fields):
        for label, text in fields.items():
            page.get_by_label(label, exact=True).fill(text)
        page.get_by_role("button", name="Add").click()

    add(Title="Build <i>it</i>", Id="api")
    expect(page.locator("#task-api")).to_contain_text("Build <i>it</i>")
    expect(page.locator("#notices")).to_contain_text("You added task api")
    add(Title="Show it", Id="ui", After="nope")
    expect(page.locator("#notices")).to_contain_text('ui is after "nope"')
    add(After="api")
    expect(page.locator("#dependencies .arrow")).to_have_count(1)

    page.locator("#task-api summary").click()
    page.get_by_label("Assignee of api").fill("ash")
    page.keyboard.press("Enter")
    expect(page.locator("#notices .bad")).to_contain_text("both a person and a session")
    page.get_by_label("Assignee of api").fill("ash-1")
    page.get_by_role("button", name="Assign api").click()
    expect(page.locator("#task-api")).to_contain_text("Ready for ash")
    ash.knoot("task", "claim")
    ash.knoot("task", "done", "api")
    expect(page.locator("#dependencies .arrow.met")).to_have_count(1)
    page.get_by_role("button", name="Cancel ui").click()
    tab.agree()
    expect(page.locator("#task-ui")).to_contain_text("Cancelled")


def test_a_bots_progress_shows_and_a_person_stops_it(world, tab, repo):
    (farm := Farm(world, repo)).add("bo", "--allow", "edit")
    farm.host(bots=1)
    tab.page.goto(f"/app/chat?thread={say(repo, '@bo [edit docs/a.md] [until never]')}")
    expect(tab.page.locator("#whiteboard")).to_contain_text("edit docs/a.md")
    expect(tab.page.locator("#messages")).to_contain_text("seen by bo")
    tab.page.get_by_role("button", name="Stop bo").click()
    assert "goes unanswered" in tab.agree()
    expect(tab.page.locator("#whiteboard")).to_contain_text("Stopped")
