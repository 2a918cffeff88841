"""Keeping a copy of whatever git could not give back.

Nothing here asks whose work a file is, so saving goes on when owners or the relay are unknown.
`saver` is the way in, with a `tree` for each working tree. That decides what needs a copy, by what
the `watcher` says has changed, the tree's `layout`, and git's index. `versions` has the present
`copies` of a tree's files, and the `vault` stores them all.
"""
