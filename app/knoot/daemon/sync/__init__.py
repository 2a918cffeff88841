"""A replica of each repository's log: the link to its relay, a mirror, and an outbox."""
