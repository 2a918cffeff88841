"""Programs that only look, or that write nothing but the file they are told to."""

from msgspec import Struct

from knoot.shell.context import PRESUMED, UNCLEAR, Outcome, Program, Shell, Status, together
from knoot.shell.effects import How
from knoot.shell.options import Options
from knoot.shell.text import HOLE, is_known


class Reader(Struct, frozen=True):
    """Shows the files it is given."""

    valued: str = ""
    leading: int = 0  # operands that come before the files
    output: str = ""  # options that name a file to write
    output_operand: int | None = None
    is_test: bool = False  # its status is an answer

    def __call__(self, shell: Shell, arguments: list[str]) -> Outcome:
        options = Options(arguments, f"{self.valued} {self.output}")
        words, targets = options.operands[self.leading :], options.values(self.output)
        if self.output_operand:
            words, targets = words[: self.output_operand], words[self.output_operand :][:1]
        status = together(map(shell.read, words)).status
        for target in targets:
            if target != "-" and status is not Status.FAILED:
                shell.write(target, How.REPLACE)
        return Outcome(min(status, Status.UNKNOWN if self.is_test else Status.LIKELY), HOLE)


class Saver(Struct, frozen=True):
    """Writes the file that an option names. Without one, it may choose a name for itself."""

    output: str
    valued: str = ""
    chooses_with: str = ""  # only when it has one of these options
    clusters: bool = True

    def __call__(self, shell: Shell, arguments: list[str]) -> Outcome:
        options = Options(arguments, f"{self.valued} {self.output}", clusters=self.clusters)
        targets = options.values(self.output)
        for target in targets:
            if target != "-":
                shell.write(target, How.REPLACE)
        may_choose = options.has(self.chooses_with) if self.chooses_with else not targets
        # These have hundreds of options, so we do not swear that none of them writes.
        return shell.unreadable() if may_choose else shell.side_effect()


def knoot(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments)
    name = "".join(options.operands[:1])
    if not is_known(name) or name in ("init", "edit"):
        return shell.unreadable()
    if name == "rescue":  # which saves what it replaces, and may make a branch
        shell.findings.effects.touches_git |= options.has("--restore") or not is_known(*arguments)
    return PRESUMED


_HARMLESS = """
    arch cal cksum clear date df du expr file free getconf hostname id jobs kill
    locale logname lsof man md5sum nproc pkill printenv ps sha1sum sha256sum sha512sum shasum
    sleep stat sync tput tr tty uname uptime wc whereis whoami
"""

TABLE: dict[str, Program] = {
    _HARMLESS: lambda *_: PRESUMED,
    "chgrp chmod chown": lambda shell, _: shell.side_effect(),
    "tree": Saver("-o", "-L -I -P", chooses_with="-R"),
    "knoot": knoot,
    "pgrep let getopts": lambda *_: UNCLEAR,
    "bat batcat less more tac rev strings zcat bzcat xzcat hexdump expand unexpand": Reader(),
    "nl": Reader("-b -n -s -v -w -i"),
    "od": Reader("-A -j -N -t"),
    "cut": Reader("-b -c -d -f"),
    "paste column": Reader("-d -s -c"),
    "fold fmt base64": Reader("-w --width"),
    "comm join": Reader("-1 -2 -j -t"),
    "diff cmp": Reader("-U -C -x -I -L --label", is_test=True),
    "jq": Reader("--indent", leading=1, is_test=True),
    "uniq": Reader("-f -s -w", output_operand=1),
    "xxd": Reader("-c -g -l -s", output_operand=1),
    "json.tool": Reader("--indent", output_operand=1),
    "shuf": Reader("-n -i", output="-o --output"),
    "iconv": Reader("-f -t", output="-o --output"),
    "curl": Saver(
        "-o --output -D --dump-header -c --cookie-jar --stderr --trace --trace-ascii",
        "-H -X -d -u -A -w -F -m -T",
        "-O --remote-name --remote-name-all --output-dir -K --config",
    ),
    "wget": Saver("-O --output-document", "-P -U -t -T"),
    "openssl": Saver("-out", clusters=False),
}
