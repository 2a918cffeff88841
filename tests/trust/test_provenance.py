"""A machine takes a task's work, or a chat account's link, only on a signature that covers it."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from knoot.api.gateways import Site
from knoot.api.work import Source
from knoot.core.gateway_state import Link, link_text
from knoot.core.state import State
from knoot.core.teamwork_state import Work
from knoot.daemon.gateways.port import Port
from knoot.daemon.trust.verifier import Verifier
from knoot.machine.home import Problem
from knoot.trust import signing
from knoot.trust.graph import TrustGraph
from knoot.work import sources
from knoot.work.clone import Clone
from tests.support.tab import Tab
from tests.trust.test_verifier import MALLORY, OWNER, signed

VOUCHING = SimpleNamespace(graph=TrustGraph(), acquaintances=set())
ACCOUNT = SimpleNamespace(vouching=VOUCHING, device=signing.public_key(OWNER))
SYNCER = SimpleNamespace(account=ACCOUNT)


@pytest.mark.parametrize(
    ("seed", "change", "standing"),
    [
        (OWNER, {}, "own"),
        (OWNER, {"commit": "b" * 40}, "unknown"),
        (OWNER, {"branch": "other"}, "unknown"),
        (MALLORY, {}, "unknown"),
    ],
    ids=["as signed", "another commit", "another branch", "a stranger's"],
)
def test_a_result_counts_only_with_the_branch_and_commit_that_were_signed(seed, change, standing):
    work = Work(branch="api", commit="a" * 40)
    work = replace(work, proofs=(signed(seed, "done", work.text, about="api"),), **change)
    task = SimpleNamespace(id="api", work=work, is_done=True)
    assert Verifier(SYNCER, SimpleNamespace(repo="repo"), ()).standing(task) == standing


def test_a_bot_with_no_check_builds_on_a_teammates_work_and_not_on_a_strangers(world):
    repo = world.repository(world.machine())
    (tree := repo.worktree("api")).write("api.js", "api\n")
    tree.commit()

    def build_on(standing):
        commit = tree.git("rev-parse", "HEAD")
        source = Source(task="api", branch="api", commit=commit, standing=standing)
        asyncio.run(sources.check_usable(Clone(str(repo.root)), [source], runs_code=False))

    build_on("known")
    with pytest.raises(Problem, match="knoot task accept api"):
        build_on("unknown")


def test_a_gateway_uses_only_the_links_that_it_signed():
    def link(account, *proofs):
        return Link("ash@example.com", "here", "slack", account, account, "key_1", "key", proofs)

    def proof(seed, account):
        return signed(seed, "link", link_text("slack", account, "key"))

    state = State()
    state.gateways.links = [
        link("signed", proof(OWNER, "signed")),
        link("unsigned"),
        link("by a stranger", proof(MALLORY, "by a stranger")),
        link("swapped", proof(OWNER, "signed")),
    ]
    identity = SimpleNamespace(device="here")
    replica = SimpleNamespace(repo="repo", epoch="", state=state, identity=identity)
    port = Port(Site(folder="", platform="slack", channel="C1"), replica, SYNCER, None)
    assert [*port._links()] == ["signed"]


def test_a_browsers_signing_key_cannot_be_exported(team, browser):
    (tab := Tab(browser, team.relay)).page.goto(team.api("POST", "console-link", {})[1]["link"])
    tab.page.goto("/app/needs")
    tab.page.wait_for_selector("#signing[data-ready]", state="attached")
    read = """async () => {
        const done = (x) => new Promise((resolve) => (x.onsuccess = () => resolve(x.result)));
        const database = await done(indexedDB.open("knoot"));
        const pairs = await done(database.transaction("keys").objectStore("keys").getAll());
        return pairs.map((pair) => pair.privateKey.extractable);
    }"""
    assert tab.page.evaluate(read) == [False]
