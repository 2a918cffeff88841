"""Keeping a copy of whatever git could not give back.

Nothing here asks whose work a file is, so saving goes on when owners or the relay are unknown.
`watcher` says what changed, `tree` decides what needs a copy, and `vault` stores it.
"""
