"""Keeping each working tree's footprint current behind the hooks, and telling of its clashes."""
