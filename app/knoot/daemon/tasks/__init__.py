"""The work behind tasks: whose it is, where it is in git, and what has become of it."""
