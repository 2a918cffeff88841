"""A page goes live in whatever order its scripts arrive."""

import os
import random
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.support.front import Front
from tests.support.socket_client import ANNOUNCE, Client, claim
from tests.support.tab import Tab

LOADS, EVENT_EVERY = 200, 10
# Most scripts are prompt. One that is late has to come after the page and the others have run.
DELAYS = (0, 0, 0, 0, 0.005, 0.01, 0.02, 0.06)
# Playwright's own waits would first put a large script into each page.
GOES_LIVE = """() => new Promise((resolve) => {
    setInterval(() => document.body?.dataset.live === "true" && resolve(true), 5);
    setTimeout(resolve, 20_000, false);
})"""


@pytest.mark.processes
def test_a_page_is_live_each_time_though_its_scripts_are_delayed_at_random(world, browser):
    front = Front(world)
    team = world.team(front.relay)
    (agent := Client(world, team)).settle(ANNOUNCE)
    tab = Tab(browser, front)
    page, path = tab.page, f"/app/repos/{team.repo_id}"
    seed, delayed = os.environ.get("TESTS_SEED", "1"), Counter()

    def delay_of(script):
        delayed[script] += 1
        return random.Random(f"{seed} {script} {delayed[script]}").choice(DELAYS)

    front.delay_of = delay_of
    page.goto(team.api("POST", "console-link", {})[1]["link"])
    for load in range(LOADS):
        page.goto(path, wait_until="commit")
        assert page.evaluate(GOES_LIVE), f"load {load}"
        if load % EVENT_EVERY == 0:
            agent.settle(claim(file := f"src/after-load-{load}.js"))
            expect(page.locator("#log")).to_contain_text(file)
    assert min(delayed.values()) >= LOADS  # none came from a cache
    assert len(delayed) == page.locator("script[src]").count()
    assert tab.problems == []
