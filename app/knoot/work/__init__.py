"""A task's work in git: from a tree of its own, through its check, to the main line.

- `clone` runs git for all the rest, and knows the main line and the remote.
- `sources` gets the work that a task starts from. `trees` makes, commits and removes its tree.
- `commands` runs what the machine's owner has set, and `guarded` says what only a person lets pass.
- `queue` is `knoot land`. `merging` lands one branch, and `moving` changes the main line.
"""
