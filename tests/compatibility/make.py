"""Write this release's folder of fixtures, by using the installed knoot.

python -m tests.compatibility.make
"""

import json
import socket
import sys
import tempfile
import time
from pathlib import Path

from knoot import __version__
from tests.compatibility import release
from tests.support.databases import sql
from tests.support.memory import SEALING, known, remember
from tests.support.web import PASSWORD, Person
from tests.support.world import World, eventually

AUTH, OTHER, DOC = "src/auth.js", "src/other.js", "docs/a.md"


def work(team, repo, other):
    """Returns the ids of what it made."""
    ash, bo, cy = repo.session("ash"), repo.session("bo"), other.session("cy")
    ash.prompt("Add token refresh"), bo.start(), cy.start()
    ash.edit(AUTH, "precious\n")
    bo.run(f"python3 -c \"open('{AUTH}', 'w')\"")
    eventually(lambda: repo.report("rescue"))
    cy.edit(OTHER)
    cy.knoot("msg", "bo", "Mind the gap")
    cy.knoot("task", "add", "Write the docs")
    cy.knoot("ask", "--no-wait", "--new-thread", "bo", "Is the schema final?")
    remember(repo, "tokens", "They last an hour", AUTH)
    eventually(lambda: known(other), seconds=60)
    remember(other, "tests", "Run them with make test")
    eventually(lambda: len(known(repo)) == 2, seconds=60)
    repo.knoot("bot", "add", "reviewer", "--command", "true", "--description", "Reviews changes")
    repo.knoot("wake", "--allow", "cy@example.com")
    return {"ash": ash.id, "bo": bo.id}


def drop_old_events(relay):
    """After this the log cannot be replayed from its start: only the checkpoint has the state."""
    relay.stop()
    sql(relay, "UPDATE events SET at = at - 31 * 86400")
    relay.variables["KNOOT_RETENTION_DAYS"] = "30"
    relay.start()
    eventually(lambda: "dropped old events" in relay.log.read_text())


def make(world, folder):
    team = world.team(relay := world.relay(**SEALING))
    cable = release.plug_in(world, relay)
    repo, other = team.clone("ash", url=cable.url, team=team.name), team.clone("cy")
    person = Person(relay)
    person.sign_up("ana@example.com", "second-team")
    sessions = work(team, repo, other)
    drop_old_events(relay)
    thread = other.report("say", "--new-thread", "After the checkpoint")["thread"]
    eventually(lambda: repo.report("who")["online"])

    cable.cut()
    (ash := repo.session("ash")).id = sessions["ash"]
    ash.knoot("msg", "cy", "Sent in the dark")
    ash.claim(DOC)
    remember(repo, "offline", "Written in the dark")
    repo.machine.kill(), other.machine.kill()
    relay.stop()

    home = repo.machine.home
    release.pack(relay.database, folder / "relay.db", repo.root)
    release.pack(repo.root / ".knoot.toml", folder / "knoot.toml", repo.root)
    for path in sorted(home.rglob("*")):
        release.pack(path, folder / "home" / path.relative_to(home), repo.root)
    facts = {
        "made": round(time.time()),
        "team": team.name,
        "repo": team.repo_id,
        "owner_key": team.key,
        "account": {"email": "ana@example.com", "password": PASSWORD},
        "cookies": person.http.cookies.get_dict(),
        "sessions": sessions,
        "thread": thread,
    }
    (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


def main():
    folder = release.FOLDER / __version__
    if folder.exists():
        sys.exit(f"{folder} exists. Once a version is released, its fixtures never change.")
    with tempfile.TemporaryDirectory() as scratch, World(Path(scratch)) as world:
        make(world, folder)
    for path in filter(Path.is_file, folder.rglob("*")):
        for private in (Path(scratch).name, sys.prefix, f'"{socket.gethostname()}"'):
            if private.encode() in release.content_of(path):
                sys.exit(f"{path} holds {private}. Delete {folder}, and teach `pack` about it.")


if __name__ == "__main__":
    main()
