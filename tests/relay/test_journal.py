"""How long SQLite's journal may grow before the log's writer folds it into the database."""

from contextlib import closing

import pytest

from knoot.relay.operating import upgrading
from knoot.relay.storage import opening
from knoot.relay.storage.sqlite import BUSY_JOURNAL_PAGES, BUSY_STREAMS, REPLICATION_REPORT


@pytest.mark.parametrize(
    ("streams", "is_replicated", "pages"),
    [
        (BUSY_STREAMS - 1, False, 1_000),
        (BUSY_STREAMS, False, BUSY_JOURNAL_PAGES),
        (BUSY_STREAMS, True, 0),
    ],
)
def test_it_is_longer_once_busy_unless_replication_checkpoints(
    tmp_path, streams, is_replicated, pages
):
    with opening.reaching(str(tmp_path / "relay.db")) as database:
        upgrading.make_current(database)
        if is_replicated:
            database.beside(REPLICATION_REPORT).touch()
        with closing(database.appender()) as appender:
            appender._connection.execute("PRAGMA foreign_keys = OFF")
            appender.commit(
                [(n, 1, None, 0, "", "", "", None, None, "") for n in range(streams)], []
            )
            assert appender._connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (pages,)
