"""What the console says about mail is true, and the same with or without an account."""

import re
from dataclasses import replace

import pytest

from knoot.relay import services
from tests.support.mail_server import MailServer
from tests.support.web import PASSWORD, Person, text_of
from tests.support.world import eventually

pytestmark = pytest.mark.slow


class FickleServer(MailServer):
    is_refusing = False

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.is_refusing:
            return "451 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"


@pytest.fixture
def server(world):
    return FickleServer(world)


@pytest.fixture
def relay(world, server):
    url = f"smtp://127.0.0.1:{server.port}"
    return world.relay(KNOOT_SMTP_URL=url, KNOOT_PUBLIC_URL="http://knoot.example")


def test_a_reset_is_promised_only_if_it_can_be_mailed(relay, team, server):
    owner = Person(relay)
    link = team.api("POST", "console-link", {})[1]["link"]
    owner.get(link.removeprefix("http://knoot.example"))
    owner.post("/app/account/first-password", password=PASSWORD)

    def ask():
        answers = [
            Person(relay).post("/app/forgot", email=f"{x}@example.com") for x in ("owner", "zed")
        ]
        [(status, text)] = {(x.status_code, re.sub(r"\d+", "", text_of(x))) for x in answers}
        assert ("on its way" in text) == (status == 200)
        return status

    server.is_refusing = True
    assert [ask() for _ in range(3)] == [503] * 3  # which use up none of the three
    server.is_refusing = False
    assert [ask() for _ in range(4)] == [200] * 3 + [429]
    eventually(lambda: len(server.messages) == 3)
    assert {message["To"] for message in server.messages} == {"owner@example.com"}
    assert Person(relay).post("/app/forgot", email="nobody").status_code == 400
    server.stop()
    refusal = Person(relay).post("/app/forgot", email="cy@example.com")
    assert (refusal.status_code, 'value="cy@example.com"' in refusal.text) == (503, True)


def test_an_invitation_says_why_it_was_not_mailed(world, team, server, monkeypatch):
    def invite(into):
        made = into.api("POST", "invitations", {"email": "bo@example.com"})[1]
        assert bool(made["link"]) == made["effects"][-1].startswith("No mail was sent")
        return made["effects"][-1]

    monkeypatch.setattr(services, "MAILS", replace(services.MAILS, most=1))
    server.is_refusing = True
    assert "refused it" in invite(team)
    server.is_refusing = False
    assert "is mailed" in invite(team)
    assert "for this hour" in invite(team)
    assert "has no mail server" in invite(world.team(world.relay()))
    assert len(server.messages) == 1
