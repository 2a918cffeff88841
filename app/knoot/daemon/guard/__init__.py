"""Keeping sessions from destroying each other's work.

- A tool call comes in at `calls`, and goes to `edits` or `commands` (with `tool_calls` for both).
  The `analyser` has a command read in a worker process. A person comes in at `editors`.
- The `gate` says whether it may go ahead: by leases (`writes`), `stale_reads` (kept in `reads`),
  `clones`, and each clash that the `clash_finder` gets from `git_check` and `stashes`.
- `precautions` saves what the call could destroy.
- Afterwards `accounting` finds what it did: the `audit` looks at the files on the `watchlist` and
  uses `blame`, and the `survey` looks for the rest.
- `provenance` follows the `authors` of each saved file, and `losses` tells them what they lost.
- `wording` is what they are all told.
"""
