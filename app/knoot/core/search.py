"""Searching memory, as SQLite statements: the same for a machine's copy and for the console's.

Both have the table `search`, and `entries` with `number`, `id`, `clock`, `author` and `is_current`.
Only current entries are in `search`, each under its number.
"""

from knoot.core import terms
from knoot.core.entries import Entry

MAX_TERMS = 100

SCHEMA = """
    CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(
        name, text, paths, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
    );
"""
# As `Entry.rank`. It also settles ties, which would else go by the order in which entries came.
NEWEST = "clock DESC, id DESC"

Statement = tuple[str, tuple[object, ...]]


def indexing(number: int, entry: Entry) -> Statement:
    paths = " ".join(anchor.path for anchor in entry.anchors)
    insert = "INSERT INTO search (rowid, name, text, paths) VALUES (?, ?, ?, ?)"
    return insert, (number, *map(terms.indexed, (entry.name, entry.text, paths)))


def finding(query: str) -> list[Statement]:
    """Each gives entries' numbers, the best first. An entry may come from more than one."""
    current = "SELECT number FROM entries WHERE is_current"
    if not query.strip():
        return [(f"{current} ORDER BY {NEWEST}", ())]
    addresses = [word for word in query.lower().split() if "@" in word][:MAX_TERMS]
    found: list[Statement] = [
        (f"{current} AND author = ? ORDER BY {NEWEST}", (address,)) for address in addresses
    ]
    if wanted := terms.asked(query)[:MAX_TERMS]:
        either = " OR ".join(f'"{x}" OR "{x}"*' if len(x) > 2 else f'"{x}"' for x in wanted)
        matches = "SELECT number FROM search JOIN entries ON number = search.rowid"
        ranked = f"{matches} WHERE search MATCH ? ORDER BY bm25(search, 4, 1, 2), {NEWEST}"
        found.append((ranked, (either,)))
    return found
