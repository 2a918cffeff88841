"""Importing this spares relays that are threads or forks of ours some work that shows nothing.

One that is started as a user starts it still does all of it.
"""

from argon2 import PasswordHasher
from fastapi.routing import _EffectiveRouteContext

# A password takes 64 MB and a fifth of a second to hash.
_time, _memory, _lanes, *_rest = PasswordHasher.__init__.__defaults__
PasswordHasher.__init__.__defaults__ = 1, 8, 1, *_rest

# FastAPI builds the validators of each route again for each app, which is half of a relay's start.
_build, _built = _EffectiveRouteContext.from_api_route, {}


def _build_once(*, original_route, include_context):
    key = id(original_route), include_context.prefix  # what is built keeps the route alive
    if key not in _built:
        _built[key] = _build(original_route=original_route, include_context=include_context)
    return _built[key]


_EffectiveRouteContext.from_api_route = _build_once
