"""A mail server on another host gets the password and the links only over TLS that we trust."""

import asyncio
import ssl

import pytest
import trustme

from knoot.relay import mailer
from knoot.relay.settings import Settings
from tests.support.mail_server import MailServer

ELSEWHERE = "127.1"  # loopback to the resolver, and another host to the relay
TLS_OPTION = {"smtp": "tls_context", "smtps": "ssl_context"}


@pytest.fixture
def authority(monkeypatch):
    with (made := trustme.CA()).cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        yield made


def serving(world, scheme, certificate):
    certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    return MailServer(world, **{TLS_OPTION[scheme]: context})


def send(scheme, server):
    url = f"{scheme}://ana%40example.com:p%2Fss@{ELSEWHERE}:{server.port}"
    settings = Settings(smtp_url=url, public_url="knoot.example")
    return asyncio.run(mailer.send(settings, "bo@example.com", "Join us", "A link"))


@pytest.mark.parametrize("scheme", TLS_OPTION)
def test_a_trusted_server_gets_the_password_and_the_mail(world, authority, scheme):
    assert send(scheme, server := serving(world, scheme, authority.issue_cert(ELSEWHERE)))
    assert server.logins == [(b"ana@example.com", b"p/ss")]
    assert [message["To"] for message in server.messages] == ["bo@example.com"]


@pytest.mark.parametrize("scheme", TLS_OPTION)
def test_a_server_with_the_wrong_certificate_gets_nothing(world, authority, scheme, caplog):
    for certificate in (trustme.CA().issue_cert(ELSEWHERE), authority.issue_cert("mail.example")):
        caplog.clear()
        assert not send(scheme, server := serving(world, scheme, certificate))
        assert server.logins == server.messages == []
        assert "KNOOT_SMTP_URL: [SSL: CERTIFICATE_VERIFY_FAILED]" in caplog.text


def test_a_server_without_starttls_gets_nothing(world, caplog):
    assert not send("smtp", server := MailServer(world))
    assert server.logins == server.messages == []
    assert "KNOOT_SMTP_URL: STARTTLS" in caplog.text
