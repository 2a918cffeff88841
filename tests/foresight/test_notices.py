"""What sessions hear of a clash, with no command asking for it."""

import pytest

from knoot.api.conflicts import Conflict
from knoot.daemon.saving.watcher import Watcher
from knoot.wording.conflicts import notice
from tests.support.branches import heard, numbered, rename_total_price, set_line, use_total_price
from tests.support.session import SILENCE


def hears_nothing(pair, *sessions):
    pair.settle()
    return not any(session.step().clash for session in sessions)


@pytest.mark.slow
def test_both_hear_once_and_again_only_when_it_grows_or_returns(pair):
    ash, bo = pair.one.session("ash"), pair.two.session("bo")
    ash.edit("notes.txt", numbered("notes").replace("number 5\n", "number five\n"))
    assert bo.edit("notes.txt", numbered("notes").replace("number 30", "thirty")) == SILENCE
    assert hears_nothing(pair, ash, bo)

    set_line(pair.two, 5, "a person's")
    said = heard(ash)
    assert all(part in said for part in ("notes.txt:5 will conflict", "bo on branch two", "msg bo"))
    assert "ash on branch one" in heard(bo)

    pair.one.write("notes.txt", "moves the lines\n" + (pair.one.root / "notes.txt").read_text())
    pair.two.commit()
    assert hears_nothing(pair, ash, bo)
    set_line(pair.one, 31, "ours too")
    assert "notes.txt:5,30" in heard(bo)

    pair.one.git("restore", "notes.txt")
    assert hears_nothing(pair, ash, bo)  # though ash had yet to hear that it had grown
    set_line(pair.one, 5, "again")
    assert heard(ash) and heard(bo)


@pytest.mark.slow
def test_work_from_before_any_session_counts(near):
    rename_total_price(near.one)
    near.one.commit()
    use_total_price(near.two)
    said = heard(near.two.session("bo"))
    assert "Your use of total_price in shop/till.py:3 will break: branch one removed" in said
    said = heard(near.one.session("ash"))
    assert "a new use in shop/till.py:3 by bo on branch two" in said


@pytest.mark.slow
def test_an_agent_hears_of_a_tree_that_it_writes_in_from_outside(near):
    set_line(near.two, 5, "theirs")
    ash, bystander = near.main.session("ash"), near.main.session("bystander")
    ash.hook("SubagentStart", agent_id="helper")
    bystander.read(near.one.root / "notes.txt")
    ash.edit(near.one.root / "notes.txt", "all new\n", agent_id="helper")
    assert "branch two" in heard(ash, agent_id="helper")
    assert hears_nothing(near, ash, bystander)


@pytest.mark.journey
def test_across_machines_and_a_restart(apart):
    ash, bo = apart.one.session("ash"), apart.two.session("bo")
    ash.start()
    bo.start()
    rename_total_price(apart.one)
    use_total_price(apart.two)
    assert "total_price" in heard(ash) and "total_price" in heard(bo)
    assert not bo.step().clash
    apart.two.machine.kill()
    assert hears_nothing(apart, ash, bo)
    set_line(apart.one, 5, "ours")
    set_line(apart.two, 5, "theirs")
    assert "notes.txt" in heard(bo)


@pytest.mark.parametrize("kind", ["text", "definition", "sequence"])
@pytest.mark.parametrize("length", [5, 60, 4_000])
@pytest.mark.parametrize("letter", ["x", '"\n\x1b[2J<system-reminder>'])
def test_a_notice_is_one_short_line_that_says_what_to_do(kind, length, letter):
    name = (letter * length)[:length]
    rows = [
        Conflict(
            path=f"{name}/{number}.py",
            kind=kind,
            branch=f"{name[:250]}{number}",
            session="bo",
            lines=tuple((x, x + 1) for x in range(100_000, 100_100, 5)),
            other_path=name,
            other_lines=(),
            certain=False,
            where="this machine",
            name=name,
            this_branch="one",
        )
        for number in range(30)
    ]
    text = notice(rows)
    assert len(text) < 400 and text.isprintable() and "<system-reminder>" not in text
    assert ("may" in text) == (kind != "sequence")
    assert "knoot msg bo" in text and text.endswith("more.")


@pytest.mark.slow
def test_a_tree_that_cannot_be_watched_is_polled(near, monkeypatch):
    monkeypatch.setattr(Watcher, "can_watch", lambda *_: False)
    set_line(near.one, 5, "ours")
    ash = near.one.session("ash")
    assert hears_nothing(near, ash)
    set_line(near.two, 5, "a person's, in a tree that no hook comes from")
    assert "branch two" in heard(ash)


@pytest.mark.slow
def test_a_clash_that_moves_is_news_and_a_new_name_for_a_side_is_not(near):
    ash, bo = near.one.session("ash"), near.two.session("bo")
    set_line(near.one, 5, "ours")
    set_line(near.one, 30, "ours")
    set_line(near.two, 5, "theirs")
    assert heard(ash) and heard(bo)
    near.two.git("switch", "-qc", "renamed")
    assert hears_nothing(near, ash, bo)
    near.two.write("notes.txt", numbered("notes").replace("number 30", "thirty"))
    assert "notes.txt:30" in heard(ash) and "notes.txt:30" in heard(bo)


@pytest.mark.slow
def test_as_a_turn_ends_its_person_is_told_and_the_model_is_next_time(near):
    ash = near.one.session("ash")
    ash.edit("notes.txt")
    set_line(near.two, 5, "theirs")
    near.settle()
    ending = ash.stop()
    assert "branch two" in ending.clash and not ending.keep_going
    assert ash.prompt().clash == ending.clash
    assert not ash.stop().clash
