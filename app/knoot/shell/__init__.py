"""What a shell command would do to files, worked out without running any of it.

`syntax` parses, `interpreter` follows the script against a `Disk` that only pretends to change,
and `programs` is what we know of each program. All of it runs in the `worker` process.
"""
