"""What the relay gets to see of the work, and how much."""

import base64
import hashlib
import sqlite3
from contextlib import closing

import pytest

from knoot.core import foresight
from tests.support.branches import BASE, Pair, gist, set_line
from tests.support.world import eventually

pytestmark = pytest.mark.slow

SECRETS = {
    "quux_secret_sauce": "a function that is renamed",
    "zorp_new_recipe": "its new name",
    "wibble_ingredient": "a parameter",
    "wobble_seasoning": "a new parameter",
    "blarg_cooking_time": "a function that gains it",
    "a1b2c3d4e5f6": "a migration's parent",
    "hunter2hunter2": "a line that is written",
    "salary-of-jane": "the name of a new file that clashes with nothing",
}
RECIPE = """def quux_secret_sauce():
    return 1


def blarg_cooking_time(wibble_ingredient):
    return 2
"""


def spellings(text):
    """As it is, encoded, and hashed without a key."""
    for raw in (text.encode(), f"{text}\n".encode(), f"+{text}\n".encode()):
        yield from (raw.strip(), raw.hex().encode(), base64.b64encode(raw)[:12])
        for algorithm in ("md5", "sha1", "sha256", "blake2b"):
            yield hashlib.new(algorithm, raw).hexdigest()[:10].encode()


def test_the_relays_whole_database_has_no_code(world):
    team = world.team(world.relay())
    team.origin.write("recipe.py", RECIPE)
    team.origin.write("key.txt", "")
    team.origin.commit()
    one, two = team.clone("ash"), team.clone("bo")
    for repo in (one, two):
        repo.git("switch", "-qc", repo.machine.env["USER"])
        repo.write(f"versions/{repo.machine.env['USER']}.py", 'down_revision = "a1b2c3d4e5f6"\n')
    changed = RECIPE.replace("quux_secret_sauce", "zorp_new_recipe")
    one.write("recipe.py", changed.replace("ingredient", "ingredient, wobble_seasoning"))
    one.write("key.txt", "hunter2hunter2\n")
    one.write("salary-of-jane.csv", "1\n")
    two.git("mv", "src/other.js", "src/salary-of-jane.js")
    two.write("key.txt", "another\n")
    two.write(
        "cook.py", "import recipe\nrecipe.quux_secret_sauce()\nrecipe.blarg_cooking_time(1)\n"
    )
    for rows in Pair(one, two, one).gists():
        assert [kind for kind, *_ in rows] == ["definition", "definition", "sequence", "text"]

    new_blobs = [one.git("hash-object", path)[:10].encode() for path in ("key.txt", "recipe.py")]
    with closing(sqlite3.connect(team.relay.database)) as database:
        stored = "\n".join(database.iterdump()).encode()
    stored += b"".join(x.read_bytes() for x in team.relay.database.parent.glob("relay.db*"))
    assert b"cook.py" in stored and b"breaks" in stored
    assert not [x for x in new_blobs if x in stored]
    assert not [what for x, what in SECRETS.items() if any(y in stored for y in spellings(x))]


@pytest.mark.parametrize("is_one_line", [False, True])
def test_events_grow_with_the_changes_and_not_the_pairs(started, is_one_line):
    repo = started.clone("ash")
    trees = [repo.worktree(f"branch-{number}") for number in range(16)]
    for number, tree in enumerate(trees):
        set_line(tree, 1 if is_one_line else 1 + 2 * number, f"of {number}")
        tree.knoot("conflicts")
    assert len(gist(repo, "--all")) == (120 if is_one_line else 0)
    assert len(started.events()) == (31 if is_one_line else 16)

    started.origin.write("elsewhere.txt", "")
    started.origin.commit()
    repo.git("fetch", "-q")
    repo.knoot("conflicts")
    assert len(started.events()) == (31 if is_one_line else 16)


def test_a_second_machine_that_agrees_adds_no_verdict(started, apart):
    for repo in (apart.one, apart.two):
        set_line(repo, 5, str(repo.root))
        repo.knoot("conflicts")
    apart.settle()
    assert len(started.events("branches_compared")) == 1


def test_a_new_file_that_keeps_changing_is_one_event_until_another_side_has_it(started, apart):
    for text in ("one", "two", "three"):
        apart.one.write("server.out", text)
        apart.one.knoot("conflicts")
    assert len(started.events()) == 1
    apart.two.write("server.out", "three")
    assert apart.gists() == ([], [])
    apart.one.write("server.out", "four")
    assert all(apart.gists())


def test_a_big_change_is_sent_in_parts_and_arrives_whole(started, apart):
    for number in range(1_500):
        apart.one.write(f"made/file_{number}x.txt", "ours\n")
    apart.two.write("made/file_999x.txt", "theirs\n")
    assert apart.gists()[1] == [("text", "made/file_999x.txt", "one")]
    assert len(started.events("footprint_changed")) > 3


def test_one_machines_trees_are_compared_while_the_relay_is_away(world):
    team = world.team(world.relay())
    team.origin.write("notes.txt", BASE["notes.txt"])
    team.origin.commit()
    repo = team.clone("ash")
    repo.knoot("who")
    team.relay.stop()
    one, two = repo.worktree("one"), repo.worktree("two")
    set_line(one, 5, "ours")
    set_line(two, 5, "theirs")
    assert "relay is unreachable" in one.knoot("conflicts", "--check", status=1).stderr
    team.relay.start()
    assert eventually(lambda: team.events("branches_compared"))


def test_a_verdict_that_found_no_room_is_sent_once_there_is_some(started, near, monkeypatch):
    monkeypatch.setattr(foresight, "MAX_VERDICTS", 1)
    onlooker, trees = started.clone("cy"), [near.one, near.two, near.main.worktree("three")]
    for tree in trees:
        set_line(tree, 5, str(tree.root))
        tree.knoot("conflicts")
    assert (len(gist(near.main, "--all")), len(gist(onlooker, "--all"))) == (3, 1)
    near.one.git("restore", "notes.txt")
    eventually(lambda: [x for x in onlooker.report("conflicts", "--all") if "three" in x.values()])


@pytest.mark.processes
def test_a_machine_that_is_paused_takes_its_work_out(apart):
    set_line(apart.one, 5, "ours")
    set_line(apart.two, 5, "theirs")
    assert all(apart.gists())
    apart.one.knoot("off")
    assert gist(apart.two) == []
    apart.one.knoot("on")
    assert all(apart.gists())
