"""How a relay shows that a key is one of its own, before the key is sent to it."""

import hmac

PREFIX_DIGITS = 16  # of the key's SHA-256 digest, by which the relay finds it


def proof(digest: str, nonce: str, address: str) -> str:
    """It names the relay's own address, so another relay gains nothing by passing it on."""
    statement = f"knoot relay {address} {nonce}"
    return hmac.new(digest.encode(), statement.encode(), "sha256").hexdigest()
