"""Sealed memory, through daemons and commands."""

import base64
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.databases import sql
from tests.support.memory import (
    SEALING,
    back_up,
    code_for,
    invite,
    known,
    memory_status,
    remember,
    restart,
    stored_bytes,
)
from tests.support.web import Person, text_of
from tests.support.world import eventually, free_port

pytestmark = pytest.mark.slow


def until_it_knows(repo, facts):
    eventually(lambda: known(repo) == facts, seconds=30)


def pair(team):
    """Two members' machines, which both know one fact."""
    remember(ash := team.clone("ash"), "first", "one")
    bo = invite(ash, "bo", team)
    until_it_knows(bo, {"first": "one"})
    return ash, bo


def states(repo):
    return {x["email"].partition("@")[0]: x["state"] for x in repo.report("room", "devices")}


def fingerprint(repo):
    return next(x["fingerprint"] for x in repo.report("room", "devices") if x["this_machine"])


def has_mark(content):
    """In any of the three alignments that base64 could give it, or in hex."""
    spellings = [base64.b64encode(b"SEALEDMARK"[shift:][:6]) for shift in range(3)]
    spellings += [b"SEALEDMARK", b"sealedmark", b"SEALEDMARK".hex().encode()]
    return any(spelling in content for spelling in spellings)


@pytest.mark.journey
def test_nothing_readable_reaches_the_relay(world):
    team = world.team(relay := world.relay(**SEALING))
    ash, bo = pair(team)
    for clone in (ash, bo):
        clone.write("src/SEALEDMARK.js", "x")
    (session := ash.session("ash")).start()
    remember(session, "SEALEDMARK-name", "SEALEDMARK text", "src/SEALEDMARK.js")
    remember(session, "SEALEDMARK-cache", "SEALEDMARK derived", "src", command="cache")
    session.knoot("plan", "SEALEDMARK plan")
    heard = bo.session("bo").read("src/SEALEDMARK.js")
    assert "SEALEDMARK text" in heard
    assert "SEALEDMARK derived" in heard
    assert "SEALEDMARK plan" in bo.knoot("who").stdout

    back_up(relay)
    person = Person(relay).enter_with(team.key)
    pages = [person.get(x) for x in ("/app/memory", f"/app/repos/{team.repo_id}", "/status")]
    assert not has_mark(stored_bytes(relay) + b"".join(page.content for page in pages))
    assert "knoot recall" in text_of(pages[0])
    assert text_of(pages[0]).count("Sealed ash@example.com") == 4
    assert "this relay cannot read it" in text_of(pages[2])
    listed = team.api("GET", f"memory?repo={team.repo_id}")[1]
    assert {tuple(entry) for entry in listed} == {("id", "author", "created", "sealed")}
    assert memory_status(bo)["detail"] == "provider mls, 3 entries"
    if sys.platform == "linux":
        pids = relay.process.pid, ash.machine.pid()
        assert ["rine_mls" in Path(f"/proc/{x}/maps").read_text() for x in pids] == [False, True]


def test_a_new_machine_waits_and_queues_until_any_members_daemon_runs(sealed):
    ash, bo = pair(sealed)
    code = code_for(ash, "cy", sealed)
    for clone in (ash, bo):
        clone.machine.stop()
    (new := sealed.clone("cy")).knoot("join", code)
    assert "queued on this machine: waiting to be admitted" in remember(new, "mine", "two").stdout
    status = new.knoot("status", status=None).stdout
    assert re.search(r"\[warn\] memory +provider mls, .*1 queued; waiting", status)
    new.session("cy").edit("src/auth.js")
    assert new.session("di").claim("src/auth.js").refusal

    bo.machine.knoot("room", "devices")  # starts the daemon, outside any repository
    until_it_knows(new, {"first": "one", "mine": "two"})
    until_it_knows(ash, {"first": "one", "mine": "two"})
    assert memory_status(new)["level"] == "ok"

    announced = f"cy@example.com ({fingerprint(new)})"
    assert announced in (session := ash.session("ash")).start().for_person
    assert session.prompt().for_person == ""
    assert f"{announced} was admitted" in bo.knoot("log").stdout
    assert fingerprint(new) in ash.knoot("room", "devices").stdout


@pytest.mark.parametrize("lost", ["memory", "memory/*/room-*", "memory/*/device-*"])
def test_a_machine_that_lost_its_state_is_admitted_again(sealed, lost):
    ash, bo = pair(sealed)
    bo.machine.stop()
    paths = [*bo.machine.home.glob(lost)]
    assert paths
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.write_text("garbage")
    remember(bo, "second", "two")
    if "room" not in lost:  # its signing key is gone, so nothing shows that it is the same machine
        assert states(ash)["bo"] == "awaits approval"
        ash.knoot("room", "approve", fingerprint(bo))
    for clone in (ash, bo):
        until_it_knows(clone, {"first": "one", "second": "two"})
    assert len(ash.report("room", "devices")) == 2


def test_a_restored_relay_gets_back_what_it_lost_but_not_who_was_removed(world):
    team = world.team(relay := world.relay(**SEALING))
    ash, bo = pair(team)
    gone = invite(ash, "gone", team)
    until_it_knows(gone, {"first": "one"})
    backup = back_up(relay)
    team.api("DELETE", "members/gone@example.com")
    remember(ash, "second", "two")
    until_it_knows(bo, both := {"first": "one", "second": "two"})
    gone.machine.stop()
    before = sql(relay, "SELECT name FROM room_groups")

    restart(relay, restore=backup)  # in which `gone` is still a member
    eventually(lambda: len(team.api("GET", f"memory?repo={team.repo_id}")[1]) == 2)
    assert sql(relay, "SELECT name FROM room_groups") != before
    until_it_knows(invite(ash, "new", team), both)
    eventually(lambda: states(ash).get("bo") == "member")
    assert "waiting" in memory_status(gone)["detail"]
    assert states(ash)["gone"] == "awaits approval"
    assert known(gone) == {"first": "one"}

    bo.knoot("room", "approve", fingerprint(gone))
    until_it_knows(gone, both)


def test_a_room_can_require_approval_whatever_the_relay_says(sealed):
    ash, bo = pair(sealed)
    assert "that came with a join code" in ash.knoot("room", "approval").stdout
    assert "even with a join code" in ash.knoot("room", "approval", "on").stdout
    assert "even with a join code" in bo.knoot("room", "approval").stdout
    new = invite(ash, "cy", sealed)
    assert f"knoot room approve {fingerprint(new)}" in memory_status(new)["fix"]
    assert "cy@example.com awaits approval" in memory_status(bo)["detail"]
    assert "still waiting" in new.knoot("room", "approve", fingerprint(new), status=1).stderr
    assert "No device" in bo.knoot("room", "approve", "0" * 32, status=1).stderr
    assert known(new) == {}

    bo.knoot("room", "approve", fingerprint(new))
    until_it_knows(new, {"first": "one"})

    assert "without approval" in ash.knoot("room", "approval", "off").stdout
    until_it_knows(sealed.clone("di"), {"first": "one"})


def test_an_owner_starts_a_lost_room_afresh_and_is_told_the_cost(world, sealed):
    for clone in pair(sealed):
        clone.machine.stop()
    for name in ("ash", "bo"):
        sealed.api("DELETE", f"members/{name}@example.com")
    new = sealed.clone("cy")
    remember(new, "mine", "two")
    assert "knoot room reset general" in memory_status(new)["fix"]
    assert "Only an owner" in new.knoot("room", "reset", "general", status=1).stderr

    owner = {"KNOOT_TOKEN": sealed.key, "KNOOT_RELAY_URL": sealed.relay.url}
    cost = new.knoot("room", "reset", "general", status=1, **owner).stderr
    assert "Nothing was changed. This erases" in cost
    assert "1 memory entry" in cost
    new.knoot("room", "reset", "general", "--confirm", "general", **owner)
    eventually(lambda: memory_status(new)["level"] == "ok")
    until_it_knows(invite(new, "di", sealed), {"mine": "two"})


def test_turning_sealing_on_seals_what_is_there_and_it_cannot_be_turned_off(world):
    team = world.team(relay := world.relay(KNOOT_RELAY_TOKEN="t"))
    ash, bo = pair(team)
    for number in range(8):
        remember(bo, f"SEALEDMARK{number % 6}", "SEALEDMARK " * (1 + 150 * number))
    facts = known(ash)
    for clone in (ash, bo):
        clone.machine.stop()
    assert "Readable by this relay" in Person(relay).get("/status").text
    restart(relay, **SEALING)
    assert has_mark(stored_bytes(relay))
    assert "Being sealed" in Person(relay).get("/status").text

    assert known(ash) == facts
    eventually(lambda: not has_mark(stored_bytes(relay)))
    until_it_knows(new := invite(ash, "cy", team), facts)
    assert new.report("recall", "SEALEDMARK5")[0]["author"] == "bo@example.com"

    restart(relay, KNOOT_KEY_PROVIDER="plaintext")
    ash.machine.stop()
    refusal = remember(ash, "later", "SEALEDMARK", status=1).stderr
    assert "Nothing was published" in refusal
    other_key = {"KNOOT_TOKEN": team.key, "KNOOT_RELAY_URL": relay.url}
    assert "unencrypted" in remember(ash, "later", "SEALEDMARK", status=1, **other_key).stderr
    assert "used to seal" in memory_status(ash)["detail"]
    assert known(ash) == facts
    assert not has_mark(stored_bytes(relay))


def test_a_repository_that_moves_is_sealed_for_its_new_room(sealed):
    ash, _ = pair(sealed)
    sealed.api("POST", "rooms", {"name": "vault"})
    sealed.api("PUT", "rooms/vault/members/ash@example.com")
    assert sealed.api("PUT", f"repos/{sealed.repo_id}/room", {"room": "vault"})[0] == 200
    room = sealed.api("GET", "memory/overview")[1]["repos"][0]["room"]

    def rooms():
        return {x["room"] for x in sealed.api("GET", f"memory/headers?repo={sealed.repo_id}")[1]}

    eventually(lambda: rooms() == {room})
    new = invite(ash, "cy", sealed)
    sealed.api("PUT", "rooms/vault/members/cy@example.com")
    until_it_knows(new, {"first": "one"})
    assert states(ash) == {"ash": "member", "cy": "member"}


def test_the_local_relay_goes_on_sealing_after_a_reboot(world):
    repo = world.repository(machine := world.machine("ash"))
    repo.knoot("init", "--relay", f"127.0.0.1:{free_port()}")
    repo.knoot("up")
    repo.knoot("up", KNOOT_KEY_PROVIDER="mls")
    remember(repo, "first", "one")
    machine.shut_down()
    repo.session("ash").start()
    eventually(lambda: memory_status(repo)["detail"] == "provider mls, 1 entry")
