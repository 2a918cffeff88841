"""An upgrade learns from the audit list who made each key."""

import pytest

from knoot.relay.storage import opening, schema
from tests.compatibility import release
from tests.support.databases import on_both, sql
from tests.support.world import Relay

MAKERS = "SELECT email, made_by FROM device_keys JOIN members ON members.id = member_id"


def upgrade(relay):
    with opening.reaching(str(relay.database)) as database:
        schema.migrate(database)


def test_every_key_of_the_first_release_gets_its_maker(world):
    relay = Relay(world.machine(), {})
    release.unpack(release.FOLDER / "0.1.0/relay.db.gz", relay.database, "")
    upgrade(relay)
    makers = sql(relay, MAKERS)
    assert ("ash@example.com", "owner@example.com") in makers
    assert all(maker for _, maker in makers)


@pytest.mark.slow
@on_both
def test_a_label_cannot_pass_for_another_keys_entry(world):
    team = world.team(relay := world.relay())
    bo, unlisted = team.add_member("bo"), team.add_member("cy")
    label = f'x" ({bo["token_id"]}) for bo@example.com'
    assert team.api("POST", "tokens", {"label": label}, bo["token"])[0] == 200
    relay.stop()
    sql(relay, "DELETE FROM audit WHERE detail LIKE ?", f"%{unlisted['token_id']}%")
    sql(relay, "ALTER TABLE device_keys DROP COLUMN made_by")
    sql(relay, "UPDATE alembic_version SET version_num = '0006'")
    with opening.reaching(str(relay.database)) as database:
        schema.migrate(database, "0007")
    assert sql(relay, f"{MAKERS} ORDER BY device_keys.created") == [
        ("owner@example.com", "owner@example.com"),
        ("bo@example.com", "owner@example.com"),
        ("cy@example.com", None),
        ("bo@example.com", "bo@example.com"),
    ]
