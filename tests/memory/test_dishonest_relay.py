"""What a relay, or a removed machine that has all of its bytes, cannot do."""

import os
from contextlib import suppress

import msgspec
import pytest

from knoot.core import memory_api as api
from knoot.memory import mls, sealing
from knoot.memory.courier import to_bytes, to_text
from knoot.memory.transfer import Holdup
from tests.support.databases import sql
from tests.support.memory import Device, group_of, settle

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
    return device.shelf.count("is_forged", "unread")


@pytest.mark.parametrize("how", ["key", "person", "room"])
def test_a_removed_machine_cannot_open_what_is_written_afterwards(sealed, how):
    ash, bo, gone = (Device(sealed, name) for name in ("ash", "bo", "gone"))
    sealed.api("POST", "rooms", {"name": "vault"})
    for device in (ash, bo, gone):
        sealed.api("PUT", f"rooms/vault/members/{device.key['email']}")
    sealed.api("PUT", f"repos/{sealed.repo_id}/room", {"room": "vault"})
    settle(ash, bo, gone)
    before = ash.remember("before", "shared")
    room = gone.courier.overview().repos[0].room
    state = gone.account.seat(room).state
    route = {"person": "members/gone@example.com", "room": "rooms/vault/members/gone@example.com"}
    gone.revoke() if how == "key" else sealed.api("DELETE", route[how])

    stale = api.Row(os.urandom(12).hex(), to_text(b"x"), room, state.charter.current)
    assert not ash.courier.upload(sealed.repo_id, api.Upload([stale]))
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
    member, commits = state.membership, ash.courier.commits(room, state.membership.epoch)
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
    elsewhere = bo.account.shelf("repo-ffffffffffffffff")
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
    device = api.Registration(sealing.public_key(seed), "planted")
    ash.courier.register(device)
    plant(sealed, sound, planted.id, sealing.sign(planted, seed), room="", key="")
    settle(ash, new := Device(sealed, "new"))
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
    settle(gone, ash, new := Device(sealed, "new"))
    for seed in gone.folder.glob("device-*"):  # nor under a new public key, by a newer member
        seed.unlink()
    gone.reopen()
    settle(gone, new)
    assert (gone.facts, new.facts) == ({}, {"after": "secret"})


def test_a_move_does_not_shed_the_need_for_approval(sealed):
    (ash,) = group_of(sealed, "ash")
    ash.remember("fact", "secret")
    ash.seat.charter.require_approval(True, ash.room.members, 1)
    ash.sync()
    spy = Device(sealed, "spy")
    sealed.api("POST", "rooms", {"name": "trap"})
    for device in (ash, spy):
        sealed.api("PUT", f"rooms/trap/members/{device.key['email']}")
    sealed.api("PUT", f"repos/{sealed.repo_id}/room", {"room": "trap"})
    settle(spy, ash)
    assert ash.sync().holdups == {sealed.repo_id: Holdup.UNAPPROVED}
    assert spy.facts == {}
    ash.account.pins.vouched.add(spy.account.device)
    settle(ash, spy)
    assert spy.facts == {"fact": "secret"}


def test_a_new_group_does_not_shed_the_need_for_approval(sealed):
    (ash,) = group_of(sealed, "ash")
    ash.seat.charter.require_approval(True, ash.room.members, 1)
    ash.remember("fact", "secret")
    sealed.api("POST", "rooms/general/reset?confirm=general")
    settle(spy := Device(sealed, "spy"), ash)
    ash.remember("later", "secret")
    settle(spy, ash)
    assert spy.facts == {}


def test_whoever_is_in_a_new_group_is_announced_to_a_machine_that_comes_back(sealed):
    ash, _ = group_of(sealed, "ash", "bo")
    ash.seat.state.admissions.clear()
    sealed.api("POST", "rooms/general/reset?confirm=general")
    settle(stranger := Device(sealed, "stranger"), ash)
    assert [x.device for x in ash.seat.state.admissions] == [stranger.account.device]
