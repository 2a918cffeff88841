"""A task's work in git: from a tree of its own, through its check, to the main line.

- `clone` runs git for all the rest, and knows the main line and the remote.
- `sources` gets the work that a task starts from. `trees` makes, commits and removes its tree.
- `omissions` says what stays out of that commit.
- `commands` runs what the machine's owner has set, and `guarded` says what only a person lets pass.
- `in_place` has what is known of work in someone's own checkout.
- `queue` is `knoot land`. `selection` says what, `merging` lands each, and `moving` moves main.
"""
