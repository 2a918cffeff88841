"""wss:// through Caddy with a CA of its own, and the warning where there is no TLS."""

import json
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tests.support.cable import Cable
from tests.support.caddy import Caddy
from tests.support.programs import program
from tests.support.world import eventually

pytestmark = pytest.mark.processes

AUTH = "src/auth.js"
WARNING = "is not encrypted, so anyone on the network can read the key"


@pytest.fixture
def front(world, relay):
    """The relay behind a certificate that no system trusts."""
    caddy = Caddy(world, [relay])
    return SimpleNamespace(url=caddy.http, ca=str(caddy.authority), caddy=caddy)


@pytest.fixture
def outsider(world, team):
    """Makes a repository that names a relay, on a machine with no key."""

    def make(url):
        repo = world.repository(world.machine("bo"))
        repo.configure(repo=team.repo_id, relay=url, team=team.name)
        repo.knoot("init", "--agent", "claude")
        return repo

    return make


def relay_line(repo, **options):
    return next(x for x in repo.report("status", **options)["checks"] if x["name"] == "relay")


def test_a_file_named_when_joining_serves_every_later_process(world, team, front, outsider, far):
    repo = outsider(front.url)
    refusal = repo.knoot("join", team.key, status=1).stderr
    assert "certificate is not trusted" in refusal and "Set SSL_CERT_FILE" in refusal
    assert not (repo.machine.home / "keys.json").exists()

    shutil.copy(front.ca, repo.root / "our ca.pem")
    assert (
        repo.knoot("join", team.key, "--relay", front.url, SSL_CERT_FILE="our ca.pem").stderr == ""
    )
    far.edit(AUTH)
    far.knoot("remember", "--name", "tokens", "They last an hour")
    assert repo.session("bo").claim(AUTH).refusal
    assert eventually(lambda: "an hour" in repo.knoot("recall").stdout)  # the daemon's HTTP calls
    assert "bo was refused" in repo.knoot("log").stdout
    assert WARNING not in (repo.machine.home / "daemon.log").read_text()

    world.callback((cable := Cable(front.caddy.port)).close)
    other = cable.url.replace("ws://127.0.0.1", "wss://localhost")  # the same certificate
    assert "not trusted" in repo.knoot("join", team.key, "--relay", other, status=1).stderr
    (repo.root / "our ca.pem").unlink()
    assert "our ca.pem cannot be read" in repo.knoot("log", status=1).stderr


def test_a_running_daemon_gains_the_file_from_status(world, team, front, far):
    repo = team.clone("bo", url=front.url.replace("https", "wss") + "/ws")
    repo.knoot("init", "--agent", "claude")
    far.edit(AUTH)
    heard = repo.session("bo").claim(AUTH)
    assert not heard.refusal and "`knoot status`" in heard.for_person
    line = relay_line(repo, status=1)
    assert "not trusted" in line["detail"] and "Set SSL_CERT_FILE" in line["fix"]

    pid, unrelated = repo.machine.pid(), world.place("certificates") / "empty.pem"
    unrelated.write_text("not one\n")
    line = relay_line(repo, status=1, SSL_CERT_FILE=str(unrelated))
    assert "empty.pem holds no certificate" in line["fix"]
    repo.knoot("status", status=None, SSL_CERT_FILE=front.ca)
    eventually(lambda: relay_line(repo, status=None)["level"] == "ok")
    assert repo.session("di").claim(AUTH).refusal
    assert repo.machine.pid() == pid

    repo.knoot("status", SSL_CERT_FILE=str(unrelated))  # which must not displace the right one
    assert "di was refused" in repo.knoot("log").stdout


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_daemon_trusts_what_the_hook_that_starts_it_does(team, front, outsider, far, variable):
    """SSL_CERT_DIR moves the system's store, which is how a test can add to it."""
    repo = outsider(front.url)
    repo.machine.starts_cold = True
    (store := repo.machine.folder / "store").mkdir()
    shutil.copy(front.ca, store / "ca.pem")
    repo.machine.run(program("openssl"), "rehash", store)
    far.edit(AUTH)
    job = repo.session("ci")
    job.variables |= {"KNOOT_TOKEN": team.key, "KNOOT_RELAY_URL": front.url}
    assert not job.claim("src/auth.js").refusal
    repo.machine.kill()
    job.variables[variable] = "store/ca.pem" if variable == "SSL_CERT_FILE" else "store"
    assert eventually(lambda: job.claim(AUTH).refusal)


def test_register_keeps_the_file_too(world, team, front):
    machine, arguments = world.machine(), (f"{team.name}-2", "a@example.com", "--relay", front.url)
    assert "not trusted" in machine.knoot("register", *arguments, status=1).stderr
    machine.knoot("register", *arguments, SSL_CERT_FILE=front.ca)
    assert "a@example.com" in machine.knoot("member", "ls").stdout


def with_the_certificate_of(world, caddy):
    """A server that shows it whatever name is asked for, which Caddy does not. Returns its URL."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(
        *(next(caddy.machine.folder.rglob(f"localhost.{kind}")) for kind in ("crt", "key"))
    )
    listener = world.enter_context(socket.create_server(("127.0.0.1", 0)))

    def shake_hands():
        with suppress(OSError):
            while plain := listener.accept()[0]:
                with suppress(ssl.SSLError, ConnectionError):
                    context.wrap_socket(plain, server_side=True).close()

    threading.Thread(target=shake_hands, daemon=True).start()
    return f"https://127.0.0.1:{listener.getsockname()[1]}"


def test_other_failures_of_tls_have_their_own_fixes(world, team, front):
    def complaint(url):
        arguments = ("join", team.key, "--relay", url)
        return world.machine().knoot(*arguments, status=1, SSL_CERT_FILE=front.ca).stderr

    by_number = front.url.replace("localhost", "127.0.0.1")
    for url in (by_number, with_the_certificate_of(world, front.caddy)):
        assert "by the name that its certificate is for" in complaint(url)
    assert "does not speak TLS" in complaint(f"https://127.0.0.1:{team.relay.port}")


def elsewhere(port):
    """knoot takes this spelling for another machine's name, but it leads to loopback."""
    return f"http://127.1:{port}"


@pytest.mark.parametrize("command", ["join knt_x", "register acme a@example.com", "member ls"])
def test_the_warning_comes_before_anything_is_sent(world, command):
    listener = world.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(60)
    machine, url = world.machine(), elsewhere(listener.getsockname()[1])
    said = machine.folder / "stderr"
    process = subprocess.Popen(
        ["knoot", *command.split(), "--relay", url],
        env=machine.env | {"KNOOT_TOKEN": "knt_x", "KNOOT_RELAY_URL": url},
        stderr=world.enter_context(said.open("w")),
    )
    with process, listener.accept()[0]:
        assert WARNING in said.read_text()


@pytest.mark.parametrize("is_elsewhere", [True, False])
def test_only_a_key_for_another_machine_is_warned_of(team, outsider, far, is_elsewhere):
    repo = outsider(url := elsewhere(team.relay.port) if is_elsewhere else team.relay.url)
    assert repo.knoot("join", team.key, "--relay", url).stderr.count(WARNING) == is_elsewhere
    far.edit(AUTH)
    assert repo.session("bo").claim(AUTH).refusal
    assert (repo.machine.home / "daemon.log").read_text().count(WARNING) == is_elsewhere
    log = repo.knoot("log", "--json")
    assert json.loads(log.stdout) and log.stderr.count(WARNING) == is_elsewhere
    line = relay_line(repo)
    assert line["level"] == ("warn" if is_elsewhere else "ok")
    assert ("unencrypted" in line["detail"]) == is_elsewhere
