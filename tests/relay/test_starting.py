"""A relay that cannot start says why, and changes nothing."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.databases import sql
from tests.support.postgres import PASSWORD
from tests.support.world import free_port

pytestmark = pytest.mark.slow


def refusal(machine, *arguments, **variables):
    listen = ["--listen", f"127.0.0.1:{free_port()}"]
    return machine.knoot("relay", *listen, *arguments, status=1, **variables).stderr


def test_on_a_file_or_with_settings_that_will_not_do(world, relay):
    machine = world.machine()
    (machine.folder / "notes.txt").write_text("not a database, and not to be lost" * 10)
    with closing(sqlite3.connect(machine.folder / "new.db")) as newer:
        newer.executescript("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")

    assert "already in use" in refusal(machine, "--listen", f"127.0.0.1:{relay.port}")
    assert "Another relay" in refusal(machine, "--db", relay.database)
    assert "not a database" in refusal(machine, KNOOT_DB="notes.txt")
    assert "newer release" in refusal(machine, "--db", "new.db")
    assert "newer release" in machine.knoot("admin", "status", "--db", "new.db", status=1).stderr
    assert "KNOOT_REGISTRATION" in refusal(machine, KNOOT_REGISTRATION="sometimes")
    assert "10.0.0.5" in refusal(machine, KNOOT_TRUSTED_PROXIES="*")
    assert (machine.folder / "notes.txt").read_text().startswith("not a database")


def test_on_a_postgresql_database_that_will_not_do(world, postgres):
    machine = world.machine()
    newer, foreign = (SimpleNamespace(database=postgres.new_database()) for _ in range(2))
    sql(newer, "CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    sql(foreign, "CREATE TABLE invoices (id int)")
    for url, cause in {
        newer.database: "newer release",
        foreign.database: "not a relay's",
        postgres.url("missing"): "does not exist",
        f"postgresql://knoot:{PASSWORD}@127.0.0.1:{free_port()}/x": "Check that it runs",
        f"postgresql://knoot:%{PASSWORD}@127.0.0.1/x": "percent-encoded",
        f"postgresql:/knoot:{PASSWORD}@127.0.0.1/x": "postgresql://",
        f"host=127.0.0.1 password={PASSWORD}": "postgresql://",
        f"mysql://knoot:{PASSWORD}@127.0.0.1/x": "postgresql://",
    }.items():
        said = refusal(machine, "--db", url)
        assert cause in said
        assert PASSWORD not in said
