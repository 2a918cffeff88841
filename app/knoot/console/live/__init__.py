"""Keeping pages up to date over server-sent events. See docs/development/internals.md."""
