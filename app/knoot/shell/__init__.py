"""What a shell command would do to files, worked out without running any of it.

A `Question` goes in: a command, its dialect and its folder. `Effects` come out: what it would write
or delete, and whether any of it could not be read. Both are in `effects`. Nothing here knows who
runs the command, or what is to be done about it.

`syntax` parses, `interpreter` follows the script against a `Disk` that only pretends to change,
and `programs` is what we know of each program. All of that runs in the `worker` process.
"""

# The dialect of keys for a program that is already running. It may be a shell, or anything else.
RUNNING_PROGRAM = "running program"
