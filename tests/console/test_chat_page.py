"""Talking in the console, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.bots import Farm, read, replies, say
from tests.support.tab import Tab
from tests.support.world import eventually

ASH = "ash@example.com"
RICH = """\
## Findings
1. The **first**, in `src/auth.js`
   - see [the guide](https://example.com/guide) ![plot](https://example.com/plot.png)

| Route | Needs a key | Requests a second | Owner | Since | Notes |
|:--|:-:|--:|---|---|---|
| `/api/threads/{thread}/messages` | yes | 1,200 | platform | 2030-01-01 | paged by position |

```js
const token = await refresh(session.token, { retries: 3, backoff: "exponential", jitter: true });
```
> Quoted
"""


@pytest.fixture
def tab(team, browser, repo, ash):
    """Of the person ash, whose session is ash too. Its key is vouched for."""
    ash.prompt()
    opened = Tab(browser, team.relay)
    opened.page.goto(repo.report("console")["link"])
    expect(opened.page.locator("#signing")).to_have_attribute("data-ready", "true")
    yield opened
    assert [x for x in opened.problems if "409" not in x] == []


def visit(tab, thread=""):
    tab.page.goto(f"/app/chat?thread={thread}")
    tab.until_live()
    return tab.page


def post(page, text, button="Post"):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name=button, exact=True).click()


def ask(session, *options):
    question = "ask", ASH, "Which *part*?", "--no-wait", *options
    return session.repo.report(*question, KNOOT_SESSION=session.id)


@pytest.mark.slow
def test_the_message_box_answers_a_bot_unless_it_names_another(world, team, repo, tab):
    farm = Farm(world, repo)
    for name in ("bo", "di"):
        farm.add(name)
    farm.host(bots=2)
    page = visit(tab, thread := say(repo, f"@bo [knoot ask {ASH} Which?]"))
    expect(page.locator("#awaited")).to_contain_text("your message answers bo")
    post(page, "@di what do you think?")
    assert replies(team, thread) == [("di", "di here")]
    post(page, "BLUE")
    expect(page.locator("#notices")).to_contain_text("That answers the question of bo")
    assert 'replied: "BLUE"' in replies(team, thread, 3)[2][1]
    expect(page.locator("#awaited")).to_be_empty()


def test_an_answer_that_was_typed_for_one_question_is_not_given_to_the_next(team, ash, tab):
    first = ash.repo.report("ask", ASH, "Drop the copy?", "--no-wait", KNOOT_SESSION="ash")
    page = visit(tab, thread := first["thread"])
    page.get_by_label("Message").fill("Yes")
    ash.knoot("ask", "--cancel", first["ask"])
    ash.knoot("ask", ASH, "Drop the original?", "--no-wait", "--thread", thread)
    expect(page.locator("#awaited")).to_contain_text("Drop the original?")
    page.get_by_role("button", name="Post", exact=True).click()
    expect(page.locator("#notices")).to_contain_text("Nothing was posted")
    post(page, "No")
    assert replies(team, thread) == [("ash", "No")]


@pytest.mark.slow
def test_a_subthread_under_a_question_is_a_message_for_a_bot(world, team, repo, ash, tab):
    (farm := Farm(world, repo)).add("bo")
    farm.host(bots=1)
    page = visit(tab, thread := ask(ash)["thread"])
    post(page, "Aside", "Post in a subthread")
    expect(page.locator("#messages")).to_contain_text("bo here")
    assert read(team, thread)["asks"]


def test_typed_text_outlasts_the_deadline_and_the_late_answer_is_delivered(team, ash, tab):
    page = visit(tab)
    ask(ash, "--timeout", "3")
    answer = page.get_by_label("Your answer")
    answer.press_sequentially("The log")
    expect(page.get_by_text("is no longer waiting")).to_be_visible()
    ask(ash)
    expect(answer).to_have_count(2)
    page.keyboard.type("in")
    page.keyboard.press("Enter")
    expect(page.locator("#notices")).to_contain_text("ash had stopped waiting")
    expect(answer).to_have_count(1)
    assert "The login" in eventually(lambda: ash.step().context)


def test_a_form_stays_while_it_has_text_or_the_focus_and_then_goes(ash, tab):
    page = visit(tab)
    asks = [ask(ash)["ask"] for _ in range(3)]
    typed, focused, untouched = (page.locator(f'[id="answer-{x}.1"]') for x in asks)
    typed.fill("Hours of thought")
    focused.focus()
    for each in asks:
        ash.knoot("ask", "--cancel", each)
    expect(untouched).to_have_count(0)
    expect(focused).to_be_focused()
    typed.press("Enter")
    expect(page.locator("#notices")).to_contain_text("cancelled, so nobody waits")
    expect(focused).to_have_count(0)
    ash.knoot("say", "Another update")
    expect(page.locator("#threads")).to_contain_text("Another update")
    expect(typed).to_have_value("Hours of thought")
    typed.fill("")
    typed.blur()
    expect(typed).to_have_count(0)


def test_a_mistyped_name_is_refused_and_the_text_is_kept(team, tab):
    page = visit(tab)
    post(page, "@ahs look")
    expect(page.locator("#notices")).to_contain_text("Did you mean ash?")
    expect(page.get_by_label("Message")).to_have_value("@ahs look")
    assert team.events("posted") == []


def test_a_person_and_their_session_are_told_apart(repo, ash, tab):
    thread = say(repo, "@ash look")
    ash.step()
    ash.knoot("reply", "@ash done")
    first, second = (visit(tab, thread).locator("#said > li").nth(x) for x in (0, 1))
    expect(first).to_contain_text("ash Person to ash (an agent)")
    expect(second).to_contain_text("ash Agent replies to ash (a person)")
    shown = repo.knoot("thread", thread).stdout
    assert ("ash (a person) to ash: " in shown, "  ash replies: " in shown) == (True, True)


@pytest.mark.parametrize("width", [390, 1280])
def test_markdown_is_rendered_within_the_page_and_loads_nothing(ash, repo, tab, width):
    tab.page.set_viewport_size({"width": width, "height": 800})
    page = visit(tab, say(repo, RICH))
    expect(page.locator("#said td").nth(2)).to_have_css("text-align", "right")
    expect(page.locator("#said").get_by_role("link")).to_have_text(["the guide", "Image: plot"])
    expect(page.locator("#said pre")).to_contain_text("const token")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#said").evaluate("x => x.scrollWidth <= x.clientWidth")


@pytest.mark.parametrize("width", [390, 1280])
def test_a_thread_stays_at_its_newest_message_unless_one_has_scrolled_up(repo, tab, width):
    thread = say(repo, "First")
    for number in range(6):
        say(repo, f"Message {number}" + "\nmore" * 10 + f"\n\nEnd {number}", thread)
    tab.page.set_viewport_size({"width": width, "height": 700})
    page = visit(tab, thread)
    said = page.locator("#said")
    expect(said.get_by_text("End 5")).to_be_in_viewport()
    say(repo, "line\n" * 20 + "\nNewer", thread)
    expect(said.get_by_text("Newer")).to_be_in_viewport()

    said.evaluate("x => x.scrollTop = 100")
    say(repo, "Newest", thread)
    expect(said).to_contain_text("Newest")
    assert said.evaluate("x => x.scrollTop") == 100
    post(page, "My own")
    expect(said.get_by_text("My own")).to_be_in_viewport()


def test_older_threads_are_on_further_pages(repo, tab):
    for number in range(42):
        say(repo, f"Topic {number}.")
    page = visit(tab)
    threads = page.locator("#threads li")
    expect(threads).to_have_count(40)
    expect(page.get_by_role("link", name="Newer threads")).to_have_count(0)
    tab.go("Older threads")
    expect(threads).to_contain_text(["Topic 1.", "Topic 0."])
    expect(page.get_by_role("link", name="Older threads")).to_have_count(0)
    tab.go("Topic 0.")
    expect(page.locator("#said")).to_contain_text("Topic 0.")
    tab.go("Newer threads")
    expect(threads.first).to_contain_text("Topic 41.")
