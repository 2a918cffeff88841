"""Reaching a relay through a proxy, and what is said when the way is barred."""

import errno
import os
import ssl
import sys

import pytest
import trustme

from knoot.core.address import RelayAddress
from knoot.machine import proxies, relay_api
from tests.support.stand_in_proxy import StandInProxy

AUTH = "src/auth.js"
HOST = "relay.invalid"  # only the proxy knows the way there


@pytest.fixture
def set_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def set_all(line):
        for setting in line.split(";"):
            monkeypatch.setenv(*setting.split("=", 1))

    return set_all


@pytest.mark.parametrize(
    ("variables", "relay", "proxy"),
    [
        ("http_proxy=gate:3128", "http://r.corp", "http://gate:3128"),
        ("HTTPS_PROXY= gate:3128 ", "https://r.corp", "http://gate:3128"),
        ("http_proxy=gate:3128", "https://r.corp", None),
        ("ALL_PROXY=socks5://gate", "https://r.corp", "socks5://gate:1080"),
        ("all_proxy=socks://[fd00::1]:9/", "http://r.corp", "socks://[fd00::1]:9"),
        ("ALL_PROXY=socks5://a;https_proxy=b:1", "https://r.corp", "http://b:1"),
        ("ALL_PROXY=socks5://a;https_proxy=", "https://r.corp", "socks5://a:1080"),
        ("ALL_PROXY=me:p@ss@gate:1", "https://r.corp", "http://me:p%40ss@gate:1"),
        ("ALL_PROXY=gate:1", "localhost:7420", None),
        ("ALL_PROXY=gate:1;NO_PROXY=x, .corp", "https://r.corp", None),
        ("ALL_PROXY=gate:1;NO_PROXY=*.corp", "https://r.corp", None),
        ("ALL_PROXY=gate:1;no_proxy=x,*", "https://r.corp", None),
        ("ALL_PROXY=gate:1;NO_PROXY=r.corp:443", "https://r.corp", None),
        ("ALL_PROXY=gate:1;NO_PROXY=r.corp:8443,orp", "https://r.corp", "http://gate:1"),
        ("ALL_PROXY=gate:1;NO_PROXY=10.0.0.0/8", "http://10.1.2.3:7420", None),
        ("ALL_PROXY=gate:1;NO_PROXY=10.0.0.0/24", "http://10.1.2.3:7420", "http://gate:1"),
    ],
)
def test_which_proxy_is_used(set_variables, variables, relay, proxy):
    set_variables(variables)
    chosen = proxies.for_relay(RelayAddress.parse(relay))
    assert (chosen and chosen.url) == proxy


@pytest.mark.processes
@pytest.mark.parametrize(
    ("scheme", "variable", "value"),
    [
        ("ws", "ALL_PROXY", "socks5://me:p%40ss@{}"),
        ("wss", "ALL_PROXY", "socks5://me:p%40ss@{}"),
        ("ws", "http_proxy", "me:p%40ss@{}"),
        ("wss", "HTTPS_PROXY", "me:p%40ss@{}"),
    ],
)
def test_commands_and_the_daemon_go_through_the_proxy(world, team, far, scheme, variable, value):
    repo, front = team.clone("bo", url=f"{scheme}://{HOST}/ws", team=team.name), None
    if scheme == "wss":
        authority, front = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(HOST).configure_cert(front)
        authority.cert_pem.write_to_path(file := repo.machine.folder / "ca.pem")
        repo.machine.env["SSL_CERT_FILE"] = str(file)
    proxy = world.enter_context(StandInProxy(team.relay.port, "me:p@ss", front))
    repo.machine.env[variable] = value.format(proxy.address)
    far.edit(AUTH)
    assert "held by cy" in repo.session("bo").claim(AUTH).refusal
    assert "bo was refused" in repo.knoot("log").stdout
    assert proxy.asked_for == {f"{HOST}:{443 if front else 80}"}

    wrong = {variable: repo.machine.env[variable].replace("p%40ss", "hunter2")}
    error = repo.knoot("log", status=1, **wrong).stderr
    assert f"through the proxy {proxy.address}" in error and "hunter2" not in error
    if front:
        assert "not trusted" in repo.knoot("log", status=1, SSL_CERT_FILE="").stderr


def test_a_proxy_that_makes_no_sense_is_named_without_its_password(team):
    repo = team.clone("bo", url=f"wss://{HOST}/ws", team=team.name)
    repo.machine.env["ALL_PROXY"] = "gopher://me:hunter2@127.0.0.1:1"
    repo.session("bo").start()
    said = repo.knoot("status", status=1).stdout, repo.knoot("log", status=1).stderr
    assert all("all_proxy is not like http://host:port" in x for x in said)
    assert "hunter2" not in "".join(said) + (repo.machine.home / "daemon.log").read_text()


@pytest.mark.parametrize("words", ["No route to host", "Connect call failed ('10.1.2.3', 80)"])
@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_a_mac_that_finds_no_route_is_told_of_the_permission(
    monkeypatch, set_variables, platform, words
):
    set_variables("no_proxy=*")
    monkeypatch.setattr(sys, "platform", platform)
    relay = RelayAddress.parse("http://10.1.2.3")

    def fix(error):
        return relay_api.how_to_reach(relay, relay_api.diagnose(relay, error)[0])

    assert ("Local Network" in fix(OSError(errno.EHOSTUNREACH, words))) == (platform == "darwin")
    assert "Local Network" not in fix(TimeoutError())


def test_a_login_with_a_slash_is_not_taken_for_the_proxys_host(monkeypatch):
    relay = RelayAddress.parse("https://relay.example.com")
    monkeypatch.setenv("https_proxy", "http://ana:12/x@proxy:3128")
    monkeypatch.setenv("no_proxy", "other.example")
    with pytest.raises(proxies.BadProxy, match="https_proxy is not like"):
        proxies.for_relay(relay)
    monkeypatch.setenv("no_proxy", "example.com.")
    assert proxies.for_relay(relay) is None
