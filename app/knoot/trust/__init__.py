"""Whom this machine believes, from signatures alone. docs/security.md has the rules."""
