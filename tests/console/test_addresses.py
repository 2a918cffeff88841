"""Addresses as people type them, and what signing up with someone else's comes to."""

import re
from datetime import UTC, datetime

import pytest
from argon2 import PasswordHasher
from hypothesis import given
from hypothesis import strategies as st

from knoot.relay.storage import opening, schema
from knoot.relay.teams.addresses import for_mail, tidy
from tests.support import databases
from tests.support.databases import sql
from tests.support.mail_server import MailServer
from tests.support.web import PASSWORD, Person, new_address, text_of
from tests.support.world import eventually

pytestmark = pytest.mark.slow

JOSE = "jos\u00e9@b\u00fccher.example"
SPELLINGS = [
    f" {JOSE.upper()}. ",
    "jose\u0301@bu\u0308cher.example",
    "jos\u00e9@xn--bcher-kva.example",
    "\uff4aos\u00e9\uff20b\u00fccher\u3002example\u3002",
]
SQUATTERS = "the squatter's"


def opened_by(relay, address, password=PASSWORD):
    """The names of the teams that a password opens."""
    (person := Person(relay)).sign_in(address, password)
    return set(person.teams)


def invitation(team, address):
    return team.api("POST", "invitations", {"email": address})[1]["link"]


@pytest.mark.parametrize("typed", SPELLINGS)
def test_every_spelling_is_one_address(typed):
    assert tidy(typed) == JOSE


@given(st.text(min_size=1, max_size=6), st.text("aZ.-\u00df\u0130\u03a3\u0308\uff21", max_size=6))
def test_what_is_typed_finds_what_it_is_stored_as(name, host):
    assert tidy(stored := tidy(f"{name}@{host}x")) == stored


def test_mail_goes_to_a_domain_in_ascii():
    assert for_mail("ana@b\u00fccher.example") == "ana@xn--bcher-kva.example"


@databases.on_both
def test_each_place_that_takes_an_address_or_a_role_takes_it_as_typed(world):
    team = world.team(relay := world.relay())
    owner, (dotted, apart, coded, wide) = Person(relay).enter_with(team.key), SPELLINGS
    assert team.api("POST", "members", {"email": dotted, "role": " Admin"})[1]["email"] == JOSE
    assert [x["role"] for x in team.api("GET", "team")[1]["members"]] == ["owner", "admin"]
    assert owner.post("/app/members/role", email=wide, role="MEMBER").ok
    team.api("POST", "rooms", {"name": "vault"})
    assert team.api("PUT", "rooms/vault/members/jose%CC%81@xn--bcher-kva.example.")[0] == 200
    Person(relay).sign_up(apart, "own")
    Person(relay).post(owner.invite(coded, "Member"), password=PASSWORD)
    assert opened_by(relay, wide) == {"own", team.name}
    assert JOSE in relay.admin("key", apart, "--team", team.name).stdout
    assert "/app/reset/" in relay.admin("reset-password", dotted).stdout
    assert owner.post("/app/members/remove", email=apart).ok
    assert opened_by(relay, JOSE) == {"own"}


def test_what_is_no_address_is_refused_with_the_cause(team):
    for typed, cause in {
        "ana": "@-sign",
        "ana..b@example.com": "two periods",
        "ana@example..com": "two periods",
        "ana@-example.com": "hyphen",
        "a/b@example.com": "slash",
        "Ana <ana@example.com>": "display name",
    }.items():
        for route in ("members", "invitations", "register"):
            status, body = team.api("POST", route, {"email": typed, "team": "x"})
            assert (status, cause in body["error"]) == (400, True), body
    for typed in ("ana@localhost", "ana@corp.local", "ana@acme.test", "o'neil+x@example.com"):
        assert team.api("POST", "members", {"email": typed})[1]["email"] == typed


@databases.on_both
def test_all_that_an_earlier_relay_stored_keeps_working(world):
    stored = ["a..b@my_host", "dot@example.com.", "jose\u0301@xn--bcher-kva.example"]
    (relay := world.relay()).stop()
    relay.database = world.postgres.new_database() if world.postgres else world.folder / "old.db"
    with opening.reaching(str(relay.database)) as database:
        opening.create(database)
        schema.migrate(database, "0004")
    hashed, then = PasswordHasher().hash(PASSWORD), datetime.now(UTC).isoformat(" ")
    for x in stored:
        sql(relay, "INSERT INTO accounts VALUES (?, ?, ?, NULL, ?)", x, x, hashed, then)
        member = "INSERT INTO members VALUES (?, 'local', ?, 'member', ?, NULL, ?, NULL)"
        sql(relay, member, x, x, x, then)
    sql(relay, "INSERT INTO devices VALUES ('local', 'd', 'keyless', 'local', 'm', NULL)")
    relay.start()

    assert sql(relay, "SELECT key_id FROM devices") == [("operator",)]
    key = (relay.machine.home / "relay-token").read_text().strip()
    for address, typed in [
        *zip(stored, stored, strict=True),
        (stored[1], "dot@example.com"),
        (stored[2], JOSE),
    ]:
        assert opened_by(relay, typed) == {"local"}
        assert relay.call("/api/members", {"email": typed}, key)[1]["email"] == address
    team = world.team(relay)
    for address in stored:
        (person := Person(relay)).sign_in(address)
        link = invitation(team, address)
        assert "Accept the invitation" in person.get(link).text
        person.post(link)
        assert opened_by(relay, address) == {"local", team.name}


class TestWithNoMail:
    @pytest.fixture
    def address(self, relay):
        """One that someone else has signed up with."""
        self.squatter, address = Person(relay), new_address()
        assert self.squatter.sign_up(address, password=SQUATTERS).ok
        return address

    @pytest.mark.parametrize("way", ["invitation", "key", "sign-up"])
    def test_its_owner_gets_in_and_the_squatter_does_not(self, relay, team, address, way):
        owner, name = Person(relay), team.name
        if way == "invitation":
            owner.post(invitation(team, address), password=PASSWORD)
        elif way == "key":
            owner.enter_with(team.api("POST", "members", {"email": address})[1]["token"])
            owner.post("/app/account/first-password", password=PASSWORD)
        else:
            owner.sign_up(address, name := f"own {address}")
        assert (owner.team, opened_by(relay, address)) == (name, {name})
        assert opened_by(relay, address, SQUATTERS) == {address}
        assert name not in self.squatter.get("/app/account").text

    @databases.on_both
    def test_a_reset_takes_every_account_of_the_address(self, relay, team, address):
        Person(relay).post(invitation(team, address), password=PASSWORD)
        Person(relay).post(
            relay.admin("reset-password", address).stdout.strip(), password="a new one!"
        )
        assert opened_by(relay, address, "a new one!") == {team.name, address}
        assert (self.squatter.team, opened_by(relay, address, SQUATTERS)) == (None, set())

    def test_a_reset_does_not_lead_unwarned_into_the_squatters_team(self, relay, team, address):
        def reset():
            link = relay.admin("reset-password", address).stdout.strip()
            return text_of(Person(relay).post(link, password="a new one!"))

        Person(relay).post(invitation(team, address), password=PASSWORD)
        page = reset()
        assert ("someone else made it in your name" in page, team.name in page) == (True, True)
        assert "in your name" not in reset()

    def test_whoever_has_both_passwords_can_make_them_one(self, relay, team, address):
        (owner := Person(relay)).post(invitation(team, address), password=PASSWORD)
        change = "/app/account/password"
        assert owner.post(change, current=SQUATTERS, password="a new one!").status_code == 403
        assert owner.post(change, current=PASSWORD, password=SQUATTERS).ok
        assert opened_by(relay, address, SQUATTERS) == {team.name, address}

    def test_signing_up_is_no_way_to_guess_faster(self, world):
        eve = Person(relay := world.relay())
        Person(relay).sign_up("ana@example.com")
        tries = [
            eve.sign_up("ana@example.com" + "." * n, password=f"guess no {n}") for n in range(6)
        ]
        assert [x.status_code for x in tries] == [200] * 5 + [429]
        (ana := Person(relay)).http.headers["X-Forwarded-For"] = "192.0.2.1"
        ana.sign_in("ana@example.com")
        assert ana.team == "ana@example.com"


class TestWithMail:
    @pytest.fixture
    def relay(self, world):
        self.server = MailServer(world)
        url = f"smtp://127.0.0.1:{self.server.port}"
        return world.relay(KNOOT_SMTP_URL=url, KNOOT_PUBLIC_URL="http://knoot.example")

    def link(self, number):
        return re.search(r"/app/\w+/\w+", self.server.messages[number].get_content())[0]

    @databases.on_both
    def test_nothing_is_made_until_the_mailed_link_is_opened(self, relay):
        ana = Person(relay)
        assert "on its way to ana@example.com" in text_of(ana.sign_up("Ana@example.com.", "acme"))
        assert self.server.messages[0]["To"] == "ana@example.com"
        assert Person(relay).get(self.link(0)).ok  # a mail scanner
        assert (ana.team, opened_by(relay, "ana@example.com")) == (None, set())
        assert self.link(0).rpartition("/")[2] not in str(databases.dump(relay))
        ana.get(self.link(0))
        assert (ana.team, opened_by(relay, "ana@example.com")) == ("acme", {"acme"})
        assert ana.get(self.link(0)).status_code == 404

    def test_a_squatters_link_gives_the_squatter_nothing(self, relay):
        eve, ana = Person(relay), Person(relay)
        tries = [eve.sign_up("ana@example.com", "bait", SQUATTERS) for _ in range(4)]
        assert [x.status_code for x in tries] == [200] * 3 + [429]
        assert 'name="password"' in ana.get(self.link(0)).text
        ana.post(self.link(0), team="acme", password=PASSWORD)
        assert opened_by(relay, "ana@example.com") == {"acme"}
        assert (eve.team, opened_by(relay, "ana@example.com", SQUATTERS)) == (None, set())
        Person(relay).post("/app/forgot", email="\uff41na@example.com.")
        eventually(lambda: len(self.server.messages) == 4)
        assert self.server.messages[3]["To"] == "ana@example.com"

    def test_a_sign_up_that_cannot_be_mailed_says_so(self, relay):
        self.server.stop()
        refusal = Person(relay).sign_up("ana@example.com")
        assert (refusal.status_code, "No mail could be sent" in refusal.text) == (503, True)
