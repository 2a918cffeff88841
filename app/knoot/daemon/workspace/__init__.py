"""This machine's working trees and sessions: what is running in them, and whose work they hold.

- Where: `checkouts` finds a path's working tree, `sites` joins that to its replica, and `scope` has
  those that one call reaches. `reach` says which files a git command does.
- Who: `sessions`, their open calls in `activity`, and their `processes` and `client_processes`.
- Whose: `owners` by the log, which `review` keeps true as work is committed or discarded.
- What there is to say: `coverage` of one call, and `person_notes`.
"""
