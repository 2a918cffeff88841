"""Every file that a daemon keeps is damaged while it is down."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.crowd import SECONDS, holds, is_refused
from tests.support.memory import invite, known, remember
from tests.support.world import eventually

pytestmark = pytest.mark.processes

AUTH, OTHER = "src/auth.js", "src/other.js"
# A new kind of file belongs here, or among those that follow.
KEPT = """
    machine agents.tsv checkouts.json stashes.json waking.json daemon.lock paused repos/* sealed/*
    sessions/*.json sessions/*.reads sessions/*.given sessions/*.work
    rescue/index.db rescue/objects/* commits/*/*.json commits/*/objects/tips
    memory/*/pins.json memory/*/room-* memory/*/repo-*.db memory/*/device-* memory/*/circle.json
"""
UNREAD = """
    daemon.log daemon.sock told/* **/*.db-wal **/*.db-shm **/.*.tmp memory/*/scratch/**/*
    commits/*/objects/pack/*
"""
SPARED = "keys.json machine.spare"


def cut_short(content):
    return content[: len(content) // 2]


def bad_text(content):
    """Still JSON but for its encoding, and still a database but for its pages."""
    if content.startswith(b"SQLite"):
        return content[:4096] + b"\xff" * (len(content) - 4096)
    if b'"' not in content:
        return content + b"\xff"
    return content.replace(b'":"', b'":"\xff').replace(b'["', b'["\xff')


def files(home, patterns):
    return {path for pattern in patterns.split() for path in home.glob(pattern)}


def test_a_daemon_rebuilds_what_it_kept(world, sealing_relay):
    team = world.team(sealing_relay)
    remember(other := team.clone("cy"), "first", "one", AUTH)
    repo = invite(other, "ash", team)
    ash, bo, home = repo.session("ash"), repo.session("bo"), repo.machine.home
    eventually(lambda: known(repo) == {"first": "one"}, SECONDS)
    repo.knoot("wake", "--allow", "cy@example.com")
    holds(team, ash, AUTH), holds(team, bo, OTHER)
    ash.edit("docs/a.md", "stashed\n")
    ash.run("git stash push docs/a.md")
    ash.read(AUTH), ash.edit(AUTH)
    bo.ask("make")
    repo.knoot("down")
    (home / "paused").write_text("1.0")  # a pause that is over

    assert [pattern for pattern in KEPT.split() if not files(home, pattern)] == []
    everything = {path for path in home.rglob("*") if path.is_file()}
    assert everything <= files(home, f"{KEPT} {UNREAD} {SPARED}")
    repo.machine.starts_cold = True
    for damage in (bad_text, cut_short):
        repo.machine.kill()
        for path in files(home, "**/*.db"):
            with closing(sqlite3.connect(path)) as database:  # or its journal would hide the damage
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for path in files(home, KEPT):
            path.write_bytes(damage(path.read_bytes()))

        assert "held by ash" in is_refused(bo, AUTH)
        ash.edit(AUTH, "precious\n")  # it is not taken for its own rival
        devices = repo.report("room", "devices")
        if asking := [x["fingerprint"] for x in devices if x["state"] == "awaits approval"]:
            other.knoot("room", "approve", *asking)  # its signing key is gone
        eventually(lambda: known(repo) == {"first": "one"}, SECONDS)
        assert "off" in repo.knoot("wake").stdout  # the file may have said so
    bo.run(f"python3 -c \"open('{AUTH}', 'w')\"")
    eventually(lambda: repo.report("rescue"), SECONDS)
    repo.knoot("rescue", AUTH, "--restore")
    assert (repo.root / AUTH).read_text() == "precious\n"


def test_a_damaged_copy_is_not_restored(team, repo, ash, bo):
    holds(team, ash, AUTH), bo.start()
    ash.edit(AUTH, "precious\n")
    bo.run(f"python3 -c \"open('{AUTH}', 'w').write('other')\"")
    for copy in eventually(lambda: repo.report("rescue"), SECONDS):
        (repo.machine.home / "rescue/objects" / copy["sha256"]).write_text("prec")
    assert "is damaged" in repo.knoot("rescue", AUTH, "--restore", status=1).stderr
    assert (repo.root / AUTH).read_text() == "other"


def test_damaged_keys_need_a_person_who_is_told_what_to_do(team, repo, ash, bo):
    holds(team, ash, AUTH)
    is_refused(bo, AUTH)
    keys = repo.machine.home / "keys.json"
    whole = json.dumps(json.loads(keys.read_text()), separators=(",", ":")).encode()
    for damage in (cut_short, bad_text):
        keys.write_bytes(damage(whole))
        heard = repo.session("new").claim(AUTH)
        assert (heard.refusal, "knoot join KEY" in heard.for_person) == ("", True)
    keys.write_bytes(whole)
    is_refused(bo, AUTH)


def test_a_running_daemon_is_found_though_its_lock_is_damaged(team, repo, ash, bo):
    holds(team, ash, AUTH)
    lock = repo.machine.home / "daemon.lock"
    whole = lock.read_bytes()
    lock.write_bytes(b"\xff \xff\n")
    try:
        eventually(lambda: lock.read_bytes() == whole, SECONDS)
    finally:
        lock.write_bytes(whole)
    is_refused(bo, AUTH)
