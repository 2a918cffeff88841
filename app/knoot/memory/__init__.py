"""A machine's copy of its team's memory, and the keys that seal it. See docs/security.md.

Everything here blocks, and is free of the daemon's event loop.
"""
