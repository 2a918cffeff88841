"""This release opens what each release wrote, as if it had been installed a moment later."""

import json
from pathlib import Path

import pytest

from knoot import __version__
from tests.compatibility import release
from tests.support import clocks
from tests.support.crowd import SECONDS, is_refused, whole_log
from tests.support.memory import SEALING, known, stored_bytes
from tests.support.web import Person
from tests.support.world import Relay, Team, eventually

AUTH, OTHER, DOC = "src/auth.js", "src/other.js", "docs/a.md"
VERSIONS = sorted(path.parent.name for path in release.FOLDER.glob("*/facts.json"))


class Opened:
    def __init__(self, world, folder):
        self.facts = facts = json.loads((folder / "facts.json").read_text())
        self.then = clocks.dated(facts["made"] + 1)  # or its leases would have lapsed long ago
        self.relay = Relay(world.machine("relay"), SEALING | self.then)
        self.cable = release.plug_in(world, self.relay)
        self.cable.cut()
        self.repo = repo = world.repository(world.machine("ash"))
        repo.machine.env |= self.then
        release.unpack(folder / "relay.db.gz", self.relay.database, repo.root)
        release.unpack(folder / "knoot.toml", repo.root / ".knoot.toml", repo.root)
        for path in filter(Path.is_file, (folder / "home").rglob("*")):
            release.unpack(path, repo.machine.home / path.relative_to(folder / "home"), repo.root)
        world.callback(self.relay.kill)
        self.relay.start()
        self.team = Team(world, self.relay, {"team": facts["team"], "token": facts["owner_key"]})
        self.team.repo_id = facts["repo"]

    def session(self, name):
        session = self.repo.session(name)
        session.id = self.facts["sessions"][name]
        return session


def test_this_release_has_its_folder():
    assert __version__ in VERSIONS, "run `python -m tests.compatibility.make`"


@pytest.mark.processes
@pytest.mark.parametrize("version", VERSIONS)
def test_all_that_a_release_wrote_is_opened(world, version):
    old = Opened(world, release.FOLDER / version)
    the_home_alone(old)
    the_database_alone(world, old)
    both_together(old)
    signing_in(old)


def the_home_alone(old):
    repo = old.repo
    assert known(repo).keys() == {"tokens", "tests", "offline"}
    [bot] = repo.report("bot", "ls")
    assert (bot["name"], bot["description"]) == ("reviewer", "Reviews changes")
    assert "cy@example.com" in repo.knoot("wake").stdout
    assert (AUTH, "ash", "work") in [
        (copy["path"], copy["owner"], copy["origin"]) for copy in repo.report("rescue")
    ]


def the_database_alone(world, old):
    """Through a new member, whose machine knows nothing."""
    log = whole_log(old.team)
    assert log[0]["seq"] > 1
    assert "claim_acquired" not in {event["type"] for event in log}  # retention took those
    old.newcomer = new = old.team.clone("dee")
    new.machine.env |= old.then
    held = eventually(new.held, SECONDS)
    assert held == {"ash": [AUTH], "bo": [], "cy": [OTHER]}
    assert '"Add token refresh"' in is_refused(new.session("dee"), AUTH)
    assert "Write the docs" in new.knoot("task", "ls").stdout
    assert "After the checkpoint" in new.knoot("thread", old.facts["thread"]).stdout
    assert old.relay.call("/api/whoami", key="knt_" + "0" * 48)[0] == 401


def both_together(old):
    old.cable.mend()
    ash, bo, team = old.session("ash"), old.session("bo"), old.team
    eventually(lambda: old.repo.report("who")["online"], SECONDS)
    sent = eventually(lambda: team.events("message"), SECONDS)
    assert [(x["author"], x["text"]) for x in sent] == [("ash@example.com", "Sent in the dark")]
    eventually(lambda: DOC in old.newcomer.held()["ash"], SECONDS)
    inbox = bo.knoot("inbox").stdout
    assert ("Mind the gap" in inbox, "Is the schema final?" in inbox) == (True, True)
    assert "held by cy" in is_refused(ash, OTHER)
    # Only the old home can let the newcomer into the group, and hand it the keys.
    assert known(old.newcomer) == {}
    old.repo.knoot("approve", stdin="y\n")
    assert {x["state"] for x in old.repo.report("room", "devices") if x["email"] < "d"} == {
        "member"
    }
    facts = {
        "tokens": "They last an hour",
        "tests": "Run them with make test",
        "offline": "Written in the dark",
    }
    eventually(lambda: known(old.newcomer) == facts, SECONDS)
    assert not any(text.encode() in stored_bytes(old.relay) for text in facts.values())


def signing_in(old):
    account, person, returning = old.facts["account"], Person(old.relay), Person(old.relay)
    person.sign_in(account["email"], "not the password")
    assert person.team is None
    person.sign_in(account["email"], account["password"])
    returning.http.cookies.update(old.facts["cookies"])
    assert person.team == returning.team == "second-team"
