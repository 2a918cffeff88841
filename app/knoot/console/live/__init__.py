"""Keeping pages up to date over server-sent events. See "The console" in docs/internals.md."""
