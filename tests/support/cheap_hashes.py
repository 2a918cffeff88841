"""Importing this makes passwords quick to hash, for relays that are threads or forks of ours.

One that is started as a user starts it still spends 64 MB and a fifth of a second on each.
"""

from argon2 import PasswordHasher

_time, _memory, _lanes, *_rest = PasswordHasher.__init__.__defaults__
PasswordHasher.__init__.__defaults__ = 1, 8, 1, *_rest
