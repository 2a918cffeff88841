"""Keeping commits: who made each, which a command would lose, and which it did.

- `journal` is the way in. It follows each `repository`, whose `records` are stored in a `ledger`.
- Before a command: `forecast` and `pushes` work out where the refs would be, and `objections` finds
  the harm in that.
- After one: each change of refs is a `step`. `added` settles its new commits by their `authorship`,
  and `lost` those that it dropped. The `notifier` passes on the `wording`.
- Both use `drops`, `reverts` and `ownership`. `rescue` brings a lost commit back.
"""
