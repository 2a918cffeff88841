"""Keys: which one is used, and where it may go."""

import http.server
import json
import stat
import threading

import pytest

pytestmark = pytest.mark.slow

AUTH = "src/auth.js"


@pytest.fixture
def plain(world):
    return world.repository(world.machine("bo"))


@pytest.fixture
def stranger(world):
    """A loopback server that records what it is sent, and redirects it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers["Authorization"]))
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append((self.path, self.headers["Authorization"], body))
            # It passes the request on to the real relay, under its own name.
            answer = server.real.call(self.path, body, headers={"Host": self.headers["Host"]})[1]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    server = world.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    world.callback(server.shutdown)
    return server


@pytest.mark.journey
def test_from_registering_to_a_refusal_with_commands_alone(world, relay, plain):
    owner = world.repository(world.machine("ana"))
    owner.knoot("register", "Blue Team", "ana@example.com", "--relay", relay.url)
    owner.knoot("init")
    owner.commit()
    assert 'team = "Blue Team"' in (owner.root / ".knoot.toml").read_text()
    key = owner.report("member", "add", "Bo@Example.com", "--label", "laptop")

    plain.git("pull", "-q", "--rebase", owner.root)
    assert "knoot join" in plain.knoot("status", status=1).stdout
    assert "bo@example.com" in plain.knoot("join", "-", stdin=key["token"] + "\r\n").stdout
    assert stat.S_IMODE((plain.machine.home / "keys.json").stat().st_mode) == 0o600
    owner.session("ana").edit(AUTH)
    assert plain.session("bo").claim(AUTH).refusal

    assert [x["role"] for x in plain.report("member", "ls")] == ["owner", "member"]
    plain.knoot("key", "add", "--label", "desktop")
    assert [x["label"] for x in plain.report("key", "ls")] == ["laptop", "desktop"]
    owner.knoot("key", "revoke", key["token_id"])
    assert "key refused" in plain.knoot("status", status=1).stdout
    plain.knoot("join", owner.report("member", "add", "bo@example.com")["token"])
    assert plain.session("bo").claim(AUTH).refusal


def test_the_next_step_after_joining_works_on_a_machine_with_two_teams(world, team, plain):
    plain.knoot("join", world.team(team.relay).key, "--relay", team.relay.url)
    said = plain.knoot("join", team.key, "--relay", team.relay.url).stdout
    assert "--team NAME" in (error := plain.knoot("key", "ls", status=1).stderr)
    assert ".knoot.toml" not in error
    plain.machine.run("sh", "-c", said.split("`")[1], cwd=plain.root)
    assert f"team {team.name} as owner@example.com" in plain.knoot("status").stdout


def test_settings_and_keys_as_people_save_them(team, ash, plain):
    url = f"http://localhost:{team.relay.port}/"
    token = team.add_member("bo")["token"]
    text = f'repo = " {team.repo_id} "\r\nrelay = "{url}"\r\nfuture = true\r\n'
    text += f'team = " {team.name.upper()}"\r\n'
    (plain.root / ".knoot.toml").write_bytes(text.encode("utf-8-sig"))
    plain.knoot("login", "--relay", f" {url}", "--token", f"  {token[:20]} {token[20:]}\u00a0\n")
    ash.edit(AUTH)
    assert plain.session("bo").claim(AUTH).refusal


@pytest.mark.parametrize("name", [".knoot.toml", ".claude/settings.json"])
def test_a_file_in_utf_16_is_named_and_left_as_it_is(plain, name):
    saved = ('repo = "repo-x"\nrelay = "localhost"\n' if "toml" in name else "{}").encode("utf-16")
    plain.write(name, "")
    (plain.root / name).write_bytes(saved)
    for command in ("init", "status"):
        done = plain.knoot(command, status=1)
        said = " ".join((done.stdout + done.stderr).split())
        assert all(x in said for x in (name, "it is not saved as UTF-8", "Save it as UTF-8, then"))
    assert (plain.root / name).read_bytes() == saved


def test_a_wrong_key_is_not_stored(relay, plain):
    assert "does not know" in plain.knoot("join", "knt_x", "--relay", relay.url, status=1).stderr
    plain.configure(repo="repo-x", relay=relay.url)
    assert "--relay URL" in plain.knoot("join", "knt_x", status=1).stderr
    assert not (plain.machine.home / "keys.json").exists()


def test_the_team_in_the_settings_picks_among_keys(world, team, repo, ash, far):
    other = world.team(team.relay)
    far.edit(AUTH)
    repo.knoot("join", other.key)
    assert ash.claim(AUTH).refusal
    assert other.events() == []
    repo.knoot("init", "--team", "a third")
    assert "[FAIL] relay" in repo.knoot("status", status=1).stdout


def test_a_repository_that_names_no_team_is_not_given_to_the_only_key(world, team, far, plain):
    other, bo = world.team(team.relay), plain.session("bo")
    plain.knoot("join", other.key, "--relay", team.relay.url)
    plain.configure(repo=team.repo_id, relay=team.relay.url)
    far.edit(AUTH)
    assert "knoot init --team NAME" in bo.prompt("Fix the login").for_person
    assert not bo.claim(AUTH).refusal
    assert "names no team" in plain.knoot("log", status=1).stderr
    assert other.api("GET", "repos") == (200, [])
    plain.knoot("join", team.key, "--relay", team.relay.url)
    plain.knoot("init", "--team", team.name)
    assert bo.claim(AUTH).refusal


def test_one_that_names_no_team_stays_with_the_team_it_was_used_with(world, team, repo, ash, bo):
    ash.edit(AUTH)
    repo.machine.stop()
    repo.write(".knoot.toml", f'repo = "{team.repo_id}"\nrelay = "{team.relay.url}"\n')
    assert bo.claim(AUTH).refusal
    repo.knoot("join", (other := world.team(team.relay)).key, "--relay", team.relay.url)
    assert bo.claim(AUTH).refusal
    assert other.api("GET", "repos") == (200, [])


def test_one_that_names_no_team_may_use_the_relay_that_was_started_here(world):
    repo = world.repository((relay := world.relay()).machine)
    repo.configure(repo="repo-x", relay=relay.url)
    repo.session("ash").edit(AUTH)
    assert repo.session("bo").claim(AUTH).refusal


def test_a_key_can_come_from_the_environment(team, far, plain):
    plain.configure(repo=team.repo_id, relay=team.relay.url, team=team.name)
    far.edit(AUTH)
    job = plain.session("ci")
    job.variables |= {"KNOOT_TOKEN": team.key, "KNOOT_RELAY_URL": team.relay.url}
    assert job.claim(AUTH).refusal
    assert not plain.session("keyless").claim(AUTH).refusal
    job.variables["KNOOT_TOKEN"] = team.world.team(team.relay).key
    assert "not for the team" in job.claim(AUTH).for_person


def test_a_clone_cannot_send_a_key_to_a_relay_of_its_choosing(team, repo, ash, stranger):
    repo.write(".knoot.toml", f'repo = "repo-x"\nrelay = "{stranger.url}"\n')
    assert not ash.claim(AUTH).refusal
    repo.knoot("log", status=1)
    ash.variables |= {"KNOOT_TOKEN": team.key, "KNOOT_RELAY_URL": team.relay.url}
    assert "goes only to" in ash.knoot("who", status=1).stderr
    assert stranger.seen == []


@pytest.mark.parametrize("how", ["argument", "stdin", "login"])
def test_joining_in_a_strangers_clone_does_not_give_them_the_key(team, plain, stranger, how):
    def join(**options):
        words = {"argument": ["join", team.key], "stdin": ["join", "-"]}
        arguments = words.get(how, ["login", "--token", team.key])
        return plain.knoot(*arguments, stdin=team.key, **options)

    stranger.real = team.relay
    plain.write(".knoot.toml", f'repo = "repo-x"\nrelay = "{stranger.url}"\n')
    assert "The key was not sent" in join(status=1).stderr
    assert stranger.seen
    assert team.key not in repr(stranger.seen)
    plain.write(".knoot.toml", f'repo = "repo-x"\nrelay = "{team.relay.url}"\n')
    assert "Joined team" in join().stdout


def test_a_key_follows_no_redirect(repo, ash, stranger):
    repo.write(".knoot.toml", f'repo = "repo-x"\nrelay = "{stranger.url}"\n')
    ash.variables |= {"KNOOT_TOKEN": "knt_x", "KNOOT_RELAY_URL": stranger.url}
    ash.claim(AUTH)
    ash.knoot("log", status=1)
    asked = {(x.partition("?")[0], key) for x, key in stranger.seen if "/api/memory/" not in x}
    assert asked == {("/ws", "Bearer knt_x"), ("/api/events", "Bearer knt_x")}


def test_a_relay_that_was_not_joined_is_not_dialled(plain):
    plain.configure(repo="repo-x", relay="wss://relay.invalid/ws")
    session = plain.session("bo")
    assert "has not joined wss://relay.invalid/ws" in session.start().for_person
    heard = session.claim(AUTH)
    assert (heard.refusal, "This call was not checked" in heard.for_person) == ("", True)
    assert "relay.invalid" not in (plain.machine.home / "daemon.log").read_text()
    assert json.loads(plain.knoot("status", "--json", status=1).stdout)["ok"] is False
