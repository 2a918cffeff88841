"""Who belongs where, and what they may do. The API, the console and `knoot admin` all come here.

Each function takes an open database session first, and blocks. Those that act for someone take
the Caller next, check its rights themselves, write the audit entry, and return an Outcome.
"""
