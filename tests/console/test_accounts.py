"""Signing up, in and out; invitations and other one-time links."""

import html
import re

import pytest

from tests.support import databases
from tests.support.databases import sql
from tests.support.mail_server import MailServer
from tests.support.web import PASSWORD, Person, new_address, text_of
from tests.support.world import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def ana(relay):
    person = Person(relay)
    person.email = new_address()
    assert person.sign_up(person.email).url.endswith("/app/start")
    return person


def expire(relay, table, condition, *values):
    sql(relay, f"UPDATE {table} SET expires = '2001-01-01' WHERE {condition}", *values)


def test_signing_out_and_in(relay, ana):
    thief = Person(relay)
    thief.http.cookies.update(ana.http.cookies)
    assert thief.team == ana.team == ana.email
    ana.post("/app/signout")
    assert thief.team is ana.team is None
    assert "next=%2Fapp%2Fkeys" in ana.get("/app/keys").url
    signed_in = ana.post(
        "/app/signin", email=f" {ana.email.upper()} ", password=PASSWORD, to="/app/keys"
    )
    assert signed_in.url.endswith("/app/keys")


def test_signing_in_leads_to_the_page_that_was_asked_for(relay, ana):
    wanted, returning = "/app/repos/repo-x?file=docs%2Fa+b%26c.md&person=bo", Person(relay)
    to = html.unescape(re.search(r'name="to" value="([^"]*)"', returning.get(wanted).text)[1])
    signed_in = returning.post("/app/signin", email=ana.email, password=PASSWORD, to=to)
    assert signed_in.url == relay.http + wanted


@pytest.mark.parametrize(
    "to", ["//evil.example", "https://evil.example", "/app/\\evil", "/api/team", "/app?\r\nA: b"]
)
def test_sign_in_leads_only_into_the_console(ana, to):
    fields = {"csrf": ana.form_token(), "email": ana.email, "password": PASSWORD, "to": to}
    response = ana.request("POST", "/app/signin", data=fields, allow_redirects=False)
    assert response.headers["Location"] == "/app"


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"password": "short"}, "at least 8"),
        ({"email": "nobody"}, "address"),
        ({"team": " "}, "`team` is not valid"),
    ],
)
def test_a_bad_sign_up_says_why_and_keeps_what_was_typed(relay, fields, why):
    fields = {"email": new_address(), "team": "Kept & shown", "password": PASSWORD} | fields
    response = Person(relay).post("/app/signup", **fields)
    assert (response.status_code, why in text_of(response)) == (400, True)
    assert f'value="{fields["email"]}"' in response.text


def test_signing_up_with_an_address_opens_none_of_its_teams(relay, ana):
    stranger = Person(relay)
    stranger.sign_up(ana.email.upper(), team := new_address("other"), "another one")
    assert stranger.teams == [team]
    assert team not in ana.get("/app/account").text


def test_cookies_and_headers(relay, ana):
    for headers, is_secure in (({}, False), ({"X-Forwarded-Proto": "https"}, True)):
        fields = {"csrf": ana.form_token(), "email": ana.email, "password": PASSWORD}
        response = ana.request(
            "POST", "/app/signin", data=fields, headers=headers, allow_redirects=False
        )
        cookie = response.headers["Set-Cookie"]
        assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "Secure" in cookie) == (
            True,
            True,
            is_secure,
        )
    for path in ("/", "/status", "/app/signin", "/app/nothing"):
        policy = ana.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


def test_a_forged_form_changes_nothing(relay, ana):
    good = ana.form_token()
    for token, headers in (
        ("", {}),
        (Person(relay).form_token(), {}),
        (good, {"Sec-Fetch-Site": "same-site"}),
    ):
        response = ana.request(
            "POST", "/app/keys", data={"csrf": token, "label": "x"}, headers=headers
        )
        assert response.status_code == 403
    assert "No keys yet" in ana.get("/app/keys").text
    assert ana.request("POST", "/app/keys", data={"csrf": good, "label": "x"}).ok


def test_sign_in_is_throttled_and_reveals_no_address(world):
    relay = world.relay()
    Person(relay).sign_up("ana@example.com")
    answers = []
    for address in ("ana@example.com", "zed@example.com"):
        guesser = Person(relay)
        tries = [guesser.sign_in(address, "wrong guess") for _ in range(6)]
        answers.append([(x.status_code, re.sub(r"\d+", "", text_of(x))) for x in tries])
    assert answers[0] == answers[1]
    assert [status for status, _ in answers[0]] == [401] * 5 + [429]
    assert Person(relay).sign_in("ana@example.com").status_code == 429

    reset = relay.machine.knoot(
        "admin", "reset-password", "ana@example.com", "--db", relay.database
    )
    Person(relay).post(reset.stdout.strip(), password="a new one!")
    assert Person(relay).sign_in("ana@example.com", "a new one!").ok
    assert Person(relay).sign_in("zed@example.com").status_code == 429


def test_changing_the_password_ends_other_sessions(relay, ana):
    elsewhere = Person(relay)
    elsewhere.sign_in(ana.email)
    assert (
        ana.post("/app/account/password", current="wrong", password="a new one!").status_code == 403
    )
    assert elsewhere.team
    assert (
        "is changed"
        in ana.post("/app/account/password", current=PASSWORD, password="a new one!").text
    )
    assert (ana.team, elsewhere.team) == (ana.email, None)
    assert elsewhere.sign_in(ana.email).status_code == 401
    assert elsewhere.sign_in(ana.email, "a new one!").ok


@pytest.mark.parametrize("how", ["change", "reset"])
def test_a_new_password_ends_the_sign_ins_made_from_keys(relay, team, ana, how):
    keys = [ana.mint_key()]
    ana.post("/app/account/teams", team=f"second {ana.email}")
    keys.append(ana.mint_key())
    browsers = [Person(relay).enter_with(key) for key in keys]
    link = relay.call("/api/console-link", {}, keys[0])[1]["link"]
    colleague = relay.call("/api/members", {"email": new_address()}, keys[0])[1]["token"]
    unlinked = team.api("POST", "members", {"email": ana.email})[1]["token"]
    others = [Person(relay).enter_with(key) for key in (colleague, unlinked)]
    assert all(x.team for x in browsers)
    if how == "change":
        done = ana.post("/app/account/password", current=PASSWORD, password="a new one!")
    else:
        reset = relay.admin("reset-password", ana.email, KNOOT_PUBLIC_URL=relay.http).stdout
        done = ana.post(reset.strip(), password="a new one!")
    assert "signed out everywhere else" in done.text
    assert ([x.team for x in browsers], Person(relay).get(link).status_code) == ([None, None], 404)
    assert all(x.team for x in (ana, *others, Person(relay).enter_with(keys[0])))


def test_an_address_cannot_make_the_page_claim_anything(ana):
    assert text_of(ana.get("/app/account?changed=1&merged=1")) == text_of(ana.get("/app/account"))


def test_a_refusal_leaves_the_form_to_the_script(relay):
    fields = {"email": new_address(), "password": PASSWORD}
    (person := Person(relay)).http.headers["HX-Request"] = "true"
    refusal = person.post("/app/signin", **fields)
    assert (refusal.status_code, "do not match" in refusal.text) == (401, True)
    assert "<form" not in refusal.text


def test_switching_between_teams(ana):
    stale_token = ana.form_token()
    ana.post("/app/account/teams", team=f"second {ana.email}")
    assert ana.team == f"second {ana.email}"
    assert (
        ana.request("POST", "/app/keys", data={"csrf": stale_token, "label": "x"}).status_code
        == 403
    )
    first = re.search(r'name="team" value="(\w+)"', ana.get("/app/account").text)[1]
    assert ana.post("/app/account/switch", team="local").status_code == 404
    ana.post("/app/account/switch", team=first)
    assert ana.team == ana.email


class TestInvitations:
    def test_one_works_once(self, relay, ana):
        link, bo = ana.invite(address := new_address("bo"), "admin"), Person(relay)
        assert address in bo.get(link).text
        bo.post(link, password=PASSWORD, email="ignored@example.com")
        assert bo.team == ana.team
        caller = relay.call("/api/whoami", key=bo.mint_key())[1]
        assert (caller["email"], caller["role"]) == (address, "admin")
        assert Person(relay).post(link, password=PASSWORD).status_code == 404

    def test_it_works_only_for_its_address(self, relay, ana):
        bo, eve, address = Person(relay), Person(relay), new_address("bo")
        bo.sign_up(address)
        eve.sign_up(new_address("eve"))
        link = ana.invite(f" {address.upper()}")
        assert eve.post(link).status_code == 403
        bo.post(link)
        assert bo.team == ana.team != eve.team

    def test_it_expires_and_can_be_withdrawn(self, relay, ana):
        old, withdrawn = ana.invite(address := new_address()), ana.invite(new_address())
        expire(relay, "invitations", "email = ?", address)
        ana.post(
            "/app/invitations/withdraw",
            invitation=re.search(r"inv_\w+", ana.get("/app/members").text)[0],
        )
        assert [Person(relay).get(link).status_code for link in (old, withdrawn)] == [404, 404]

    def test_it_is_no_way_up_for_an_admin(self, relay, team):
        admin = team.add_member("admin", "admin")["token"]
        for body in ({"email": "owner@example.com"}, {"email": "x@example.com", "role": "owner"}):
            assert team.api("POST", "invitations", body, admin)[0] == 403
        address = new_address()
        link = team.api("POST", "invitations", {"email": address}, admin)[1]["link"]
        assert team.api("POST", "members", {"email": address, "role": "owner"})[0] == 409
        team.api("POST", "members", {"email": address})
        team.api("PUT", f"members/{address}/role", {"role": "owner"})
        assert Person(relay).post(link, password=PASSWORD).status_code == 404

    @pytest.mark.parametrize(("role", "status"), [("owner", 403), ("admin", 200)])
    def test_only_who_could_withdraw_it_can_replace_it(self, relay, team, role, status):
        admin, person = team.add_member("admin", "admin")["token"], {"email": new_address()}
        link = team.api("POST", "invitations", person | {"role": role})[1]["link"]
        for route in ("invitations", "members"):
            for body in (person, person | {"role": "member"}):
                assert team.api("POST", route, body, admin)[0] == status
        assert Person(relay).get(link).ok == (status == 403)

    def test_its_page_names_the_role_that_it_gives(self, relay, team):
        person, bo = {"email": new_address()}, Person(relay)
        link = team.api("POST", "invitations", person | {"role": "admin"})[1]["link"]
        assert team.api("POST", "members", person | {"role": "member"})[0] == 409
        key = team.api("POST", "members", person)[1]["token"]
        assert "as an admin" in bo.get(link).text
        assert bo.post(link, password=PASSWORD).ok
        assert relay.call("/api/whoami", key=key)[1]["role"] == "admin"

    def test_it_ends_with_its_senders_role(self, relay, team):
        admin = team.add_member("admin", "admin")["token"]
        link = team.api("POST", "invitations", {"email": new_address()}, admin)[1]["link"]
        assert Person(relay).get(link).ok
        team.api("DELETE", "members/admin@example.com")
        assert Person(relay).get(link).status_code == 404


class TestSigningInWithAKey:
    def test_a_link_works_once_and_not_for_long(self, relay, team, repo):
        link, late = repo.knoot("console").stdout.strip(), repo.report("console")["link"]
        first, second = Person(relay), Person(relay)
        first.get(link)
        assert "knoot console" in second.get(link).text
        expire(
            relay, "passes", "kind = 'sign-in link' AND key_id = ?", team.keys["ash"]["token_id"]
        )
        second.get(late)
        assert (first.team, second.team) == (team.name, None)

    def test_adding_a_strangers_address_does_not_make_you_them(self, relay, team, ana):
        key = team.api("POST", "members", {"email": ana.email})[1]["token"]
        eve = Person(relay).enter_with(key)
        assert team.name not in ana.get("/app/account").text
        eve.post("/app/account/first-password", password="eve's choice")
        assert (
            eve.post("/app/account/password", current="", password="eve's choice").status_code
            == 403
        )
        eve.sign_in(ana.email, "eve's choice")
        assert eve.teams == [team.name]
        assert team.name not in ana.get("/app/account").text

    def test_it_reaches_that_keys_team_only(self, relay, ana):
        by_key = Person(relay).enter_with(ana.mint_key())
        ana.post("/app/account/teams", team=(second := f"second {ana.email}"))
        [[team_id]] = sql(relay, "SELECT id FROM teams WHERE name = ?", second)
        assert by_key.post("/app/account/switch", team=team_id).status_code == 403
        assert second not in by_key.get("/app/account").text

    def test_signing_up_later_does_not_inherit_a_membership(self, relay, team):
        team.api("POST", "members", {"email": (address := new_address())})
        assert team.name not in (squatter := Person(relay)).sign_up(address).text
        assert team.name not in squatter.get("/app/account").text


@pytest.mark.parametrize(
    ("variables", "status"),
    [({"KNOOT_REGISTRATION": "first"}, 403), ({"KNOOT_REGISTER_PER_HOUR": "1"}, 429)],
)
def test_the_form_and_the_api_share_their_limits_and_invitations_have_none(
    world, variables, status
):
    relay = world.relay(KNOOT_RELAY_TOKEN="t", **variables)
    ana, bo = Person(relay), Person(relay)
    assert ana.enter_with("t").sign_up("ana@example.com").ok
    assert bo.sign_up("bo@example.com").status_code == status
    assert ana.post("/app/account/teams", team="more").status_code == status
    assert relay.call("/api/register", {"team": "x", "email": "x@example.com"})[0] == status
    bo.post(ana.invite("bo@example.com"), password=PASSWORD)
    assert bo.team == "ana@example.com"


def test_the_operator_can_reset_a_password(relay, ana):
    assert "knoot admin reset-password" in ana.get("/app/forgot").text
    command = ["admin", "reset-password", "--db", relay.database]
    assert "No account" in relay.machine.knoot(*command, "who@example.com", status=1).stderr
    link = relay.machine.knoot(
        *command, ana.email.upper(), KNOOT_PUBLIC_URL=relay.http
    ).stdout.strip()
    returning = Person(relay)
    assert returning.post(link, password="short").status_code == 400
    returning.post(link, password="a new one!")
    assert (returning.team, ana.team) == (ana.email, None)
    assert Person(relay).post(link, password="yet another").status_code == 404


def test_the_operators_links_name_the_relay(world):
    relay = world.relay()
    Person(relay).sign_up("ana@example.com", "acme")

    def printed(**variables):
        return [
            relay.machine.knoot("admin", *x, "ana@example.com", "--db", relay.database, **variables)
            for x in (["reset-password"], ["key", "--team", "acme"])
        ]

    for done in printed():
        assert relay.http in done.stdout
        assert "this machine only" in done.stdout + done.stderr
    relay.shut_down()
    relay.variables["KNOOT_PUBLIC_URL"] = "knoot.example"
    relay.start()
    for done in printed():
        assert "https://knoot.example" in done.stdout
        assert "this machine only" not in done.stdout + done.stderr
    assert all("https://b.example" in x.stdout for x in printed(KNOOT_PUBLIC_URL="b.example"))


def test_with_smtp_links_go_by_mail_and_only_there(world):
    server = MailServer(world)
    mailbox, url = server.messages, f"smtp://127.0.0.1:{server.port}"
    relay = world.relay(KNOOT_SMTP_URL=url, KNOOT_PUBLIC_URL="knoot.example")

    def path_in(message):
        return re.search(r"https://knoot\.example(/app/\w+/\w+)", message.get_content())[1]

    def visitor():
        """As if TLS ended at a proxy: its cookies are Secure, and this connection is not."""
        person = Person(relay)
        person.http.hooks["response"].append(
            lambda reply, **_: person.http.headers.update(
                {
                    "Cookie": "; ".join(
                        f"{x.name}={x.value}" for x in [*person.http.cookies, *reply.cookies]
                    )
                }
            )
        )
        return person

    team = world.team(relay)
    assert team.api("POST", "invitations", {"email": "bo@example.com"})[1]["link"] is None
    assert mailbox[0]["To"] == "bo@example.com"
    (bo := visitor()).post(path_in(mailbox[0]), password=PASSWORD)
    assert bo.team == team.name

    answers = [
        text_of(visitor().post("/app/forgot", email=f"{x}@example.com")) for x in ("zed", "bo")
    ]
    assert answers[0] == answers[1]
    eventually(lambda: len(mailbox) == 2)
    visitor().post(path_in(mailbox[1]), password="a new one!")
    assert (mailbox[1]["To"], bo.team) == ("bo@example.com", None)

    server.stop()
    unsent = team.api("POST", "invitations", {"email": "cy@example.com"})[1]
    assert "/app/invite/" in unsent["link"]
    assert "No mail was sent: the mail server is away" in unsent["effects"][-1]


def test_a_dump_holds_no_usable_key_password_or_link(world):
    relay = world.relay(KNOOT_RELAY_TOKEN="operator-secret")
    ana = Person(relay)
    ana.sign_up("ana@example.com")
    key = ana.mint_key()
    links = [ana.invite("bo@example.com"), relay.call("/api/console-link", {}, key)[1]["link"]]
    links += [relay.call("/api/console-link", {}, "operator-secret")[1]["link"]]
    links += relay.machine.knoot(
        "admin", "reset-password", "ana@example.com", "--db", relay.database
    ).stdout.split()
    dump = str(databases.dump(relay)) + relay.log.read_text()
    assert "$argon2id$" in dump
    secrets = [key[4:], PASSWORD, "operator-secret", ana.http.cookies["knoot_session"]]
    assert not [x for x in [*secrets, *(link.rpartition("/")[2] for link in links)] if x in dump]

    for stored in set(re.findall(r"\b[0-9a-f]{64}\b", dump)):
        assert relay.call("/api/whoami", key=stored)[0] == 401
        assert {
            ana.get(f"/app/{x}/{stored}").status_code for x in ("enter", "reset", "invite")
        } == {404}
        (forger := Person(relay)).http.cookies["knoot_session"] = stored
        assert forger.get("/app/keys", allow_redirects=False).status_code == 303
