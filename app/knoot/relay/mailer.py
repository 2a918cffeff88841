"""Sending invitations and other links, where SMTP is configured."""

import asyncio
import logging
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from urllib.parse import unquote, urlsplit

from knoot.core.address import is_loopback
from knoot.relay.settings import Settings
from knoot.relay.teams import addresses

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15


async def send(settings: Settings, to: str, subject: str, text: str) -> bool:
    """Whether a mail server took it."""
    if settings.smtp_url is None:
        return False
    domain = urlsplit(settings.public_url).hostname or "localhost"
    message = EmailMessage()
    try:
        message["From"] = settings.mail_from or f"knoot <knoot@{domain}>"
        message["To"], message["Subject"] = addresses.for_mail(to), subject
        message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=domain)
        message.set_content(text, cte="8bit" if text.isascii() else None)  # links stay on one line
        await asyncio.to_thread(_deliver, settings.smtp_url.get_secret_value(), message, domain)
    except (OSError, ValueError) as error:
        log.warning("could not send mail through KNOOT_SMTP_URL: %s", error)
        return False
    return True


def _deliver(server_url: str, message: EmailMessage, domain: str) -> None:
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
        server.send_message(message)
