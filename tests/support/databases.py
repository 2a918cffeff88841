"""Running a test on both of the relay's databases, and reaching into either."""

import sqlite3
from contextlib import closing
from datetime import datetime

import psycopg
import pytest
from sqlalchemy import MetaData

from knoot.relay.storage import opening

on_both = pytest.mark.parametrize("backend", ["sqlite", "postgresql"], indirect=True)


def sql(relay, statement, *values):
    """What whoever runs the relay can do to it."""
    if str(relay.database).startswith("postgresql://"):
        with psycopg.connect(relay.database) as connection:
            cursor = connection.execute(statement.replace("?", "%s"), values or None)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(relay.database, timeout=10)) as database, database:
        return database.execute(statement, values).fetchall()


def dump(relay):
    """Every row of every table, by table."""
    with opening.reaching(str(relay.database)) as database, database.read() as db:
        (found := MetaData()).reflect(db.connection())
        return {
            name: sorted(repr([*map(_plain, row)]) for row in db.connection().execute(x.select()))
            for name, x in found.tables.items()
        }


def _plain(value):
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value
