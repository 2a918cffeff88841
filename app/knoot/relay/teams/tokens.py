"""Random ids and secrets."""

import hashlib
import secrets


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(6)}"


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_hex(24)


def digest(secret: str) -> str:
    # A secret is 192 random bits, so a fast hash is as good as a slow one.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
