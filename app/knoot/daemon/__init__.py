"""The daemon: one on each machine, between its agents' hooks and the relays.

A request comes in at `server`, and goes to `hooks` or `requests`. They find the file's `Site`
in `sites`, and act on that repository's `replica`.
"""
