"""Keeping sessions from destroying each other's work.

What can be read beforehand is refused (`gate`, `git`, `reads`). What cannot is found afterwards
(`audit`, `survey`, `losses`), and can be undone from a copy (`rescue`).
"""
