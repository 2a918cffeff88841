"""What we know of each program. One that is in none of these tables may change any file.

To teach knoot a program, add a line to the table of the module it belongs in. Most need only a
description: `Reader`, `Saver`, `Packer`, `Formatter` or `Wrapper`. For the rest, write a `Program`.
"""

import os
import re

from knoot.shell.context import PRESUMED, Program
from knoot.shell.programs import (
    archives,
    builtins,
    editors,
    files,
    filters,
    find,
    formatters,
    git,
    grep,
    readers,
    wrappers,
)

PROGRAMS: dict[str, Program] = {
    name: program
    for module in (
        *(archives, builtins, editors, files, filters),
        *(find, formatters, git, grep, readers, wrappers),
    )
    for names, program in module.TABLE.items()
    for name in names.split()
}


# Where programs are installed. A project's own `bin` is not such a place.
_INSTALLED = re.compile(
    r"^@|^/s?bin$|^/(?:usr|opt|nix|snap)/(?:.*/)?(?:s|gnu)?bin$"
    r"|(?:^|/)(?:\.[^/.][^/]*|[^/]*env[^/]*|vendor|go)/(?:.*/)?bin$|(?:^|/)node_modules/\.bin$"
)


def program_called(spelled: str) -> Program | None:
    folder, name = os.path.split(spelled)
    if folder and not _INSTALLED.search(folder):
        return None  # the project's own script, whatever it is named after
    program = PROGRAMS.get(name) or PROGRAMS.get(re.sub(r"[-.\d]+$|@.*", "", name))
    if program is None:
        return None
    return lambda shell, arguments: (
        PRESUMED if arguments in (["--help"], ["--version"]) else program(shell, arguments)
    )
