"""Checking passwords: a few at a time, and the same way whether or not an account exists.

The accounts of one address share a salt. So a password is hashed once however many there are, and
signing up again and again neither slows its owner down nor starts the count of guesses afresh.
"""

import asyncio
import base64
import hmac
import unicodedata
from datetime import timedelta

from argon2 import PasswordHasher, extract_parameters

from knoot.core.text import duration
from knoot.relay import throttle
from knoot.relay.database import Database
from knoot.relay.errors import Denied
from knoot.relay.teams import accounts, addresses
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

    async def check(self, email: str, password: str, client: str) -> Proof | None:
        """None if it is wrong. Raises after too many that were."""
        stored = await self._database.query(accounts.password_hashes, email)
        proof = await self._guess(email, password, stored, client)
        return None if proof.is_new else proof

    async def choose(self, email: str, password: str, client: str) -> Proof:
        """That of one of the address's accounts, or else a new one, which counts as a guess."""
        check_strength(password)
        if stored := await self._database.query(accounts.password_hashes, email):
            return await self._guess(email, password, stored, client)
        return Proof(email, await self.hash_new(password), is_new=True)

    async def _guess(self, email: str, password: str, stored: list[str], client: str) -> Proof:
        samples = {accounts.recipe_of(x): x for x in stored}
        target = f"{addresses.tidy(email)} {sorted(samples)}"  # a reset makes a new salt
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
            hashes = await asyncio.to_thread(self._hash_like, [*samples.values()], password)
        for known in stored:
            if any(hmac.compare_digest(known, x) for x in hashes):
                await self._database.transact(throttle.refund, *counters)
                return Proof(email, known, is_new=False)
        return Proof(email, hashes[0], is_new=True)

    def _hash_like(self, samples: list[str], password: str) -> list[str]:
        """With the salt and parameters of each. With none it takes as long as with one."""
        hashes = []
        for sample in samples:
            salt = base64.b64decode(sample.split("$")[-2] + "==")
            hasher = PasswordHasher.from_parameters(extract_parameters(sample))
            hashes.append(hasher.hash(_bytes(password), salt=salt))
        return hashes or [self._hasher.hash(_bytes(password))]


def check_strength(password: str) -> None:
    if len(password) < MIN_PASSWORD_CHARS:
        raise Denied(400, f"Choose a password of at least {MIN_PASSWORD_CHARS} characters.")


def _bytes(password: str) -> bytes:
    """The same from every keyboard."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")
