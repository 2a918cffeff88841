"""Every form that the console's pages lead to, sent twice, during an update, and into a 502.

Nothing here names a form. If a new one is not found, give `Furnished` what makes it show.
"""

import os
import re
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.routing import iter_route_contexts
from playwright.sync_api import Error, expect

from knoot.console.site import install
from knoot.relay.app import create_app
from tests.support import crawling
from tests.support.form_in_use import FAILURE, FormInUse
from tests.support.front import Front
from tests.support.furnished import Furnished, new_word
from tests.support.mail_server import MailServer
from tests.support.tab import Tab
from tests.support.world import eventually

NOT_FORMS = {"/app/browser"}  # the script introduces its key
LINKS = ("invite", "confirm", "reset", "signup")
IS_READY = """() => !document.getElementById("live")
    || document.querySelector("body[data-live=true] #signing[data-ready]")"""


class Walk:
    """One tab, and a team that is furnished anew when forms have used it up."""

    def __init__(self, world, browser):
        mail = MailServer(world)
        self.front = Front(world, KNOOT_SMTP_URL=f"smtp://127.0.0.1:{mail.port}")
        self._furnish = lambda: Furnished(world, self.front.relay, mail.messages)
        self.scene = self._furnish()
        self.tab = Tab(browser, self.front)
        self.page = self.tab.page
        self.page.set_default_timeout(20_000)
        self.page.add_init_script(crawling.SCRIPT)
        self._place = None

    def find_forms(self):
        links = [self.scene.link(x) for x in LINKS]
        starts = {
            "stranger": ["/", *links],
            "owner": [f"/app/repos/{self.scene.team.repo_id}"],
            "newcomer": ["/app/account"],
        }
        found = {}
        for visitor, pages in starts.items():
            self._become(visitor)
            self._go("/status")
            found = crawling.crawl(self.page, visitor, pages) | found
        return sorted(found.values(), key=lambda x: (x.visitor, x.page, x.kind))

    @contextmanager
    def using(self, found):
        """The page of the last form will do if it has this one too, and nothing went wrong."""
        place, last, self._place = (found.visitor, found.page), self._place, None
        is_intact = self.scene.is_intact
        if not (is_intact and ((place == last and self._has(found)) or self._reach(found))):
            self.scene.close()
            self.scene = self._furnish()
            assert self._reach(found), "the form is no longer on its page"
        address = self.scene.email if found.visitor == "stranger" else ""
        yield (form := FormInUse(self.front, self.page, self._wanted(found), address))
        self._place = None if form.has_left else place

    def bring_news(self, found):
        """Others do something that changes the page. Returns once it shows."""
        if found.visitor == "stranger" or not self.page.locator("#live").count():
            return
        url, word, scene = urlsplit(found.page), new_word(), self.scene
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        ways = {
            "/app/members": scene.add_member,
            "/app/keys": scene.add_key,
            "/app/rooms": scene.add_room,
            "/app/board": scene.add_task,
            "/app/repos/[^/]+": scene.add_session,
            "/app/(needs|chat)": lambda x: scene.add_question(x, query.get("thread")),
        }
        if way := next((ways[x] for x in ways if re.fullmatch(x, url.path)), None):
            way(word)
            self._until("x => document.querySelector('main').textContent.includes(x)", word)
        else:  # every page has the count of what needs them
            count = self.page.text_content("#badge")
            scene.add_question(word)
            self._until("x => document.getElementById('badge').textContent !== x", count)

    def _until(self, condition, argument=None):
        """`expect` looks ever less often, which hundreds of waits cannot afford."""
        self.page.wait_for_function(condition, arg=argument, polling=10)

    def _go(self, path):
        try:
            self.page.goto(path)
        except Error:  # the last page has lost its session, and reloaded itself just then
            self.page.goto(path)

    def _become(self, visitor):
        self.front.on_post = self.front.pass_on
        self.page.context.clear_cookies()
        cookies = self.scene.seat(visitor).items()
        self.page.context.add_cookies(
            [{"name": x, "value": y, "domain": "127.0.0.1", "path": "/app"} for x, y in cookies]
        )

    def _reach(self, found):
        self._become(found.visitor)
        path = found.page
        if mailed := re.search(r"on /app/(\w+)/\{link\}", found.kind):
            path = self.scene.link(mailed[1])
        self._go(path)
        self._until(IS_READY)
        return self._has(found)

    def _has(self, found):
        wanted, count = self._wanted(found), "x => crawling.find(x).length"
        opener = self.page.locator(f'[hx-get="{found.opener}"]')
        if not self.page.evaluate(count, wanted) and opener.count():
            earlier = self.page.evaluate("document.forms.length")
            opener.first.click()
            self._until("x => document.forms.length > x", earlier)
        return self.page.evaluate(count, wanted)

    def _wanted(self, found):
        return [found.kind, found.size, self.scene.spared]


def was_done_once(form):
    """On what the form named, with what was typed."""
    for sent in form.sent:
        assert sent.request.path == form.action
        assert {x: sent.request.fields.get(x) for x in form.entered} == form.entered
    changes = eventually(form.effects, seconds=20)
    assert len(changes) == 1, changes
    text = str(changes)
    assert [x for x in form.words if x not in text] == [], text
    assert [x for x in form.neighbours if len(x) > 8 and x in text] == [], text


def send_twice_during_an_update(walk, found, form):
    page = walk.page
    form.button.hover()
    box = form.button.bounding_box()
    point = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    if not form.element.evaluate("x => x.contains(document.activeElement)"):
        form.button.focus()
    focused = page.evaluate_handle("document.activeElement")
    walk.bring_news(found)
    assert form.entries() == form.entered
    assert focused.evaluate("x => x === document.activeElement")
    assert form.button.evaluate("(x, at) => x.contains(document.elementFromPoint(...at))", point)

    form.press(lambda button: button.dblclick())
    assert {x.answer for x in form.sent} <= {"preview", "done"}, page.inner_text("#notices")
    if settle(walk, found, form):
        page.mouse.down(click_count=2)  # the end of a slow double click
        page.mouse.up(click_count=2)
        form.until_idle()
    form.send_again_by_wire()


def send_into_a_bad_gateway(walk, found, form):
    page = walk.page

    def press_enter(button):
        button.press("Enter")

    with walk.front.holding_streams():  # or the update would take the form before the second try
        for fault in ("unreachable", "answer lost"):
            form.press(press_enter, fault)
            expect(page.locator(FAILURE)).to_be_visible()
            assert form.entries() == form.entered
            if fault == "unreachable":
                assert form.effects() == []
            page.locator(FAILURE).evaluate("x => x.remove()")
        assert form.sent[-1].answer == "done"
        eventually(form.effects, seconds=20)
        form.press(press_enter)
        assert form.sent[-1].answer == "done", page.inner_text("#notices")
        expect(page.locator(FAILURE)).to_have_count(0)
    if settle(walk, found, form):
        page.keyboard.press("Enter")
        form.until_idle()


def settle(walk, found, form):
    """Lets the next row take the place of one that has gone. False if the page has gone too."""
    if form.names_an_object and not form.has_left:
        with form.others_at_work():
            walk.bring_news(found)
    return not form.has_left


def routes_of_forms():
    install(app := create_app(None, None))
    routes = [x for x in iter_route_contexts(app.routes) if "POST" in (x.methods or ())]
    return [x.path for x in routes if x.path.startswith("/app/") and x.path not in NOT_FORMS]


@pytest.mark.processes
@pytest.mark.timeout(900)
def test_every_form_is_done_once_and_says_when_it_fails(world, browser, subtests):
    walk, routes = Walk(world, browser), routes_of_forms()
    forms = walk.find_forms()
    with subtests.test("every route has a form"):
        patterns = {x: re.sub(r"\{\w+\}", "[^/]+", x) for x in routes}
        reached = {next(x for x in routes if re.fullmatch(patterns[x], y.action)) for y in forms}
        assert reached == set(routes)
    for found in (x for x in forms if re.search(os.environ.get("TESTS_FORMS", ""), x.kind)):
        for trial in (send_twice_during_an_update, send_into_a_bad_gateway):
            with subtests.test(f"{trial.__name__}: {found.kind}"), walk.using(found) as form:
                trial(walk, found, form)
                was_done_once(form)
    assert [x for x in walk.tab.problems if "status of 502" not in x] == []
