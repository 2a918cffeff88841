"""The guides are followed as written, and the output that they show is the product's.

`TESTS_RECORD=1` rewrites output that has changed. The plan for bots needs the real agents, so
tests/clients/test_real_tasks.py follows that guide.
"""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from knoot.cli.app import SANDBOX
from knoot.machine import local_relay, private_relay
from tests.support.host import Host, write_script
from tests.support.manual import Reader, shell_blocks
from tests.support.world import SCRIPTS, Repo, Team, eventually, free_port

AUTH = "src/auth.js"
LOGIN = "export function login() {}\n\nexport function logout() {}\n"
REFRESH = f"{LOGIN}export function refresh() {{}}\n"
RELAY = "relay.example.com"


@pytest.fixture
def world(world):
    """An agent that is installed here would change what `knoot status` says."""
    tools = world.place("tools")
    for name in ("git", "sh", "bash", "ps", "cat"):
        (tools / name).symlink_to(shutil.which(name))
    world.path = [SCRIPTS, tools]
    return world


def shop(world, user="ana"):
    machine = world.machine(user)
    repo = Repo(world.repository(machine).root.rename(machine.folder / "shop"), machine)
    repo.write(AUTH, LOGIN)
    repo.commit()
    return repo


def clone(world, origin, user):
    machine = world.machine(user)
    machine.run("git", "clone", "-q", origin, "shop")
    return Repo(machine.folder / "shop", machine)


def with_a_port_of_its_own(repo):
    """For `knoot up`, which would take 7420 from other tests. Returns the aliases."""
    repo.call(private_relay.begin_record)
    return {f":{repo.call(local_relay.create, free_port()).port}": ":7420"}


def names_of(relay):
    return {relay.url: f"wss://{RELAY}/ws", relay.http: f"https://{RELAY}"}


def reader(name):
    guide = Reader(name)
    guide.aliases[str(SCRIPTS)] = "/home/ana/.local/bin"
    return guide


def agent(repo, job):
    session = repo.session(repo.machine.env["USER"])
    session.prompt(job)
    return session


@pytest.mark.journey
def test_the_readme_shows_what_the_demo_prints(world):
    """Its first line is run by test_packaging.py."""
    _, demo = shell_blocks("README.md")[0]
    machine, scratch = world.machine("ana"), world.place("tmp")
    output = machine.run("sh", "-c", demo, TMPDIR=str(scratch), COLUMNS="100").stdout
    with Reader("README.md") as readme:
        readme.sees(output)
        readme.sees(output)
    assert all(x in output for x in ("knoot blocks the edit", "bo wrote src/auth.js"))
    assert all(x in output for x in ("knoot tells cy", "knoot tells di", "Restored src/auth.js"))
    assert all(x in output for x in ('"(scripted) Almost.', "writer finished task docs"))
    assert not [*scratch.iterdir()] and not machine.home.exists()
    assert str(scratch) not in subprocess.check_output(["ps", "axww"], text=True)


@pytest.mark.processes
def test_working_alone(world):
    repo = shop(world)
    with reader("docs/guides/working-alone.md") as guide:
        guide.aliases |= with_a_port_of_its_own(repo)
        guide.follow(repo)
        assert repo.git("status", "--porcelain") == ""

        first = agent(repo, "Add token refresh to the login flow")
        first.edit(AUTH, REFRESH)
        second = agent(repo, "Log every failed login")
        guide.sees(second.claim(AUTH).refusal)
        guide.follow(repo)
        first.stop()
        guide.sees(eventually(lambda: second.step().context))

        guide.follow(repo)
        worktree = Repo(repo.root.with_name("sign-in"), repo.machine)
        second.edit("src/audit.js", 'import { login } from "./auth.js";\n\nlogin();\n')
        agent(worktree, "Rename login").edit(AUTH, LOGIN.replace("login", "signIn"))
        guide.sees(eventually(lambda: second.step().clash))
        guide.follow(repo)


def test_adding_a_team(world):
    relay, origin = world.relay(), shop(world).root
    ana, bo = clone(world, origin, "ana"), clone(world, origin, "bo")
    ana.git("-C", origin, "config", "receive.denyCurrentBranch", "ignore")
    with reader(name := "docs/guides/adding-a-team.md") as guide:
        guide.aliases |= names_of(relay)
        guide.follow(ana, typed=(typed := {f"https://{RELAY}": relay.http}))
        guide.follow(ana, typed=typed)
        assert ana.git("status", "--porcelain") == ""
        code = re.search(r"knt_\S+", guide.follow(ana))[0]
        guide.follow(bo, typed=typed | {"knt_...": code})

        agent(ana, "Add token refresh to the login flow").edit(AUTH)
        eventually(lambda: bo.held().get("ana"))
        guide.follow(bo)
        guide.sees(agent(bo, "Log every failed login").claim(AUTH).refusal)

        job, code = clone(world, origin, "ci"), ana.report("key", "add", "--label", "ci")["join"]
        exports = "\n".join(shell_blocks(name)[0]).replace(f"https://{RELAY}", relay.http)
        job.machine.env |= re.findall(r"export (\w+)=(.*)", exports.replace("knt_...", code))
        assert job.session("ci").claim(AUTH).refusal

        guide.follow(ana)
        bo.knoot("status", status=1)


def test_getting_work_back(world, team):
    repo = team.clone("ana")
    repo.write(AUTH, LOGIN)
    repo.write("clean.sh", "git reset -q --hard && git clean -fdq\n")
    repo.commit()
    first, second = agent(repo, "Add token refresh to the login flow"), agent(repo, "Tidy up")
    with reader("docs/guides/getting-work-back.md") as guide:
        first.edit(AUTH, f"{LOGIN}// TODO: refresh\n")
        first.edit(AUTH, REFRESH)
        repo.write("notes.md", notes := "Ask Bo about the token's lifetime.\n")
        assert second.ask("git reset --hard").refusal
        eventually(lambda: first.step().context)  # that the file is wanted
        second.run("sh clean.sh")
        guide.sees(eventually(lambda: first.step().context))
        guide.follow(repo)
        guide.follow(repo)
        assert [(repo.root / x).read_text() for x in (AUTH, "notes.md")] == [REFRESH, notes]
        guide.follow(repo)

        first.run("git switch -qc refresh && git commit -qam 'Add token refresh'")
        first.run("git switch -q main")
        commit = repo.git("rev-parse", "refresh")
        guide.sees(second.ask("git branch -D refresh").refusal)
        second.run("git branch -D refresh")
        second.run("git reflog expire --expire=now --all && git gc -q --prune=now")
        guide.follow(repo)
        assert repo.git("rev-parse", "refresh") == commit


@pytest.mark.processes
def test_hosting_a_relay(world):
    """With a private certificate, since no public one can be had here."""
    host, ana = Host(world), shop(world)
    with reader("docs/guides/hosting-a-relay.md") as guide:
        address = f"https://localhost:{host.port}"
        guide.aliases |= {str(host.root): "", f":{host.relay_port}": ":7420"}
        guide.aliases |= {address: f"https://{RELAY}", "localhost": RELAY}
        guide.aliases[f"wss://localhost:{host.port}"] = f"wss://{RELAY}"

        def provision(command):
            assert shlex.split(command) == ["sudo", "deploy/provision.sh", RELAY]
            return host.install().stdout

        guide.answer(provision)
        log = (host.root / "run/knoot-relay.service.log").read_text()
        path = re.search(r"https://localhost(/app/signup/\w+)", log)[1]
        typed = {f"https://{RELAY}/app/signup/...": address + path}
        guide.follow(ana, typed=typed, SSL_CERT_FILE=str(host.authority))


def test_troubleshooting(world):
    with reader("docs/troubleshooting.md") as page:
        repo = shop(world)
        page.aliases |= with_a_port_of_its_own(repo)
        hooks_do_not_run(world, page, repo)
        repo.commit()
        page.follow(repo)
        relay_is_out_of_reach(world, page)

        agent(repo, "Add token refresh to the login flow").edit(AUTH)
        page.follow(repo)
        page.sees(SANDBOX)
        repo.knoot("bot", "add", "ada", "--agent", "claude")
        page.follow(repo)


def hooks_do_not_run(world, page, repo):
    page.follow(repo, status=1)
    repo.knoot("up")
    codex = write_script(world.place("bin") / "codex", "exit 1")
    page.follow(repo, PATH=f"{codex.parent}{os.pathsep}{repo.machine.env['PATH']}")
    Repo(repo.machine.folder, None).write(".claude/settings.json", '{"disableAllHooks": true}')
    page.follow(repo, status=1)
    (repo.machine.folder / ".claude/settings.json").unlink()
    repo.knoot("off")
    page.follow(repo, status=1)
    repo.knoot("on")


def relay_is_out_of_reach(world, page):
    relay = world.relay(KNOOT_QUOTA_REPOS="1")
    owner = relay.call("/api/register", {"team": "acme", "email": "ana@example.com"})[1]
    team = Team(world, relay, owner)
    page.aliases |= names_of(relay)

    stranger = shop(world, "bo")  # it has no key, so it never dials this address
    stranger.configure(repo=team.repo_id, relay=f"wss://{RELAY}/ws", team="acme")
    page.sees(stranger.session("bo").start().for_person)

    page.aliases[closed := f"ws://127.0.0.1:{free_port()}/ws"] = f"wss://{RELAY}/ws"
    page.follow(team.clone("cy", url=closed), status=1)

    revoked, outside = team.clone("di"), team.clone("ed")
    team.api("DELETE", "members/di@example.com")
    page.follow(revoked, status=1)

    outside.session("ed").start()
    eventually(team.events)
    team.api("POST", "rooms", {"name": "payments"})
    team.api("PUT", f"repos/{team.repo_id}/room", {"room": "payments"})
    eventually(lambda: "no access" in outside.knoot("status", status=None).stdout)
    page.follow(outside, status=1)

    page.follow(team.clone("flo", repo="repo-second"), status=1)
