"""The ways in which the MLS library can be misused, one by one."""

import base64
import os
import stat

import pytest
import rine_mls

from knoot.core import memory_api as api
from knoot.memory import mls, mls_format
from knoot.memory.relay_client import RelayClient, to_bytes, to_text
from knoot.relay.memory import groups
from knoot.trust import signing
from tests.support.databases import sql
from tests.support.memory import Device, group_of, settle

pytestmark = pytest.mark.slow


class Crash(Exception):
    pass


def workspace_of(device):
    member = device.group.state.membership
    return mls.workspace(device.folder / "x", device.account.seed, member.store, member.group)


def client(folder, seed=None):
    return rine_mls.MlsClient(str(folder), seed or os.urandom(32), mls.CIPHER_SUITE)


def commit_again(device):
    device.group.charter.approved.add(os.urandom(32).hex())
    device.sync()


def test_a_commit_by_which_an_outsider_lets_itself_in_is_not_applied(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    with workspace_of(bo) as space:
        commit = bytearray(space.update().commit)
    sender_type = 4 + 1 + len(bo.room.group) + 8
    assert mls_format.is_members_commit(commit)
    commit[sender_type] = 4  # new_member_commit
    with workspace_of(ash) as space, pytest.raises(mls.MlsError, match="not a member's"):
        space.apply(bytes(commit))


def test_no_group_info_leaves_the_machine(sealed):
    ash, _, _ = group_of(sealed, "ash", "bo", "cy")
    commits = ash.client.commits(ash.room.id, 0)
    formats = {to_bytes(text)[2:4] for x in commits for text in (x.handshake, x.welcome) if text}
    assert formats == {b"\0\1", b"\0\3"}  # public messages and welcomes


def test_a_key_package_has_to_be_the_devices_own(sealed, tmp_path):
    (ash,) = group_of(sealed, "ash")
    (new := Device(sealed, "new", by=ash)).sync()
    foreign = client(tmp_path / "other").generate_key_package()
    new.client.ask(ash.room.id, api.Asking(new.account.device, to_text(foreign)))
    ash.sync()
    assert ash.room.members == [ash.account.device]

    # The second copy of its key is the credential's name.
    key = bytes.fromhex(mls_format.leaf_of_package(foreign).device)
    start, _, end = foreign.rpartition(key)
    renamed = start + bytes.fromhex(new.account.device) + end
    assert not mls_format.leaf_of_package(renamed).is_honest
    with workspace_of(ash) as space, pytest.raises(mls.MlsError, match="not that device's own"):
        space.add(renamed, new.account.device)


def test_a_leaf_whose_name_is_not_its_key_is_removed_before_any_write(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    ash.group.state.membership.leaves[1] = mls_format.Leaf(bo.account.device, ash.account.device)
    assert not ash.group.can_write(ash.room)
    ash.sync()
    assert ash.room.members == [ash.account.device]


@pytest.mark.parametrize("is_accepted", [False, True])
@pytest.mark.parametrize("is_raced", [False, True])
def test_a_crash_in_the_middle_of_a_commit_strands_nobody(sealed, is_accepted, is_raced):
    ash, bo = group_of(sealed, "ash", "bo")

    def crash(room, commit):
        if is_accepted:
            RelayClient.commit(ash.client, room, commit)
        raise Crash

    ash.client.commit, epoch = crash, ash.room.epoch
    with pytest.raises(Crash):
        commit_again(ash)
    del ash.client.commit
    if is_raced:
        commit_again(bo)
    ash.reopen()
    ash.remember("fact", "text")
    bo.sync()
    assert bo.facts == {"fact": "text"}
    assert not [x for x in ash.client.commits(ash.room.id, epoch) if x.admits]


def test_the_relay_takes_one_commit_for_an_epoch(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    view = ash.room
    for device in (ash, bo):
        device.group.charter.approved.add(device.name.encode().hex())
        device.group.advance(view)
    assert (ash.room.epoch, ash.room.mark) == (view.epoch + 1, ash.group.state.membership.mark)
    settle(bo, ash)
    assert b"bo".hex() in ash.group.charter.approved


def test_the_library_keeps_no_plaintext_and_the_files_are_private(sealed):
    ash, _ = group_of(sealed, "ash", "bo")
    key = ash.group.charter.keys[ash.group.charter.current]
    kept = b"".join(ash.group.state.membership.store.values())
    assert kept
    assert (key in kept, base64.b64encode(key) in kept) == (False, False)
    assert not (ash.folder / "scratch").exists()
    assert {stat.S_IMODE(path.stat().st_mode) for path in ash.folder.iterdir()} == {0o600}


def test_no_message_key_is_used_twice_across_restarts(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    for _ in range(3):
        commit_again(ash)
        ash.reopen()
        bo.sync()
        bo.reopen()
        assert bo.group.charter.approved == ash.group.charter.approved


def test_a_newcomer_gets_every_earlier_key(sealed):
    ash, gone = group_of(sealed, "ash", "gone")
    gone.remember("early", "one")
    gone.revoke()
    ash.remember("late", "two")
    settle(new := Device(sealed, "new", by=ash), ash)
    assert len(new.group.charter.keys) == 2
    assert new.facts == {"early": "one", "late": "two"}


def test_a_machine_that_was_away_follows_many_epochs_in_order(sealed, monkeypatch):
    monkeypatch.setattr(groups, "COMMITS_IN_A_PAGE", 3)
    ash, away, gone = group_of(sealed, "ash", "away", "gone")
    gone.group.charter.approved.add("abcd")
    gone.remember("early", "one")
    gone.revoke()
    for _ in range(7):
        commit_again(ash)
    ash.remember("late", "two")
    away.sync()  # and nobody admits it again
    assert away.facts == {"early": "one", "late": "two"}
    assert "abcd" in away.group.charter.approved


def test_a_package_that_is_not_valid_yet_is_tried_again(sealed, monkeypatch):
    (ash,) = group_of(sealed, "ash")
    (new := Device(sealed, "new", by=ash)).sync()

    def too_early(*_):
        raise mls.MlsError("invalid lifetime")

    with monkeypatch.context() as clock_ahead:
        clock_ahead.setattr(mls.Workspace, "add", too_early)
        assert ash.sync().is_retrying
        ash.remember("fact", "text")
    assert not ash.sync().is_retrying
    new.sync()
    assert new.facts == {"fact": "text"}


def test_an_old_package_is_made_again(sealed):
    group_of(sealed, "ash")
    (new := Device(sealed, "new")).sync()
    request = new.group.state.request
    request.made -= 360 * 86_400
    new.sync()
    assert {x.package for x in new.room.devices if x.is_asking} == {new.group.state.request.package}
    assert new.group.state.request.package != request.package


def test_the_suite_is_the_classical_one_and_old_epochs_are_dropped(sealed):
    ash, _ = group_of(sealed, "ash", "bo")
    package = next(x.package for x in ash.room.devices if x.package)
    assert to_bytes(package)[6:8] == b"\0\1"
    sizes = []
    for _ in range(12):
        commit_again(ash)
        sizes.append(sum(map(len, ash.group.state.membership.store.values())))
    assert sizes[-1] < sizes[3] * 1.1


def test_a_commit_is_known_by_its_mark_and_not_by_its_bytes(sealed):
    ash, bo = group_of(sealed, "ash", "bo")
    commit_again(ash)
    (commit,) = ash.client.commits(ash.room.id, ash.room.epoch - 1)
    longer = to_text(to_bytes(commit.handshake) + b"\0")
    rewrite = "UPDATE group_commits SET body = CAST(replace(body, ?, ?) AS BLOB) WHERE mark = ?"
    sql(sealed.relay, rewrite, commit.handshake, longer, commit.mark)
    settle(ash, bo)
    assert ash.room.mark == bo.group.state.membership.mark == commit.mark


def test_the_signing_key_is_the_one_in_the_group(sealed):
    (ash,) = group_of(sealed, "ash")
    assert ash.group.state.membership.devices == [signing.public_key(ash.account.seed)]
