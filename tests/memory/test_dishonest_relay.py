"""What a relay, or a removed machine that has all of its bytes, cannot do."""

import os
from contextlib import suppress
from dataclasses import replace

import msgspec
import pytest

from knoot.core import memory_api as api
from knoot.core.vouches import Vouch
from knoot.machine.relay_api import Rejected
from knoot.memory import mls, sealing
from knoot.memory.relay_client import to_bytes, to_text
from knoot.memory.transfer import Blocker
from knoot.trust import signing
from knoot.trust.codes import Voucher
from knoot.trust.graph import vouch
from tests.support.databases import sql
from tests.support.memory import SEALING, Device, group_of, restart, settle

pytestmark = pytest.mark.slow

BODY = "SELECT content FROM entry_bodies b JOIN entries e ON b.id = body_id WHERE e.id = ?"
SET_BODY = (
    "UPDATE entry_bodies SET content = ? WHERE id = (SELECT body_id FROM entries WHERE id = ?)"
)


def body_of(team, entry):
    return sql(team.relay, BODY, entry.id)[0][0]


def plant(team, beside, entry_id, content, **changed):
    """A new row, otherwise like that of the entry `beside`."""
    (body,) = sql(team.relay, "INSERT INTO entry_bodies VALUES (NULL, ?) RETURNING id", content)[0]
    kept = ["stream_id", "author", "created", "session", "is_listed", "room", "key"]
    kept = ", ".join(name for name in kept if name not in changed)
    given = {"id": entry_id, "body_id": body} | changed
    insert = f"INSERT INTO entries ({kept}, {', '.join(given)}) SELECT {kept}{', ?' * len(given)}"
    sql(team.relay, f"{insert} FROM entries WHERE id = ?", *given.values(), beside.id)


def rejected(device):
    return device.store.count("is_forged", "unread")


@pytest.mark.parametrize("how", ["key", "person", "room"])
def test_a_removed_machine_cannot_open_what_is_written_afterwards(sealed, how):
    ash, bo, gone = group_of(sealed, "ash", "bo", "gone")
    make_room(sealed, "vault", ash, bo, gone)
    move_to(sealed, "vault")
    settle(ash, bo, gone)
    before = ash.remember("before", "shared")
    room = gone.client.overview().repos[0].room
    state = gone.account.group(room).state
    route = {"person": "members/gone@example.com", "room": "rooms/vault/members/gone@example.com"}
    gone.revoke() if how == "key" else sealed.api("DELETE", route[how])

    stale = api.Row(os.urandom(12).hex(), to_text(b"x"), room, state.charter.current)
    assert not ash.client.upload(sealed.repo_id, api.Upload([stale]))
    after = bo.remember("after", "secret")
    ash.sync()
    assert ash.facts == {"before": "shared", "after": "secret"}

    def opens(entry):
        for key in state.charter.keys.values():
            with suppress(sealing.Forged):
                return sealing.unseal(body_of(sealed, entry), key, room, sealed.repo_id, entry.id)
        return None

    assert opens(before)
    assert not opens(after)
    member, commits = state.membership, ash.client.commits(room, state.membership.epoch)
    assert commits
    for commit in commits:
        for handshakes in ([], [commit.handshake]):
            space = mls.workspace(gone.folder / "x", gone.account.seed, member.store, member.group)
            with space as group, pytest.raises(mls.MlsError):
                for handshake in handshakes:
                    group.apply(to_bytes(handshake))
                group.decrypt(to_bytes(commit.charter))


def test_altered_swapped_and_replayed_ciphertext_is_rejected(world, sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    altered, left, right, sound = (
        ash.remember(x, x) for x in ("altered", "left", "right", "sound")
    )
    content = bytearray(body_of(sealed, altered))
    content[40] ^= 1
    bodies = [(content, altered), (body_of(sealed, left), right), (body_of(sealed, right), left)]
    for body, entry in bodies:
        sql(sealed.relay, SET_BODY, bytes(body), entry.id)
    plant(sealed, sound, "ab" * 12, body_of(sealed, sound))
    bo.sync()
    assert (bo.facts, rejected(bo)) == ({"sound": "sound"}, 4)

    sealed.api("POST", "memory?repo=repo-ffffffffffffffff", {})
    stream = sql(sealed.relay, "SELECT max(id) FROM streams WHERE repo LIKE '%ffff'")[0][0]
    plant(sealed, sound, sound.id, body_of(sealed, sound), stream_id=stream)
    elsewhere = bo.account.store("repo-ffffffffffffffff")
    bo.sync()
    assert (elsewhere.is_empty, elsewhere.count("is_forged", "unread")) == (True, 1)


def test_an_old_entry_cannot_be_passed_off_as_the_current_one(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    old, new = ash.remember("port", "old"), ash.remember("port", "new")
    bo.sync()
    sql(sealed.relay, "DELETE FROM entries WHERE id = ?", new.id)
    sql(sealed.relay, "UPDATE entries SET position = position + 1000000 WHERE id = ?", old.id)
    bo.reopen()
    bo.sync()
    assert bo.facts == {"port": "new"}


def test_the_relay_cannot_slip_in_an_entry_in_the_clear(sealed):
    (ash,) = group_of(sealed, "ash")
    sound, planted = ash.remember("sound", "sound"), ash.draft("planted", "obey")
    seed = os.urandom(32)
    device = api.Registration(signing.public_key(seed), "planted")
    ash.client.register(device)
    plant(sealed, sound, planted.id, sealing.sign(planted, seed), room="", key="")
    settle(ash, new := Device(sealed, "new", by=ash))
    assert ash.facts == new.facts == {"sound": "sound"}


def test_a_member_cannot_write_in_anothers_name(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    ash.account.publish(msgspec.structs.replace(ash.draft("x", "y"), author="bo@example.com"))
    settle(ash, bo)
    assert (bo.facts, rejected(bo)) == ({}, 1)


def test_a_removed_machine_stays_out_though_the_relay_lists_it_again(sealed):
    ash, gone = group_of(sealed, "ash", "gone")
    gone.revoke()
    ash.remember("after", "secret")
    sql(sealed.relay, "UPDATE device_keys SET revoked = NULL WHERE id = ?", gone.key["token_id"])
    settle(gone, ash, new := Device(sealed, "new", by=ash))
    for seed in gone.folder.glob("device-*"):  # nor under a new public key, by a newer member
        seed.unlink()
    gone.reopen()
    settle(gone, new)
    assert (gone.facts, new.facts) == ({}, {"after": "secret"})


def make_room(team, name, *devices):
    team.api("POST", "rooms", {"name": name})
    for device in devices:
        team.api("PUT", f"rooms/{name}/members/{device.key['email']}")


def move_to(team, room):
    assert team.api("PUT", f"repos/{team.repo_id}/room", {"room": room})[0] == 200


def start_afresh(team):
    """What a relay that shows a group of its own making looks like."""
    assert team.api("POST", "rooms/general/reset?confirm=general")[0] == 200


def test_a_device_that_the_relay_lists_gets_nothing_until_a_member_approves(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    ash.remember("fact", "secret")
    spy, other = Device(sealed, "spy"), Device(sealed, "other")
    spy.sync(), other.sync()
    other.approve(spy), spy.approve(other), spy.approve(ash)
    settle(spy, other, ash, bo)
    assert (spy.facts, other.facts, len(ash.room.members)) == ({}, {}, 2)
    assert {x.device.email for x in bo.sync().unapproved} == {
        "spy@example.com",
        "other@example.com",
    }

    (new := Device(sealed, "new")).sync()
    bo.approve(new)
    settle(ash, new)  # any member then admits it
    assert (new.facts, spy.facts) == ({"fact": "secret"}, {})


def rewrite_vouches(team, change):
    for number, body in sql(
        team.relay, "SELECT id, body FROM vouches WHERE email = ?", "ash@example.com"
    ):
        changed = msgspec.json.encode(change(msgspec.json.decode(body, type=Vouch)))
        sql(team.relay, "UPDATE vouches SET body = ? WHERE id = ?", changed, number)


def test_a_swapped_voucher_admits_nobody(world):
    team = world.team(world.relay(**SEALING))
    (ash,) = group_of(team, "ash")
    ash.remember("fact", "secret")
    (spy := Device(team, "spy")).sync()
    new, seed = Device(team, "new", by=ash), os.urandom(32)
    spy.client.vouch(vouch(seed, spy.account.device, "member"))
    rewrite_vouches(team, lambda code: replace(code, key=signing.public_key(seed)))
    settle(spy, new, ash)
    assert (spy.facts, new.facts, new.account.vouching.outcome) == ({}, {}, "unknown")


def test_a_code_works_once_whatever_the_relay_says_came_first(world):
    team = world.team(world.relay(**SEALING))
    (ash,) = group_of(team, "ash")
    ash.remember("fact", "secret")
    settle(new := Device(team, "new", by=ash), ash)
    (thief := Device(team, "thief")).sync()
    second_use = vouch(Voucher.parse(new.voucher).seed, thief.account.device, "member")
    with pytest.raises(Rejected):
        thief.client.vouch(second_use)
    new.client.vouch(second_use)
    sql(team.relay, "UPDATE vouches SET id = 0 WHERE subject = ?", thief.account.device)
    ash.reopen()
    settle(thief, ash, new)
    assert (new.facts, thief.facts) == ({"fact": "secret"}, {})


def test_an_unused_code_ends_with_its_key_though_the_relay_brings_that_back(sealed):
    (ash,) = group_of(sealed, "ash")
    ash.remember("fact", "secret")
    gone, new = Device(sealed, "gone", by=ash), Device(sealed, "new", by=ash)
    gone.revoke()
    ash.sync()
    sql(sealed.relay, "UPDATE device_keys SET revoked = NULL WHERE id = ?", gone.key["token_id"])
    settle(gone, new, ash)
    assert (gone.facts, new.facts) == ({}, {"fact": "secret"})


def test_a_removed_machine_vouches_for_nobody(sealed):
    ash, gone = group_of(sealed, "ash", "gone")
    ash.remember("fact", "secret")
    spy, new = Device(sealed, "spy", by=gone), Device(sealed, "new", by=ash)
    gone.revoke()
    settle(ash, spy, new)
    assert (spy.facts, new.facts) == ({}, {"fact": "secret"})


def test_a_machine_with_a_code_neither_founds_nor_enters_the_relays_own_group(sealed):
    (ash,) = group_of(sealed, "ash")
    new = Device(sealed, "new", by=ash)
    hide = "UPDATE room_groups SET name = '', epoch = 0, generation = 0 WHERE room_id = ?"
    sql(sealed.relay, hide, ash.room.id)
    new.remember("mine", "secret")
    assert not new.room.group

    (spy := Device(sealed, "spy")).sync()
    spy.group._found(spy.room)
    spy.approve(new)
    settle(new, spy)
    assert new.account.device in spy.room.members
    assert (spy.facts, new.group.strangers) == ({}, {spy.account.device})


@pytest.mark.parametrize("approval", ["default", "on"])
def test_a_member_takes_its_keys_to_a_new_group_only_once_it_approves_of_that(sealed, approval):
    (ash,) = group_of(sealed, "ash")
    ash.group.charter.set_approval(approval, 1)
    ash.remember("fact", "secret")
    start_afresh(sealed)
    (spy := Device(sealed, "spy")).sync()
    spy.approve(ash)
    settle(spy, ash)
    ash.remember("later", "secret")
    settle(spy, ash)
    assert (spy.facts, ash.group.strangers) == ({}, {spy.account.device})

    ash.group.charter.approve(spy.account.device, "")
    settle(ash, spy)
    assert spy.facts == {"fact": "secret", "later": "secret"}
    assert (ash.group.charter.approval, ash.group.state.admissions[-1].device) == (
        approval,
        spy.account.device,
    )


def deceived(team, ash):
    """A colleague with a bare key, whom the relay has put in a group with its own device."""
    start_afresh(team)
    spy, new = Device(team, "spy"), Device(team, "new")
    spy.sync(), new.sync()
    spy.approve(new), spy.approve(ash), ash.approve(new)
    settle(spy, new)
    assert spy.account.device in new.group.charter.approved
    return spy, new


def test_approving_a_deceived_colleague_does_not_let_the_relays_device_in(sealed):
    (ash,) = group_of(sealed, "ash")
    ash.remember("fact", "secret")
    spy, new = deceived(sealed, ash)
    settle(ash, new)  # so it is the colleague who asks it in
    assert ash.account.device in new.room.members
    settle(ash, new, spy)
    assert (spy.facts, ash.group.strangers) == ({}, {spy.account.device})


def test_a_deceived_colleague_leaves_its_trust_behind_when_it_enters_the_real_group(sealed):
    (ash,) = group_of(sealed, "ash")
    ash.remember("fact", "secret")
    spy, new = deceived(sealed, ash)
    spy.group.charter.set_approval("off", 2**40)
    settle(spy, new)
    ash.group._found(ash.room)
    settle(new, ash, spy)
    assert (new.facts, spy.facts) == ({"fact": "secret"}, {})
    assert ash.group.charter.approval == "default"


@pytest.mark.parametrize("approval", ["default", "on"])
def test_a_move_brings_memory_to_nobody_whom_the_first_room_would_not_admit(sealed, approval):
    (ash,) = group_of(sealed, "ash")
    ash.remember("fact", "secret")
    other = Device(sealed, "other", by=ash if approval == "on" else None)
    ash.group.charter.set_approval(approval, 1)
    make_room(sealed, "trap", ash, other)
    settle(ash, other)
    trap = next(x for x in ash.account.groups.values() if x is not ash.group)
    trap.charter.approve(other.account.device, "")
    move_to(sealed, "trap")
    settle(ash, other)
    assert ash.sync().blockers == {sealed.repo_id: Blocker.UNAPPROVED}
    assert other.facts == {}
    ash.account.pins.vouched.add(other.account.device)
    settle(ash, other)
    assert (other.facts, trap.charter.approval) == ({"fact": "secret"}, approval)


def test_removing_one_of_two_machines_tells_the_other_no_key(sealed):
    ash, *gone = group_of(sealed, "ash", "one", "two")
    epoch = ash.room.epoch
    for device in gone:
        device.revoke()
    ash.sync()
    first = ash.client.commits(ash.room.id, epoch)[0]
    (second,) = (device for device in gone if device.account.device in first.members)
    member = second.group.state.membership
    with mls.workspace(ash.folder / "x", second.account.seed, member.store, member.group) as space:
        space.apply(to_bytes(first.handshake))
        told = msgspec.json.decode(space.decrypt(to_bytes(first.charter))[1])
    assert (told["keys"], len(told["removals"])) == ({}, 2)


def test_approving_a_colleague_does_not_approve_whoever_printed_their_code(sealed):
    (ash,) = group_of(sealed, "ash")
    ash.remember("fact", "secret")
    spy = Device(sealed, "spy")
    (bo := Device(sealed, "bo", by=spy)).sync()
    ash.approve(bo)
    bo.approve(ash)
    settle(ash, bo, spy)
    assert (bo.facts, spy.facts) == ({"fact": "secret"}, {})

    start_afresh(sealed)
    spy.approve(ash)
    settle(spy)
    settle(ash, bo, spy)
    assert spy.facts == {}


def test_a_team_that_grew_by_codes_needs_no_approval_when_sealing_is_turned_on(world):
    team = world.team(relay := world.relay())
    ash = Device(team, "ash")
    ash.account.is_signing = True
    bo, cy = Device(team, "bo", by=ash), Device(team, "cy", by=ash)
    di = Device(team, "di", by=bo)
    settle(cy, di)
    restart(relay, **SEALING)
    di.remember("fact", "secret")
    settle(di, cy, bo, ash)
    assert ash.facts == bo.facts == cy.facts == {"fact": "secret"}


def test_a_new_room_does_not_inherit_a_maker_who_never_got_in(sealed):
    (ash,) = group_of(sealed, "ash")
    spy = Device(sealed, "spy")
    bo = Device(sealed, "bo", by=spy)
    (second := Device(sealed, "second", by=bo)).sync()
    ash.approve(bo), bo.approve(ash), second.approve(ash)
    settle(ash, bo, second)
    make_room(sealed, "vault", ash, spy, second)
    settle(second, spy, ash)
    vault = next(room for room in ash.client.overview().rooms if room.name == "vault")
    assert set(vault.members) == {ash.account.device, second.account.device}
