"""A payload that is too big to send, cut down to what the daemon needs to know of it."""

import json

# More than a command may have, so that none is read as if its start were all of it.
MAX_STRING_CHARS = 2**20


def abridged(payload: bytes) -> bytes:
    """Without the end of any very long string. What is not JSON stays as it is."""
    try:
        fields = _cut(json.loads(payload))
    except (ValueError, RecursionError):
        return payload
    return json.dumps(fields).encode()


def _cut(value: object) -> object:
    if isinstance(value, dict):
        return {name: _cut(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut(item) for item in value]
    return value[:MAX_STRING_CHARS] if isinstance(value, str) else value
