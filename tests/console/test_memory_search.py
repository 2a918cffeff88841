"""The Memory page finds what `knoot recall` finds, in the same order."""

import random
import re
from datetime import UTC, datetime

import msgspec
import pytest

from knoot.console.memory_index import Index
from knoot.core import search
from knoot.core.entries import Anchor, Entry, Signed, histories, topic_of
from knoot.memory.store import EntryStore
from tests.support.memory import known, remember
from tests.support.world import eventually

WORDS = [
    *("retry", "retries", "retrying", "timeout", "deploying", "deployment", "the", "a", "Café"),
    *("refreshAccessToken", "数据库连接池", "認証トークン", "Миграции", "ฐานข้อมูล", "परीक्षण"),
]
ASKED = [
    *WORDS,
    *(
        "retr",
        "timeouts",
        "deploy",
        "CAFE",
        "access",
        "连接",
        "トークン",
        "миграци",
        "auth.js",
        "src",
    ),
    *("bo@example.com", '"', "NEAR(x y)", "name:*", "absent", ""),
]


def entries(number):
    dice = random.Random(1)
    for at in range(number):
        name = f"{dice.choice(WORDS)} {dice.randrange(6)}"
        yield Entry(
            id=f"{dice.getrandbits(64):x}",
            repo="repo",
            kind="tombstone" if at % 17 == 0 else "fact",
            topic=topic_of(name),
            clock=dice.randrange(50),
            created=datetime(2030, 1, 1, tzinfo=UTC),
            author=dice.choice(["ash@example.com", "bo@example.com"]),
            name=name,
            text=" ".join(dice.choices(WORDS, k=dice.randrange(1, 4))),
            anchors=[Anchor("src/auth.js")] * (at % 5 == 0),
        )


def test_both_indexes_agree_whatever_the_order_that_entries_came_in(tmp_path):
    written, index = [*entries(150)], Index()
    store = EntryStore(tmp_path / "memory.db", "repo")
    signed = [
        msgspec.json.encode(Signed(msgspec.Raw(msgspec.json.encode(x)), "", "")) for x in written
    ]
    store.add((x, raw, None) for x, raw in zip(written, signed, strict=True))
    for known_so_far in (written[90:], written[40:], written):
        index.hold(versions[0] for versions in histories(known_so_far))
    dice = random.Random(2)
    queries = ASKED + [" ".join(dice.sample(ASKED, 3)) for _ in range(100)]
    found = {query: index.find(query) for query in queries}
    assert found == {query: [x.id for x in store.search(query)] for query in queries}
    assert [query for query in ASKED if not found[query]] == ['"', "NEAR(x y)", "name:*", "absent"]
    store.close()


@pytest.mark.slow
def test_the_page_lists_what_recall_does(monkeypatch, team, owner, repo, ash, far):
    def listed(query):
        page = owner.get("/app/memory", params={"repo": team.repo_id, "q": query})
        return re.findall("<h3>(.*?)</h3>", page.text)

    remember(repo, "retry", "Retries back off; the retry timeout is 30 s")
    remember(repo, "deploy", "Deploying has a timeout as well, among many other settings")
    remember(far, "tokens", "Call refreshAccessToken first", "src/auth.js")
    remember(repo, "exports", "Only a timeout", "src/other.js", command="cache")
    expected = {
        "retrying timeouts": ["retry", "exports", "deploy"],
        "depl": ["deploy"],
        "access absent": ["tokens"],
        "cy@example.com": ["tokens"],
        " ": ["exports", "tokens", "deploy", "retry"],
        "absent": [],
    }
    assert {query: [*known(repo, query)] for query in expected} == expected
    assert {query: listed(query) for query in expected} == expected

    indexed, indexing = [], search.indexing
    monkeypatch.setattr(search, "indexing", lambda *x: indexed.append(x) or indexing(*x))
    far.repo.machine.stop()
    ash.edit("docs/a.md")
    assert (listed("timeout"), indexed) == ([*known(repo, "timeout")], [])

    repo.machine.stop()  # which would erase the derived knowledge
    far.edit("src/other.js")
    assert listed("timeout") == [*known(far.repo, "timeout")]
    assert "exports" not in listed("")
    far.knoot("forget", "retry")
    eventually(lambda: listed("timeout") == ["deploy"])
