"""What a shell command would do to files, worked out without running any of it.

A `Question` goes in: a command, its dialect and its folder. `Effects` come out: what it would write
or delete, and whether any of it could not be read. Both are in `effects`. Nothing here knows who
runs the command, or what is to be done about it.

- `syntax` parses Bash into a `tree`; `zsh` and `powershell` bring their dialects to the same one.
- `exact` says whether that tree is sure to be right, and `careful` does so safely in any process.
- `interpreter` follows the tree, with `words` and `conditions`. Its state is in `context`, and its
  files in a `disk` that only pretends to change. `text` has the strings that are partly unknown.
- `programs` is what we know of each program, with `options`, `patch` and `bsd` to read arguments.
- `ref_actions` are the steps by which git changes refs, and `worker` is the process for all this.
"""

# The dialect of keys for a program that is already running. It may be a shell, or anything else.
RUNNING_PROGRAM = "running program"
