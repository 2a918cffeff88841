"""An agent's hook, from the event to the answer.

- `handler` takes each `hook` through its steps, unless it is one of the `repeats`.
- `lifecycle` follows turns and subagents, and `renewal` keeps leases while there is `work` running.
- `context` is what the model is told, such as `briefs`. `notices` are for the person, and `wording`
  says what was left unchecked.
"""
