"""`knoot-hook`: a pipe with a deadline between an agent and the daemon.

It runs on every tool call. `hook.c` is the program; `hook.py` does the same where there was no
compiler, and starts the daemon for both.
"""
