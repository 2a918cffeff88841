"""A real SMTP server on loopback, which keeps what it is given."""

import email
from email.policy import default

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.world import free_port


class MailServer:
    """Started at once, and stopped with the world. `options` are aiosmtpd's."""

    def __init__(self, world, **options):
        self.port = free_port()
        self.messages, self.logins = [], []
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="localhost",
            authenticator=self._log_in,
            auth_require_tls=False,  # so that a password sent in the clear would be seen
            **options,
        )
        self._controller.start()
        world.callback(self.stop)

    def stop(self):
        if self._controller.server:
            self._controller.stop()

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(email.message_from_bytes(envelope.content, policy=default))
        return "250 OK"

    def _log_in(self, server, session, envelope, mechanism, credentials):
        self.logins.append((credentials.login, credentials.password))
        return AuthResult(success=True)
