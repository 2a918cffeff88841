"""The console in Chromium."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.support.memory import remember
from tests.support.tab import Tab
from tests.support.web import PASSWORD
from tests.support.world import eventually

AUTH = "src/auth.js"


@pytest.mark.journey
def test_from_signing_up_to_a_revoked_key(world, browser):
    relay = world.relay(KNOOT_RELAY_TOKEN="t")
    ana = Tab(browser, relay, permissions=["clipboard-read", "clipboard-write"])
    page = ana.page
    page.goto("/")
    page.get_by_role("link", name="Create a team").click()
    expect(page.get_by_label("Team name")).to_be_focused()
    for text, key in (("Acme", "Tab"), ("ana@example.com", "Tab"), (PASSWORD, "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(key)
    ana.until_live()

    def ticked(*steps):
        expect(page.locator(".steps > .done")).to_have_count(len(steps))
        for step in steps:
            expect(page.locator(f"#step-{step}")).to_have_class("done")

    ticked()
    page.get_by_label("Machine").fill("laptop")
    page.keyboard.press("Enter")
    ticked("key")
    repo = world.repository(world.machine("ana"), "storefront")

    def run_the_command_of(step):
        page.locator(f"#step-{step}").get_by_role("button", name="Copy").click()
        expect(page.locator(f"#step-{step} [data-copy]")).to_have_text("Copied")
        copied = page.evaluate("navigator.clipboard.readText()")
        repo.machine.run("sh", "-c", copied, cwd=repo.root)
        return shlex.split(copied)

    key = run_the_command_of("key")[2]
    ticked("key", "join")
    run_the_command_of("repo")
    ticked("key", "join", "repo")
    ash, bo = repo.session("ash"), repo.session("bo")
    ash.prompt("Add token refresh")
    ash.edit(AUTH)
    ticked("key", "join", "repo", "session", "claim")

    ana.go("Repositories")
    ana.go(repo.root.name)
    page.evaluate("window.sameLoad = true")
    countdown = page.locator("#presence time")
    expect(countdown).to_have_text(re.compile(r"^9:\d\d$"))
    expect(countdown).not_to_have_text(countdown.inner_text())
    page.get_by_label("Message", exact=True).fill("typed while the page changed")
    assert bo.claim(AUTH).refusal
    expect(page.locator("#log")).to_contain_text(f"bo was refused {AUTH}, held by ash")
    expect(page.locator("#presence")).to_contain_text("bo waiting")
    expect(page.locator("#timeline .lanes circle.refusal")).to_have_count(1)
    page.get_by_label("To", exact=True).select_option("ash")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#notices")).to_contain_text("Sent to ash")
    expect(page.get_by_label("Message", exact=True)).to_have_value("")
    assert "typed while the page changed" in ash.step().context
    assert ana.problems == []

    relay.shut_down()
    expect(page.locator("#offline")).to_be_visible()
    ash.edit("src/other.js")
    relay.start()
    ash.edit("docs/a.md")
    eventually(lambda: [x["type"] for x in repo.report("log")].count("file_written") == 3)
    page.get_by_role("button", name=f"Release {AUTH}").click()
    ana.agree()
    expect(page.locator("#log")).to_contain_text(f"ana took {AUTH} from ash")
    expect(page.locator("#offline")).to_be_hidden()
    eventually(lambda: ana.seqs() == [event["seq"] for event in reversed(repo.report("log"))])
    assert page.evaluate("window.sameLoad")
    assert all("net::ERR_" in x for x in ana.problems), ana.problems
    ana.problems.clear()

    page.locator("#log").get_by_role("link", name=AUTH).first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(AUTH)
    expect(page.locator("#log")).not_to_contain_text("other.js")

    ana.go("Members")
    page.get_by_label("Email").fill("bo@example.com")
    page.keyboard.press("Enter")
    ana.agree()
    colleague = Tab(browser, relay)
    colleague.page.goto(page.locator("#invited code").inner_text())
    colleague.page.get_by_label("Password").fill(PASSWORD)
    colleague.page.get_by_role("button", name="Accept").click()
    expect(colleague.page.locator(".side .team")).to_have_text("Acme")
    expect(page.locator("#people")).to_contain_text(re.compile(r"bo@example.com\s+Never connected"))

    ana.go("Keys")
    assert key not in page.content()
    assert repo.knoot("status").stdout.endswith("coordination is on.\n")
    page.get_by_role("button", name="Revoke laptop").click()
    ana.agree()
    expect(page.locator("#region")).to_contain_text("Revoked")
    assert "key refused" in repo.knoot("status", status=1).stdout
    assert ana.problems == colleague.problems == []

    ana.go("Members")
    page.get_by_role("button", name="Remove bo@example.com").click()
    ana.agree()
    expect(colleague.page.get_by_role("heading", level=1)).to_have_text("Sign in")
    page.get_by_role("button", name="Remove ana@example.com").click()
    expect(page.locator("#notices")).to_contain_text("last owner")


@pytest.fixture
def tab(team, browser):
    """The owner's, which must meet no error."""
    opened = Tab(browser, team.relay)
    opened.page.goto(team.api("POST", "console-link", {})[1]["link"])
    yield opened
    assert opened.problems == []


def test_the_stream_may_remove_a_form_before_its_answer_comes(team, ash, tab):
    ash.edit(AUTH)
    page, held_back = tab.page, []
    page.goto(f"/app/repos/{team.repo_id}?file={AUTH}")
    tab.until_live()
    button = page.get_by_role("button", name=f"Release {AUTH}")
    button.click()
    expect(page.locator("#preview")).to_be_visible()
    page.route("**/release", lambda route: held_back.append(route))
    tab.agree()
    eventually(lambda: page.title() and held_back)  # Playwright calls back only during a call
    answer = held_back[0].fetch()
    expect(button).to_have_count(0)
    held_back[0].fulfill(response=answer)
    expect(page.locator("#notices")).to_contain_text(f"Released {AUTH}")


def test_the_focus_stays_nearby_when_its_button_goes(team, repo, tab):
    codex = repo.session("ash", "codex")
    codex.patch(*(f"*** Add File: gen/{number}.js" for number in range(60)))
    page = tab.page
    page.goto(f"/app/repos/{team.repo_id}")
    tab.until_live()
    row = page.locator(".holds li").nth(2).get_attribute("id")
    page.locator(".holds button").nth(1).press("Enter")
    tab.agree()
    expect(page.locator(f"#{row}")).to_be_focused()
    repo.session("bo").start()
    expect(page.locator("#session-bo")).to_be_visible()
    expect(page.locator(f"#{row}")).to_be_focused()

    next_oldest = tab.seqs()[-1] - 1
    page.get_by_role("link", name="Show older").press("Enter")
    expect(page.locator(f'#log [data-seq="{next_oldest}"]')).to_be_focused()

    tab.go("Keys")
    key = page.locator(f"#{team.keys['ash']['token_id']}")
    key.get_by_role("button", name="Revoke").press("Enter")
    tab.agree()
    expect(key).to_contain_text("Revoked")
    expect(key).to_be_focused()
    page.get_by_role("button", name="Dismiss").press("Enter")
    expect(page.locator("main")).to_be_focused()


def test_the_person_filter_learns_of_newcomers_and_keeps_the_choice(team, repo, far, tab):
    far.start()
    tab.page.goto(f"/app/repos/{team.repo_id}")
    tab.until_live()
    persons = tab.page.get_by_label("Person")
    persons.select_option("cy")
    expect(persons).not_to_contain_text("bo")
    repo.session("bo").start()
    expect(persons).to_contain_text("bo")
    expect(persons).to_have_value("cy")


@pytest.mark.processes
@pytest.mark.parametrize(("scheme", "width"), [("light", 390), ("dark", 390), ("light", 1440)])
def test_every_page_is_accessible_and_fits(team, browser, axe, ash, far, scheme, width):
    long = "x" * 70
    ash.prompt(f"Rework the {long} module")
    far.repo.git("switch", "-qc", f"feature/{long}")
    for session in (ash, far):
        session.edit(f"src/{long}/{long}.js")
    team.clone(f"b{long}").session(long).claim(f"src/{long}/{long}.js")
    ash.knoot("msg", "all", long * 3)
    for _ in range(2):
        remember(ash, long, long * 3, f"src/{long}/{long}.js", "docs")
    ash.edit("docs/a.md")
    ash.knoot("introduce", long, "--listen")
    ash.knoot("ask", "owner@example.com", long * 3, "cy", long, "--no-wait")
    thread = team.events("posted")[0]["thread"]
    ash.knoot("task", "import", "-", stdin=f"- [ ] a: {long}\n- [ ] {long[:60]}: B (after a)")
    far.knoot("task", "claim")
    team.api("POST", "rooms", {"name": long[:40]})
    team.api("POST", f"tokens/{team.add_member('gone')['token_id']}/revoke", {})
    invitation = team.api("POST", "invitations", {"email": f"{long}@example.com"})[1]["link"]

    tab = Tab(browser, team.relay, color_scheme=scheme, viewport={"width": width, "height": 800})
    page, repository = tab.page, f"/app/repos/{team.repo_id}"
    paths = ["/", "/status", "/app/signin", "/app/signup", "/app/forgot", invitation]
    paths += [team.api("POST", "console-link", {})[1]["link"], repository]
    paths += ["/app/chat", f"/app/chat?thread={thread}", "/app/board"]
    paths += [f"{repository}?file=src/{long}/{long}.js"]
    paths += [
        f"/app/{name}"
        for name in ("memory", "start", "members", "keys", "rooms", "audit", "account")
    ]
    for path in paths:
        assert page.goto(path).ok
        page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
        page.evaluate(axe)
        found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")[
            "violations"
        ]
        serious = [x for x in found if x["impact"] in ("serious", "critical")]
        assert [(x["id"], x["nodes"][0]["html"]) for x in serious] == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    assert tab.problems == []


def test_the_memory_page_is_live_and_has_search_history_and_staleness(team, browser, ash, far):
    ash.start()
    tab = Tab(browser, team.relay)
    page, entries = tab.page, tab.page.locator(".entry")
    page.goto(team.api("POST", "console-link", {})[1]["link"])
    tab.go("Memory")
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()

    remember(ash, "tokens", "They last a day", AUTH)
    remember(far, "tokens", "They last <b>an hour</b>", AUTH)
    expect(entries).to_contain_text("They last <b>an hour</b>")
    expect(entries).to_contain_text("cy@example.com")
    page.get_by_text("1 earlier version").click()
    expect(entries).not_to_contain_text("Possibly stale")
    ash.edit(AUTH)
    expect(entries).to_contain_text("Possibly stale")
    expect(entries).to_contain_text(f"{AUTH} was changed by ash")
    expect(page.get_by_text("They last a day")).to_be_visible()
    ash.repo.git("checkout", AUTH)
    expect(entries).not_to_contain_text("Possibly stale")

    remember(ash, "数据库", "必须使用连接池")
    expect(entries).to_have_count(2)
    page.get_by_role("searchbox").fill("连接")
    page.keyboard.press("Enter")
    expect(entries).to_have_count(1)
    ash.knoot("forget", "数据库")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    assert tab.problems == []
