"""A payload of millions of values takes seconds to decode, in C, while no other hook is served."""

import msgspec

MAX_VALUES = 300_000
MAX_DEPTH = 3


def thinned(json: bytes, depth: int = 0) -> bytes:
    """With `null` for each part that has too many. Strings stay whole, and so does bad JSON."""
    if json.startswith(b'"') or sum(map(json.count, (b",", b"[", b"{"))) <= MAX_VALUES:
        return json
    if depth and (depth > MAX_DEPTH or not json.startswith(b"{")):
        return b"null"
    try:
        fields = msgspec.json.decode(json, type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError):
        return json
    if len(fields) > MAX_VALUES:
        return b"null"
    kept = {name: thinned(bytes(value), depth + 1) for name, value in fields.items()}
    if all(len(kept[name]) == len(value) for name, value in fields.items()):
        return json
    return msgspec.json.encode({name: msgspec.Raw(value) for name, value in kept.items()})
