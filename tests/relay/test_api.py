import re

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from knoot.relay import tables  # noqa: F401
from knoot.relay.storage import opening
from tests.support.databases import on_both

pytestmark = on_both

ACME = {"team": "Acme", "email": " Ana@Example.com "}


def test_registering_gives_the_owners_key(relay):
    status, made = relay.call("/api/register", ACME)
    assert (status, made["team"], made["token"][:4]) == (200, "Acme", "knt_")
    caller = {
        "team": "Acme",
        "email": "ana@example.com",
        "role": "owner",
        "token_id": made["token_id"],
        "provider": "plaintext",
    }
    assert relay.call("/api/whoami", key=made["token"])[1] == caller
    assert relay.call("/api/register", ACME | {"team": "acme"})[1]["team"] == "acme-2"
    assert relay.call("/api/register", ACME | {"team": "local"})[1]["team"] != "local"


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"team": "x"}, 400, "`email`"),
        (ACME | {"email": "nobody"}, 400, "`email`"),
        (ACME | {"team": " "}, 400, "`team`"),
        (ACME | {"team": "a\x1b[2J"}, 400, "control characters"),
        (ACME | {"team": "\ud800"}, 400, "`team` is not valid"),
        (b"{", 400, "JSON object"),
        (b"[]", 400, "JSON object"),
        (ACME | {"team": "x" * 300_000}, 413, "KB"),
    ],
    ids=range(8),
)
def test_bad_registrations_are_explained(relay, body, status, cause):
    answer = relay.call("/api/register", body)
    assert answer[0] == status
    assert cause in answer[1]["error"]


@pytest.mark.parametrize(
    ("variables", "statuses"),
    [
        ({"KNOOT_REGISTRATION": "closed"}, [403, 403, 403]),
        ({"KNOOT_REGISTER_PER_HOUR": "2"}, [200, 200, 429]),
    ],
)
def test_registration_can_be_limited(world, variables, statuses):
    relay = world.relay(**variables)
    assert [relay.call("/api/register", ACME)[0] for _ in statuses] == statuses


def test_events_are_paged_oldest_first(team, ash):
    ash.edit("src/auth.js")
    ash.stop()
    events = team.events()
    assert [(x["seq"], x["type"], x.get("path")) for x in events] == [
        (1, "session_started", None),
        (2, "claim_acquired", "src/auth.js"),
        (3, "file_written", "src/auth.js"),
        (4, "claim_released", "src/auth.js"),
        (5, "turn_finished", None),
    ]
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", event["ts"]) for event in events)
    assert {event["author"] for event in events} == {"ash@example.com"}

    def page(query):
        return team.relay.call(f"/api/events?repo={team.repo_id}&{query}", key=team.key)

    assert page("after=1&limit=2") == (200, events[1:3])
    assert page("last=true&limit=2&path=src/auth.js") == (200, events[2:4])
    assert page("after=5") == (200, [])
    assert [page(query)[0] for query in ("after=-1", "limit=0", f"after={2**70}")] == [400] * 3


def test_the_api_describes_itself(relay):
    assert "/api/events" in relay.call("/api/openapi.json")[1]["paths"]
    assert "openapi.json" in relay.call("/api/nothing")[1]["error"]


def test_migrations_build_the_tables_that_the_code_expects(relay):
    with opening.open_existing(str(relay.database)) as database, database.read() as db:
        assert (
            compare_metadata(MigrationContext.configure(db.connection()), SQLModel.metadata) == []
        )
