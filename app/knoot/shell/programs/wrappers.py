"""Programs that run another: wrappers, `xargs`, package runners and nested shells."""

import json
import re
import shlex
from functools import partial

from msgspec import Struct

from knoot.shell.context import FAILED, PRESUMED, Outcome, Program, Shell, Stream, together
from knoot.shell.disk import Kind
from knoot.shell.effects import How
from knoot.shell.options import Options
from knoot.shell.programs import builtins
from knoot.shell.programs.formatters import Suite
from knoot.shell.text import HOLE, is_known, lines

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_XARGS_OPTIONS = "-I -n --max-args -L -P --max-procs -d --delimiter -a --arg-file -s -E -j"


class Wrapper(Struct, frozen=True):
    """Runs the rest of its arguments as a command."""

    valued: str = ""
    leading: int = 0  # operands that come before the command
    folder: str = ""  # options that name the folder to run it in
    line: str = ""  # options whose value is a whole command line
    output: str = ""  # options that name a file which the wrapper itself writes

    def __call__(self, shell: Shell, arguments: list[str]) -> Outcome:
        valued = f"{self.valued} {self.folder} {self.line} {self.output}"
        options = Options(arguments, valued, in_front=True)
        if self.leading:  # which may have more options after it
            later = Options(options.operands[self.leading :], valued, in_front=True)
            options.given, options.operands = options.given + later.given, later.operands
        for target in options.values(self.output):
            shell.write(target, How.REPLACE)
        return shell.apart(lambda child: self._run(child, options))

    def _run(self, shell: Shell, options: Options) -> Outcome:
        if (folder := options.value(self.folder)) and builtins.cd(shell, [folder]) == FAILED:
            return FAILED
        command = options.operands[options.operands[:1] == ["-"] :]
        while command and _ASSIGNMENT.match(command[0]):
            name, _, value = command.pop(0).partition("=")
            shell.variables[name] = [value]
            shell.exported.add(name)
        if line := options.value(self.line):
            return shell.follow_in_sh(f"{line} {shlex.join(command)}")
        return shell.run(command) if command else PRESUMED


def setsid(shell: Shell, arguments: list[str]) -> Outcome:
    shell.findings.effects.outlives_call |= Options(arguments, in_front=True).has("-f --fork")
    return Wrapper()(shell, arguments)


def nested_shell(shell: Shell, arguments: list[str], *, dialect: str = "bash") -> Outcome:
    options = Options(arguments, "-o -O --rcfile --init-file", in_front=True)
    if options.has("-n"):
        return PRESUMED
    if options.has("-c"):
        script, given = "".join(options.operands[:1]), options.operands[1:]
    elif options.has("-s") or options.operands in ([], ["-"]):
        script, given = shell.stdin.take(), [HOLE, *options.operands]
    elif shell.kind(options.operands[0]) is Kind.DEVICE:
        script, given = shell.text(options.operands[0]), options.operands
    else:
        return shell.unreadable()

    def start(child: Shell) -> Outcome:
        inherited = child.exported - {"IFS"}
        child.variables = {name: x for name, x in child.variables.items() if name in inherited}
        child.dialect, child.settings, child.arrays = dialect, set(), {"@"}
        builtins.set_options(child, arguments[: len(arguments) - len(options.operands)])
        child.variables |= {"0": given[:1] or [HOLE], "@": given[1:]}
        return child.follow_script(script)

    return shell.apart(start)


def powershell(shell: Shell, arguments: list[str]) -> Outcome:
    ahead = [x for x in arguments if x.lower() not in ("-noprofile", "-nologo", "-noninteractive")]
    if not ahead or ahead[0].lower() not in ("-c", "-command"):
        return shell.unreadable()

    def start(child: Shell) -> Outcome:
        child.dialect, child.settings = "pwsh", set()
        return child.follow_script(" ".join(ahead[1:]))

    return shell.apart(start)


def xargs(shell: Shell, arguments: list[str]) -> Outcome:
    options = Options(arguments, _XARGS_OPTIONS, attached="-i -l", in_front=True)
    text, command = shell.text(options.value("-a --arg-file") or "-"), options.operands or ["echo"]
    mark = options.value("-I -i --replace")
    if options.has("-0 --null -d --delimiter"):
        items = lines(text, (options.value("-d --delimiter") or "\0").replace("\\n", "\n"))
    elif mark is not None:
        items = [line.strip() for line in lines(text) if line.strip()]
    else:
        try:
            items = shlex.split(text)
        except ValueError:
            items = [HOLE]
    if mark is not None:
        commands = [[word.replace(mark or "{}", item) for word in command] for item in items]
    else:
        given = options.value("-n --max-args") or ""
        size = int(given) if re.fullmatch(r"[1-9]\d{0,5}", given) else len(items) or 1
        commands = [command + items[at : at + size] for at in range(0, len(items), size)]
        commands = commands or [command] * (not options.has("-r --no-run-if-empty"))

    def run_all(child: Shell) -> Outcome:
        child.stdin = Stream("")
        return together(map(child.run, commands))

    return shell.apart(run_all)


def python(shell: Shell, arguments: list[str]) -> Outcome:
    return shell.run(arguments[1:]) if arguments[:1] == ["-m"] else shell.unreadable()


def package_script(shell: Shell, arguments: list[str]) -> Outcome:
    """`npm run NAME`. Its hooks and its environment are not followed, so it is audited too."""
    name, *rest = Options(arguments, in_front=True).operands or [""]
    try:
        with open(shell.path("package.json") or "", "rb") as file:
            script = json.loads(file.read(2**20))["scripts"][name]
    except (OSError, ValueError, LookupError, TypeError):
        script = None
    if isinstance(script, str) and is_known(*rest):
        extra = shlex.join(word for word in rest if word != "--")
        shell.follow_in_sh(f"{script} {extra}")
    return shell.unreadable()


def package_manager(shell: Shell, arguments: list[str]) -> Outcome:
    """pnpm, Yarn and Bun also take a script's or a program's name for a subcommand."""
    if arguments[:1] in (["exec"], ["dlx"], ["x"]):
        return _NPX(shell, arguments[1:])
    arguments = arguments[arguments[:1] == ["run"] :]
    if arguments[:1] in (["prettier"], ["eslint"], ["biome"], ["stylelint"]):
        shell.run(arguments)
    return package_script(shell, arguments)


_NPX = Wrapper("-p --package", line="-c --call")
_UV = Wrapper("--with --from --python -p --project --extra --group", folder="--directory")

TABLE: dict[str, Program] = {
    "sh bash dash ksh ash": nested_shell,
    "zsh": partial(nested_shell, dialect="zsh"),
    "pwsh powershell": powershell,
    "xargs": xargs,
    "python pypy": python,
    "env": Wrapper("-u --unset", folder="-C --chdir", line="-S --split-string"),
    "sudo doas": Wrapper("-u --user -g --group -p", folder="-D --chdir"),
    "setsid": setsid,
    "nohup busybox caffeinate chronic unbuffer": Wrapper(),
    "nice ionice": Wrapper("-n --adjustment -c"),
    "stdbuf": Wrapper("-i -o -e"),
    "time": Wrapper("-f --format", output="-o --output"),
    "timeout gtimeout": Wrapper("-k --kill-after -s --signal", leading=1),
    "flock": Wrapper("-w --timeout -E", leading=1, line="-c --command"),
    "taskset chrt": Wrapper(leading=1),
    "npx bunx pnpx": _NPX,
    "npm": Suite({"run": package_script, "run-script": package_script, "exec": _NPX, "x": _NPX}),
    "pnpm yarn bun": package_manager,
    "uvx": _UV,
    "uv": Suite({"run": _UV}),
    "poetry pipenv pdm pipx": Suite({"run": Wrapper()}),
    "bundle": Suite({"exec": Wrapper()}),
}
