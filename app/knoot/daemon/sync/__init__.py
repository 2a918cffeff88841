"""A `replica` of each repository's log, which goes on deciding while the relay is away.

It has a `link` to the relay, a `mirror` of the state with an outbox, and a `journal` on disk.
What it has sent without waiting shows in the state at once, through its `assumptions`.
"""
