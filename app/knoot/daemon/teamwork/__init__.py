"""Teamwork on this machine: sessions' turns, waking them, and the commands that they run."""
