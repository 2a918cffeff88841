"""Keeping sessions from destroying each other's work.

A tool call comes in at `calls`, and goes to `edits` or `commands`. They ask the `gate` whether it
may go ahead, and take `precautions`. Afterwards `accounting` has the `audit` and the `survey` find
what it did.
"""
