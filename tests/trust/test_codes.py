"""Join codes and approvals, on a relay that seals."""

import json
import re

import pytest

from knoot.core.address import RelayAddress
from knoot.machine.home import Problem
from knoot.machine.keys import tidy_token
from knoot.trust.codes import JoinCode, Voucher
from tests.support.cable import Cable
from tests.support.memory import SEALING, code_for, known, memory_status, remember, stored_bytes
from tests.support.world import eventually

FACTS = {"first": "one"}
CODE = JoinCode(
    "knt_00ff", RelayAddress.parse("relay.example.com"), str(Voucher(b"s" * 32, "ab" * 32))
)


def founder(team):
    remember(ash := team.clone("ash"), "first", "one")
    return ash


def until_it_knows(repo):
    eventually(lambda: known(repo) == FACTS, seconds=30)


@pytest.mark.parametrize("pasted", ["{}", "'{}'\r\n", " `{}` ", "{}.", "{:.60}\n  {rest}"])
def test_a_code_is_read_as_it_is_pasted(pasted):
    assert (
        JoinCode.parse(tidy_token(pasted.format(str(CODE), str(CODE), rest=str(CODE)[60:]))) == CODE
    )


def test_a_code_that_is_cut_short_names_no_relay():
    for length in range(len("knt_00ff.a"), len(str(CODE))):
        with pytest.raises(Problem, match="cut short"):
            JoinCode.parse(str(CODE)[:length])


@pytest.mark.journey
def test_a_colleague_added_from_a_terminal_reads_sealed_memory_after_one_command(world, join):
    team = world.team(relay := world.relay(**SEALING))
    ash = founder(team)
    team.api("PUT", "members/ash@example.com/role", {"role": "admin"})
    printed = ash.knoot("member", "add", "bo@example.com", "--role", "Admin").stdout
    code = re.search(r"knoot join (\S+)", printed)[1]
    until_it_knows(bo := join(ash, code, name="bo"))
    assert memory_status(bo)["level"] == "ok"

    made = bo.report("key", "add")
    assert team.api("GET", "whoami", key=made["token"])[1]["role"] == "admin"
    bo.machine.stop()  # any member's daemon can admit it
    until_it_knows(join(ash, made["join"]))
    for given in map(JoinCode.parse, (code, made["join"])):
        seed = Voucher.parse(given.voucher).seed
        assert not any(
            x in stored_bytes(relay)
            for x in (seed, seed.hex().encode(), given.voucher[:40].encode())
        )


@pytest.mark.slow
def test_a_code_vouches_once(sealed, join):
    code = code_for(ash := founder(sealed), "bo", sealed)
    until_it_knows(bo := join(ash, code))
    assert "used already" not in bo.knoot("join", code).stderr
    thief = join(ash, code)
    assert "used already" in thief.said
    assert "bo@example.com awaits approval" in memory_status(ash)["detail"]
    assert (known(thief), known(bo)) == ({}, FACTS)


@pytest.mark.slow
def test_an_explicit_relay_wins_over_the_codes_own(world, sealed):
    code = code_for(founder(sealed), "bo", sealed)
    world.callback((cable := Cable(sealed.relay.port)).close)
    (machine := world.machine("bo")).knoot("join", code, "--relay", cable.url)
    assert [x["relay"] for x in machine.stored_keys()] == [cable.url]
    eventually(lambda: {x["state"] for x in machine_devices(machine)} == {"member"})


def machine_devices(machine):
    return json.loads(machine.knoot("room", "devices", "--json").stdout)


@pytest.mark.slow
def test_the_operators_key_coordinates_at_once_and_reads_nothing_until_it_is_approved(sealed, join):
    ash = founder(sealed)
    (session := ash.session("ash")).edit("src/auth.js")
    assert "has set up your team's encrypted memory" in session.prompt().for_person
    key = sealed.relay.admin("key", "ash@example.com", "--team", sealed.name, "--json").stdout
    spy = join(ash, json.loads(key)["token"], "--relay", sealed.relay.url)
    command = re.search(r"knoot room approve \S+", spy.said)[0]

    assert (theirs := spy.session("op")).claim("src/auth.js").refusal
    assert command in theirs.prompt().for_person
    assert "waiting for approval" in memory_status(spy)["detail"]
    assert command in memory_status(ash)["fix"]
    assert command in session.prompt().for_person
    assert session.prompt().for_person == ""
    assert "Only a person" in session.knoot(*command.split()[1:], status=1).stderr
    assert "still waiting" in spy.knoot(*command.split()[1:], status=1).stderr
    assert known(spy) == {}

    ash.knoot(*command.split()[1:])
    until_it_knows(spy)


@pytest.mark.slow
def test_one_approval_lets_a_bare_key_into_each_room_that_its_person_is_in(sealed):
    ash, bo = founder(sealed), sealed.clone("bo")
    sealed.api("POST", "rooms", {"name": "vault"})
    for name in ("ash", "bo"):
        sealed.api("PUT", f"rooms/vault/members/{name}@example.com")
    assert known(bo) == {}
    assert "Approved" not in ash.knoot("approve", stdin="n\n").stdout
    assert "Approved" in ash.knoot("approve", stdin="y\n").stdout
    until_it_knows(bo)
    eventually(
        lambda: [x["state"] for x in bo.report("room", "devices", "vault")] == ["member"] * 2
    )
    assert ash.report("approve") == []


@pytest.mark.slow
def test_a_paused_machine_still_prints_the_key(sealed):
    (ash := founder(sealed)).knoot("off")
    done = ash.knoot("key", "add", "--json")
    made = json.loads(done.stdout)
    assert (made["join"], "not a join code" in done.stderr) == (made["token"], True)
