"""Sending invitations and other links, where SMTP is configured."""

import asyncio
import logging
import smtplib
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from functools import partial
from urllib.parse import unquote, urlsplit

from knoot.core.address import is_loopback
from knoot.relay.settings import Settings
from knoot.relay.teams import addresses

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15
# Of its own, so that a mail server that hangs cannot take the threads that queries run in.
_threads = ThreadPoolExecutor(8, "mail")


async def send(settings: Settings, to: str, subject: str, text: str) -> bool:
    """Whether a mail server took it."""

    def deliver(server: smtplib.SMTP) -> None:
        message = EmailMessage()
        message["From"], message["To"] = _sender(settings), addresses.for_mail(to)
        message["Subject"], message["Date"] = subject, formatdate()
        message["Message-ID"] = make_msgid(domain=_domain(settings))
        message.set_content(text, cte="8bit" if text.isascii() else None)  # links stay on one line
        server.send_message(message)

    return await _with_server(settings, deliver)


async def would_take(settings: Settings, to: str) -> bool:
    """Whether a mail server agrees to a mail for that address. None is sent."""

    def offer(server: smtplib.SMTP) -> None:
        sender, recipient = parseaddr(_sender(settings))[1], addresses.for_mail(to)
        server.ehlo_or_helo_if_needed()
        code, reply = server.mail(sender, [] if (sender + recipient).isascii() else ["SMTPUTF8"])
        if code == 250:
            code, reply = server.rcpt(recipient)
        if code not in (250, 251):
            raise smtplib.SMTPResponseException(code, reply)

    return await _with_server(settings, offer)


async def _with_server(settings: Settings, job: Callable[[smtplib.SMTP], None]) -> bool:
    if settings.smtp_url is None:
        return False
    run = partial(_converse, settings.smtp_url.get_secret_value(), _domain(settings), job)
    try:
        await asyncio.get_running_loop().run_in_executor(_threads, run)
    except (OSError, ValueError) as error:
        log.warning("could not send mail through KNOOT_SMTP_URL: %s", error)
        return False
    return True


def _domain(settings: Settings) -> str:
    return urlsplit(settings.public_url).hostname or "localhost"


def _sender(settings: Settings) -> str:
    return settings.mail_from or f"knoot <knoot@{_domain(settings)}>"


def _converse(server_url: str, domain: str, job: Callable[[smtplib.SMTP], None]) -> None:
    url, tls = urlsplit(server_url), ssl.create_default_context()
    host = url.hostname or ""
    if url.scheme == "smtps":
        server: smtplib.SMTP = smtplib.SMTP_SSL(
            host, url.port or 465, domain, timeout=TIMEOUT_SECONDS, context=tls
        )
    else:
        server = smtplib.SMTP(host, url.port or 587, domain, timeout=TIMEOUT_SECONDS)
    with server:
        if url.scheme == "smtp" and not is_loopback(host):
            server.starttls(context=tls)
        if url.username:
            server.login(unquote(url.username), unquote(url.password or ""))
        job(server)
