"""The panes, driven by Textual's pilot, with a real daemon and relay behind them."""

import asyncio
import os

import pytest

from knoot.bots import config
from knoot.cli.bots.tui import Asking, Panes
from tests.support.bots import notice, replies, say
from tests.support.world import eventually

pytestmark = pytest.mark.slow


def test_panes_come_with_their_bots_and_ask_the_owner(team, repo, farm, monkeypatch):
    for name in ("bo", "di", "ed"):
        farm.add(name)
    monkeypatch.setattr(os, "environ", repo.machine.env.copy())
    bo, *idle = config.load().values()
    app = Panes([bo], idle)

    def titles():
        return [str(pane.border_title) for pane in app.screen_stack[0].query("RichLog")]

    def strip():
        return str(app.screen_stack[0].query_one("#idle").content)

    async def drive():
        wait = asyncio.to_thread
        async with app.run_test(size=(130, 45)) as pilot:
            await wait(eventually, lambda: strip() == "Idle: di, ed")
            assert titles() == ["bo: listening"]
            thread = await wait(say, repo, "@di [edit docs/a.md] [say [b]old]")
            await wait(eventually, lambda: isinstance(app.screen, Asking), 30)
            await pilot.pause()
            assert (titles()[1], strip()) == ("di: waiting for approval", "Idle: ed")
            assert "docs/a.md" in str(app.screen.query_one("Static").content)
            await wait(eventually, lambda: app.screen.could_be_read)
            await pilot.press("y")
            assert await wait(replies, team, thread) == [("di", "edited [b")]
            assert "[say [b]old]" in "".join(line.text for line in app.query_one("#bot-di").lines)

            thread = await wait(say, repo, "@bo [until never]")
            await wait(eventually, lambda: titles()[0] == "bo: working")
            app.query_one("#bot-bo").focus()
            await pilot.press("s")
            assert await wait(notice, team, thread, "stopped the turn of bo")
            await pilot.press("q")

    asyncio.run(drive())
    eventually(lambda: repo.held() == {})


def test_bots_are_picked_and_configured_first(repo):
    for name in ("bo", "di"):
        repo.knoot("bot", "add", name, "--command", "no-such-agent")
    answers = ["9", "2", "y", "cy@example.com", "execute:rm *", "", "read, edit"]
    done = repo.knoot("bot", "run", "--pick", "--config", stdin="\n".join([*answers, ""]), status=1)
    assert ("di | skipped" in done.stderr, "bo | skipped" in done.stderr) == (True, False)
    bo, di = repo.report("bot", "ls")
    assert (bo["answers"], di["answers"], list(di["guests"])) == (
        "any",
        "mentions",
        ["cy@example.com"],
    )
    assert (di["deny"], di["allow"]) == (["execute:rm *"], ["read", "edit"])
    assert (
        "cannot match anything"
        in repo.knoot("bot", "add", "bo", "--allow", "scribble", status=1).stderr
    )
    assert (
        "cannot be a name" in repo.knoot("bot", "add", "../x", "--agent", "claude", status=1).stderr
    )
