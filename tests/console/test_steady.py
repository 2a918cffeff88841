"""In Chromium: a live page holds still under its reader, and says truly whether it is live."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.cable import Cable
from tests.support.tab import Tab
from tests.support.world import eventually

AT_POINTER = "([x, y]) => document.elementFromPoint(x, y).closest('button')?.textContent ?? null"


def enter(browser, team, address=None, **options):
    tab = Tab(browser, SimpleNamespace(http=address or team.relay.http), **options)
    link = team.api("POST", "console-link", {})[1]["link"]
    tab.page.goto(link.removeprefix(team.relay.http))
    return tab


def visit(tab, path):
    tab.page.goto(path)
    tab.until_live()
    return tab.page


def aim_at(page, button):
    button.hover()
    box = button.bounding_box()
    point = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    return lambda: page.evaluate(AT_POINTER, point)


def has_the_whole_log(tab, team):
    return tab.seqs() == [event["seq"] for event in reversed(team.events())]


@pytest.mark.parametrize("height", [500, 3000])  # the page can scroll, and it cannot
def test_no_other_row_comes_under_the_pointer(browser, team, ash, bo, height):
    ash.edit("a/1.js")
    for name in "123":
        bo.edit(f"b/{name}.js")
    tab = enter(browser, team, viewport={"width": 1300, "height": height})
    page = visit(tab, f"/app/repos/{team.repo_id}")
    button = {x: page.get_by_role("button", name=f"Release {x}") for x in ("a/1", "a/3", "b/2")}
    under_pointer = aim_at(page, button["b/2"])

    ash.edit("a/2.js")
    ash.edit("a/3.js")
    expect(button["a/3"]).to_be_attached()
    assert under_pointer() == "Release b/2.js from bo"
    ash.knoot("release", "a/1.js", "a/2.js", "a/3.js")
    expect(button["a/1"]).to_have_count(0)
    assert under_pointer() == "Release b/2.js from bo"

    bo.knoot("release", "b/2.js")
    expect(button["b/2"]).to_have_count(0)
    assert under_pointer() is None
    bo.edit("b/4.js")
    expect(page.get_by_role("button", name="Release b/4")).to_be_attached()
    assert under_pointer() is None

    page.mouse.move(5, 5)
    expect(page.locator(".gap, main[style*=height], [style*=margin]")).to_have_count(0)
    assert tab.problems == []


def test_rows_that_were_paged_in_and_the_scroll_position_outlast_an_update(browser, team):
    for number in range(55):
        team.api("POST", "rooms", {"name": f"room{number}"})
        team.api("DELETE", f"rooms/room{number}")
    page = visit(enter(browser, team), "/app/audit")
    page.get_by_role("button", name="Show older").press("Enter")
    oldest = page.get_by_text('made the room "room0"')
    oldest.scroll_into_view_if_needed()
    before = oldest.bounding_box()["y"]
    team.api("POST", "rooms", {"name": "latest"})
    expect(page.locator("#log > li").first).to_contain_text("latest")
    assert oldest.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_a_chosen_option_that_goes_is_not_swapped_for_its_neighbour(browser, team, ash):
    ash.start()
    for name in ("alpha", "beta", "gamma"):
        team.api("POST", "rooms", {"name": name})
    page = visit(enter(browser, team), "/app/rooms")
    choice = page.get_by_label("New room for")
    choice.select_option("beta")
    choice.blur()
    for name in ("alpha", "beta"):
        team.api("DELETE", f"rooms/{name}")
        expect(page.locator(f"#room-{name}")).to_have_count(0)
        expect(choice).to_have_value("beta")
    page.get_by_role("button", name="Move").click()
    expect(page.locator("#notices .bad")).to_contain_text("no such room")


def test_a_silent_cut_is_said_within_15_seconds_and_leaves_no_gap(browser, team, ash):
    ash.start()
    with closing(Cable(team.relay.port)) as cable:
        tab = enter(browser, team, cable.url.replace("ws:", "http:").removesuffix("/ws"))
        tab.page.clock.install()
        page = visit(tab, f"/app/repos/{team.repo_id}")
        with cable.delaying_answers():
            cable.go_dead()
            ash.edit("src/meanwhile.js")
            page.clock.run_for(15_000)
            assert page.locator("#offline").is_visible()
            assert page.locator(".live-tag").is_hidden()
        eventually(lambda: page.clock.run_for(500) or page.locator(".live-tag").is_visible())
        expect(page.locator("#offline")).to_be_hidden()
        eventually(lambda: has_the_whole_log(tab, team))


def test_a_hidden_tab_has_no_stream_and_catches_up_when_shown(browser, team, ash):
    ash.start()
    page = visit(tab := enter(browser, team), f"/app/repos/{team.repo_id}")
    show = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with page.expect_event("requestfailed", lambda request: "/live" in request.url):
        page.evaluate(show, True)
    ash.edit("src/meanwhile.js")
    expect(page.locator("body")).to_have_attribute("data-live", "false")
    page.evaluate(show, False)
    eventually(lambda: has_the_whole_log(tab, team))


def test_losing_access_does_not_reload_over_typed_text(browser, team, ash):
    ash.start()
    page = visit(enter(browser, team), "/app/chat")
    page.get_by_label("Message").fill("an hour's thought")
    team.add_member("heir", "owner")
    team.api("DELETE", "members/owner@example.com")
    expect(page.locator("#outdated")).to_be_visible()
    page.get_by_role("button", name="Post").click()
    expect(page.locator("#notices .bad")).to_contain_text("nothing was changed")
    expect(page.get_by_label("Message")).to_have_value("an hour's thought")


def test_a_failure_to_fetch_older_rows_is_said_and_can_be_tried_again(browser, team, repo):
    repo.session("cx", "codex").patch(*(f"*** Add File: {number}" for number in range(60)))
    page = visit(tab := enter(browser, team), f"/app/repos/{team.repo_id}")
    page.route("**/log?*", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    page.get_by_role("link", name="Show older").click()
    expect(page.locator("#notices .bad")).to_contain_text("502")
    page.get_by_role("link", name="Show older").click()
    eventually(lambda: has_the_whole_log(tab, team))


def test_a_long_open_log_drops_its_oldest_rows_and_can_page_them_in_again(browser, team, repo):
    (codex := repo.session("cx", "codex")).patch("*** Add File: first")
    page = visit(tab := enter(browser, team), f"/app/repos/{team.repo_id}")
    for batch in "abc":
        codex.patch(*(f"*** Add File: {batch}/{number}" for number in range(900)))
        expect(page.locator("#log")).to_contain_text(f"{batch}/899")
    oldest = tab.seqs()[-1]
    assert oldest > 1
    page.locator("#log .older a").press("Enter")
    expect(page.locator(f'#log [data-seq="{oldest - 1}"]')).to_be_attached()


def board_of(browser, team, repo, tasks):
    repo.knoot("task", "import", "-", stdin="".join(f"- [ ] t{n}: Do {n}\n" for n in range(tasks)))
    return visit(enter(browser, team), "/app/board")


@pytest.mark.parametrize("tasks", [1, 14])  # its row stays, and it moves to the end of the list
def test_a_button_that_is_replaced_leaves_nothing_to_press(browser, team, repo, tasks):
    page = board_of(browser, team, repo, tasks)
    under_pointer = aim_at(page, page.get_by_role("button", name="Cancel t0"))
    before = page.evaluate("scrollY")
    repo.knoot("task", "cancel", "t0")
    expect(page.get_by_role("button", name="Retry t0")).to_be_attached()
    assert under_pointer() is None
    assert page.evaluate("scrollY") == pytest.approx(before, abs=100)


def test_typing_outranks_a_parked_pointer_whose_next_click_is_not_misdirected(browser, team, repo):
    page = board_of(browser, team, repo, 14)
    under_pointer = aim_at(page, page.get_by_role("button", name="Cancel t0"))
    page.get_by_role("searchbox").focus()
    page.keyboard.type("half")
    before = page.get_by_role("searchbox").bounding_box()
    repo.knoot("task", "cancel", "t0")
    expect(page.get_by_role("button", name="Retry t0")).to_be_attached()
    assert page.get_by_role("searchbox").bounding_box() == before
    assert under_pointer() == "Cancel t1"
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#notices .bad")).to_contain_text("nothing was pressed")
    expect(page.locator("#preview")).to_have_count(0)


def test_what_is_typed_while_a_form_is_sent_stays_apart_from_it(browser, team, repo):
    page, held_back = board_of(browser, team, repo, 1), []
    page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    page.route("**/tasks", lambda route: held_back.append(route), times=1)
    title = page.get_by_label("Title", exact=True)
    title.press_sequentially("one\ntwo")
    eventually(lambda: page.title() and held_back)  # Playwright calls back only during a call
    held_back[0].continue_()
    expect(page.locator("#notices")).to_contain_text("typed since has not been sent")
    expect(title).to_have_value("two")


def test_an_action_whose_answer_was_lost_can_later_be_done_again(browser, team):
    team.add_member("al")
    team.api("POST", "rooms", {"name": "vault"})
    page = visit(tab := enter(browser, team), "/app/rooms")
    button = page.get_by_role("button", name="Take out al@")
    for is_lost in (True, False):
        team.api("PUT", "rooms/vault/members/al@example.com")
        button.click()
        expect(page.locator("#preview")).to_be_visible()
        if is_lost:
            page.route("**/dismiss", lambda x: x.fetch() and x.fulfill(status=502), times=1)
        tab.agree()
        expect(page.locator("#notices")).to_contain_text("502" if is_lost else "Took al")
        expect(button).to_have_count(0)


def test_a_row_that_leaves_stays_marked_for_typed_text_and_not_for_a_focused_button(
    browser, team, repo
):
    page = board_of(browser, team, repo, 3)
    page.goto("/app/board?group=ready")
    page.wait_for_selector("[data-live=true] #task-t2")
    page.locator("#task-t0 summary").click()
    (field := page.get_by_label("Assignee of t0")).fill("half")
    page.get_by_role("button", name="Cancel t1").focus()
    for task in ("t0", "t1"):
        repo.knoot("task", "cancel", task)
    expect(page.locator("#task-t1")).to_have_count(0)
    expect(page.locator("#task-t0[data-kept]")).to_be_visible()
    expect(field).to_have_value("half")
    field.fill("")
    field.blur()
    expect(page.locator("#task-t0")).to_have_count(0)
    expect(page.locator("#task-t2")).to_be_visible()
