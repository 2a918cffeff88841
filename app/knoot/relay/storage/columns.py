"""What the tables and their migrations share, so that both databases come out alike."""

from typing import Any

from sqlalchemy import BigInteger, Integer, text

# 64 bits in both. SQLite generates ids only for a column that is declared as INTEGER.
WHOLE: Any = BigInteger().with_variant(Integer, "sqlite")
SUSPENDED = "suspended:"  # before a key's digest, which then matches no key


def only_with(column: str) -> dict[str, Any]:
    """The options of an index that leaves out the rows where this column is empty."""
    return dict.fromkeys(("sqlite_where", "postgresql_where"), text(f"{column} IS NOT NULL"))
