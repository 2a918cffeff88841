"""The rules, as folds over one repository's log. No I/O, no clock, no randomness.

`rules.decide` turns a command into events and changes nothing; `rules.apply` folds an event into
the state. The relay, the daemon's mirror and offline arbitration all run this same code.
"""
