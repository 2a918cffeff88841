"""The daemon: one on each machine, between its agents' hooks and the relays.

`app` puts its parts together, and docs/architecture.md shows their layers.
"""
