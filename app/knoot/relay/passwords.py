"""Checking passwords: a few at a time, and the same way whether or not an account exists."""

import asyncio
import secrets
import unicodedata
from datetime import timedelta
from functools import cached_property

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from knoot.core.text import duration
from knoot.relay import throttle
from knoot.relay.database import Database
from knoot.relay.errors import Denied
from knoot.relay.teams.accounts import Proof
from knoot.relay.teams.fields import MIN_PASSWORD_CHARS
from knoot.relay.throttle import Limit

WINDOW = timedelta(minutes=15)
# Of failures. The widest is on one address from everywhere, since it locks that person out too.
AT_AN_ADDRESS_BY_A_CLIENT = Limit("guesses at an address by a client", 5, WINDOW)
BY_A_CLIENT = Limit("guesses by a client", 50, WINDOW)
AT_AN_ADDRESS = Limit("guesses at an address", 100, WINDOW)
AT_ONCE = 2  # each hash takes 64 MB


class Passwords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._hasher = PasswordHasher()
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def hash_new(self, password: str) -> str:
        check_strength(password)
        async with self._slots:
            return await asyncio.to_thread(self._hasher.hash, _bytes(password))

    async def check(
        self, email: str, password: str, stored: str | None, client: str
    ) -> Proof | None:
        """None if it is wrong. Raises after too many that were."""
        target = f"{email} {stored}"  # guesses at an earlier password do not count against this one
        counters = (
            (AT_AN_ADDRESS_BY_A_CLIENT, f"{target} {client}"),
            (BY_A_CLIENT, client),
            (AT_AN_ADDRESS, target),
        )
        # Counted before the slow part, or many guesses could run at once.
        if wait := await self._database.transact(throttle.admit, *counters):
            sentence = f"Too many wrong passwords. Try again in {duration(wait)}."
            raise Denied(429, sentence, {"Retry-After": str(wait)})
        async with self._slots:
            is_right = await asyncio.to_thread(self._verify, stored, password)
        if not (is_right and stored):
            return None
        await self._database.transact(throttle.refund, *counters)
        return Proof(email, stored, is_new=False)

    def _verify(self, stored: str | None, password: str) -> bool:
        decoy = self._decoy
        try:
            return self._hasher.verify(stored or decoy, _bytes(password))
        except VerificationError:
            return False

    @cached_property
    def _decoy(self) -> str:
        return self._hasher.hash(secrets.token_bytes(16))


def check_strength(password: str) -> None:
    if len(password) < MIN_PASSWORD_CHARS:
        raise Denied(400, f"Choose a password of at least {MIN_PASSWORD_CHARS} characters.")


def _bytes(password: str) -> bytes:
    """The same from every keyboard."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
