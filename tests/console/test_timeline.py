"""The timeline: who gets a lane, and what is drawn in it."""

import re
from types import SimpleNamespace

from knoot.console import activity, render, timeline
from tests.support.log import Log


def draw(log, file="", since=0):
    events = [x for x in log.events[since:] if not file or getattr(x, "path", "") == file]
    return timeline.draw(events, timeline.snapshot(log.state, file, log.now))


def markup(part, **values):
    return render.part(f"parts/{part}", {}, row=SimpleNamespace(repo="repo"), **values)


def pass_by(log, number):
    for name in (f"gone{n:02}" for n in range(number)):
        log.join(name), log.claim(name, name), log.release(name)
        log.wait(seconds=1)


def test_it_places_holds_waits_and_collisions():
    log = Log()
    assert draw(log) is None
    log.join("a"), log.join("b"), log.join("c")
    log.claim("a", "one", "two")
    log.wait(seconds=25)
    log.claim("b", "one")
    log.wait(seconds=25)
    log.release("a")
    log.claim("b", "one"), log.claim("c", "one")
    log.wait(seconds=50)
    b, c, a = draw(log).lanes
    assert a.bars == [("one", 3.8, 48.1, 0, "released"), ("two", 3.8, 48.1, 1, "released")]
    assert b.bars == [("one", 51.9, 48.1, 0, "open")]
    assert c.bars == [("one", 51.9, 48.1, 0, "awaited")]
    assert b.marks == [(27.9, True, "b was refused one, held by a", 0)]
    assert [lane.handle for lane in draw(log, "two").lanes] == ["a"]


def test_holders_and_waiters_come_first_though_the_window_has_no_event_of_theirs():
    log = Log()
    log.join("holder"), log.join("waiter")
    log.claim("holder", "f"), log.claim("waiter", "f", mode="await")
    since = len(log.events)
    pass_by(log, 20)
    picture = draw(log, since=since)
    latest = [f"gone{n}" for n in range(10, 20)]
    assert [lane.handle for lane in picture.lanes] == ["holder", "waiter", *latest]
    assert "10 more sessions left out, none of them holding" in markup("timeline", picture=picture)


def test_of_too_many_holders_those_in_a_queue_stay(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_LANES", 3)
    log = Log()
    for name in "abcde":
        log.join(name), log.claim(name, name), log.wait(seconds=1)
    log.claim("b", "a")
    picture = draw(log)
    assert [lane.handle for lane in picture.lanes] == ["a", "b", "e"]
    assert (picture.left_out, picture.active_left_out) == (2, 2)


def test_a_busy_hour_is_summed_up_in_little_markup():
    log = Log()
    for name in ("a", "b"):
        log.join(name)
    log.claim("a", "f")
    for number in range(150):
        log.claim("b", "f"), log.claim("b", f"g{number}"), log.release("b")
        log.wait(seconds=1)
    log.claim("b", *(f"h{number}" for number in range(700)))
    picture = draw(log)
    lane = picture.lanes[1]
    assert len(lane.bars) + lane.in_strip == 150 + 700 + 1
    assert sum(1 + mark.others for mark in lane.marks) == lane.meetings == 150
    assert {bar.kind for bar in lane.bars} == {"awaited", "open"}
    assert len(markup("timeline", picture=picture)) < 12_000


def test_a_crowds_files_share_the_card_and_every_row_has_an_id():
    log = Log()
    for name in "abcdefghij":
        log.join(name), log.claim(name, *(f"{name}{number}" for number in range(15)))
    log.claim("b", "a9")
    people = activity.presence(log.state, log.now, "", "")
    first = next(x for x in people if x.handle == "a")
    assert (first.holds[0].path, len(first.holds), first.more_files) == ("a9", 10, 5)
    shown = markup("presence", people=people, total=10, file="")
    ids = re.findall(r'<li id="(.*?)"', shown)
    assert len({*ids}) == shown.count("<li")
