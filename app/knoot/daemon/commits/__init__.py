"""Keeping commits: who made each, which a command would lose, and which it did."""
