"""One form, filled in on its page, and a record of what sending it does."""

import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from tests.support import crawling, effects
from tests.support.front import BAD_GATEWAY, Request
from tests.support.world import eventually

AGREE = "dialog#preview button[name=agreed]"
FAILURE = "#notices .notice.bad"


@dataclass
class Sent:
    request: Request
    before: set  # the database's rows
    answer: str = ""  # the kind of the relay's, if it got there
    leads_away: bool = False


class FormInUse:
    """While it lasts, every form that the browser sends goes through it, one at a time."""

    def __init__(self, front, page, wanted, own_address):
        self.front, self.page = front, page
        self.element = page.evaluate_handle("x => crawling.find(x)[0]", wanted).as_element()
        self.button = self.element.query_selector("button:not([type=button])")
        self.words = crawling.fill(self.element, own_address)
        self.entered = self.entries()
        described = page.evaluate("x => crawling.find(x).map(crawling.describe)", wanted)
        self.action = described[0]["action"]
        self.names_an_object = any(described[0]["hidden"].values())
        self.element.evaluate("(x, y) => { x.isSpent = y }", self.names_an_object)
        named = [{*x["hidden"].values()} for x in described]
        self.neighbours = set().union(*named[1:]) - {*self.entered.values()}
        self.sent, self._of_others = [], set()
        self._fault = None
        self._turn = threading.Lock()
        front.on_post = self._on_post
        page.evaluate("window.isSameLoad = true")
        # Time has passed since the last form, and none passes between two presses of this one.
        page.evaluate("{const now = Date.now() + 2000; Date.now = () => now}")

    def entries(self):
        """None if it has left the page."""
        return self.element.evaluate("x => x.isConnected ? crawling.entries(x) : null")

    def press(self, how, fault=None):
        """`how` presses its button, and then that of any preview. Waits for the answer.

        A `fault` ends in a 502: "unreachable" before the relay, "answer lost" after it.
        """
        button, self._fault = self.button, fault
        while True:
            earlier = len(self.sent)
            how(button)
            eventually(lambda: self.sent[earlier:], seconds=20)  # noqa: B023
            if self.sent[-1].answer != "preview":
                return self.until_idle()
            button = self.page.wait_for_selector(AGREE)

    def until_idle(self):
        if self.has_left:
            self.page.wait_for_function("() => !window.isSameLoad")
        self.page.wait_for_function("() => !document.querySelector('form[aria-busy=true]')")

    @property
    def has_left(self):
        return any(x.leads_away for x in self.sent)

    def send_again_by_wire(self):
        self._on_post(next(x.request for x in self.sent if x.answer == "done"))

    def effects(self):
        """For each request that had any, the rows that came or went before the next."""
        states = [*(x.before for x in self.sent), effects.rows(self.front.relay)]
        return [*filter(None, ((a ^ b) - self._of_others for a, b in pairwise(states)))]

    @contextmanager
    def others_at_work(self):
        """What changes within the block is not the form's doing."""
        before = effects.rows(self.front.relay)
        yield
        self._of_others |= before ^ effects.rows(self.front.relay)

    def _on_post(self, request):
        if request.path == "/app/browser":
            return self.front.pass_on(request)
        with self._turn:
            sent = Sent(request, effects.rows(self.front.relay))
            answer = BAD_GATEWAY
            if self._fault != "unreachable":
                answer = self.front.pass_on(request)
                head = answer.partition(b"\r\n\r\n")[0].decode().lower()
                sent.answer = "".join(re.findall(r"\nknoot-answer: (\w+)", head))
                if self._fault == "answer lost" and sent.answer == "done":
                    answer = BAD_GATEWAY
                else:
                    sent.leads_away = "\nhx-redirect:" in head or "\nlocation:" in head
            self.sent.append(sent)
            return answer
