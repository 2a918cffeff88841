"""Following a script as Bash or zsh would run it.

A branch that may or may not be taken is followed too, but what it would write is not listed: it
only makes the result partial. So a listed write is one that we expect to happen.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from knoot.shell import RUNNING_PROGRAM, bsd, conditions, powershell, syntax, words
from knoot.shell import tree as t
from knoot.shell.context import DONE, FAILED, UNCLEAR, Jump, Outcome, Shell, Status, Stream
from knoot.shell.disk import Disk, Kind
from knoot.shell.effects import Effects, How, Question
from knoot.shell.programs import builtins, program_called
from knoot.shell.text import HOLE, is_known, matches

# Of the processor. It leaves time to answer with what is known, before the worker's limit.
MAX_SECONDS = 0.12
MAX_STEPS = 4_500
MAX_LOOP_STEPS = 4_000  # which leaves some for what comes after the loop
MAX_ROUNDS = 20  # of a `while` that is not reading lines
MAX_VALUE_CHARS = 2**20
# More than these are left for the audit to find, apart from watched files.
MAX_LISTED = 200
_BUILTINS = {name for names in builtins.TABLE for name in names.split()} | {"print"}
_DIALECTS = ("bash", "zsh", "pwsh")
_LIKE_BASH = ("sh", "dash", "ash", "ksh", RUNNING_PROGRAM)
# Zsh has a use for these: `path` is PATH, and the others cannot be set.
_ZSH_VARIABLES = ("path", "status", "argv", "pipestatus", "options", "commands", "history")
# With one of these set, a program that we know can run one that we do not.
_RUNNING_OTHERS = {"PATH", "BASH_ENV", "ZDOTDIR", "LD_PRELOAD", "LESSOPEN", "RIPGREP_CONFIG_PATH"}


class TooLong(Exception):
    pass


def analyse(question: Question) -> Effects:
    if question.dialect not in (*_DIALECTS, *_LIKE_BASH):
        return Effects.unknown(question.cwd)
    deadline = time.process_time() + MAX_SECONDS
    shell = _follow(question, deadline, is_thorough=False)
    has_time = time.process_time() < deadline - MAX_SECONDS / 2
    if shell.findings.lacked_value and shell.disk.was_skimmed and has_time:
        shell = _follow(question, deadline, is_thorough=True)
    effects, watched = shell.findings.effects, shell.disk.watched
    origins = {x for xs in shell.findings.origins.values() for x in xs}
    effects.moved = effects.writes.keys() & origins
    effects.overflow = [path for path in effects.writes if path not in watched][MAX_LISTED:]
    for path in effects.overflow:
        del effects.writes[path]
    is_incomplete = shell.disk.was_cut_short and shell.findings.is_changing
    has_hit_limit = effects.overflow or is_incomplete or shell.findings.is_late
    if has_hit_limit or question.dialect == RUNNING_PROGRAM:
        shell.unreadable()
    if is_incomplete or shell.findings.lacked_value:
        effects.unlisted = [*shell.disk.unlisted]
    effects.reads = dict(list(effects.reads.items())[:MAX_LISTED])
    return effects


def _follow(question: Question, deadline: float, *, is_thorough: bool) -> Shell:
    shell = Interpreter(Disk(question.watched, is_thorough=is_thorough), question.cwd, deadline)
    shell.dialect = question.dialect
    try:
        shell.apart(lambda child: child.follow_script(question.command))
    except (TooLong, RecursionError):
        shell.unreadable()
    return shell


class Interpreter(Shell):
    def run(self, arguments: list[str]) -> Outcome:
        self._step()
        if not arguments:
            return DONE
        if not is_known(os.path.basename(arguments[0])):
            return self.unlisted()
        program = program_called(arguments[0])
        if program is None:
            return self.unreadable()
        if sys.platform == "darwin" and bsd.may_differ(arguments):
            unsure = self.fork()
            unsure.is_sure = False
            program(unsure, arguments[1:])
            return self.unreadable()
        outcome = program(self, arguments[1:])
        if not _RUNNING_OTHERS.isdisjoint(self.variables):
            self.unreadable()
        return outcome

    def follow_script(self, script: str) -> Outcome:
        if not is_known(script):
            self.unlisted()
        if self.dialect == "pwsh":
            return self.follow(powershell.parse(script))
        return self.follow(syntax.parse(script, is_zsh=self.is_zsh))

    def follow(self, statement: t.Statement) -> Outcome:
        self._step()
        try:
            return self._statement(statement)
        except words.NoMatch:
            self.unreadable()  # a person's startup files may have told zsh to go on
            if not self._is_external(statement):  # then the script may end here too
                self.doubt()
            return FAILED

    def _is_external(self, statement: t.Statement) -> bool:
        match statement:
            case t.Redirected(body):
                return self._is_external(body)
            case t.Command(((t.Text(name),), *_)):
                return name not in self.functions and name not in _BUILTINS
        return False

    def _statement(self, statement: t.Statement) -> Outcome:
        match statement:
            case t.Command():
                return self._command(statement)
            case t.Redirected(body, redirects):
                return self._redirected(body, redirects)
            case t.Block(statements):
                return self._block(statements)
            case t.Chain():
                return self._chain(statement)
            case t.Pipeline(stages):
                return self._pipeline(stages)
            case t.Not(body):
                outcome = self._tested(body)
                return Outcome(outcome.status.negated(), outcome.output)
            case t.Subshell(body):
                return self.apart(lambda child: child.follow(body))
            case t.Background(body):
                self.findings.effects.outlives_call = True
                return Outcome(output=self.apart(lambda child: child.follow(body)).output)
            case t.Test(operands):
                spelled = [words.pattern(self, word) for word in operands]
                return Outcome(conditions.evaluate(self, spelled, has_patterns=True))
            case t.If():
                return self._if(statement)
            case t.Case():
                return self._case(statement)
            case t.For(name, values, body):
                return self._loop(self._each(name, words.fields(self, values)), body)
            case t.While():
                return self._loop(self._rounds(statement), statement.body)
            case t.Function(name, body):
                self.functions[name] = body
                return DONE
        return self.unreadable()

    def _step(self) -> None:
        self.findings.steps += 1
        if self.findings.steps > MAX_STEPS:
            raise TooLong

    # Commands

    def _command(self, command: t.Command) -> Outcome:
        arguments = words.fields(self, command.words)
        names = {assignment.name for assignment in command.assignments}
        with self._restoring(names if arguments else ()):
            for assignment in command.assignments:
                self._assign(assignment)
            if not arguments:
                return Outcome(Status.LIKELY if names else Status.OK)
            self.exported |= names
            if arguments[0] in self.functions:
                return self._call(self.functions[arguments[0]], arguments[1:])
            return self.run(arguments)

    def _assign(self, assignment: t.Assignment) -> None:
        before = self.variables.get(assignment.name, []) if assignment.appends else []
        is_added_to_array = assignment.appends and assignment.name in self.arrays
        self._declare(assignment.name)
        if assignment.is_array or (self.is_zsh and is_added_to_array):
            self.arrays.add(assignment.name)
            values = before + words.fields(self, assignment.values)
        else:
            values = ["".join(before[:1]) + words.value(self, assignment.values[0])]
        is_huge = sum(map(len, values)) > MAX_VALUE_CHARS
        self.variables[assignment.name] = [HOLE] if is_huge else values

    def _declare(self, name: str) -> None:
        self.arrays.discard(name)
        if self.is_zsh and name in _ZSH_VARIABLES:
            self.doubt()

    def _call(self, body: t.Statement, arguments: list[str]) -> Outcome:
        with self._restoring(["@"]):
            self.variables["@"] = arguments
            try:
                return self.follow(body)
            except Jump as jump:
                if jump.keyword != "return":
                    raise
                return Outcome(jump.status, HOLE)

    @contextmanager
    def _restoring(self, names: Iterable[str]) -> Iterator[None]:
        before = {name: self.variables.get(name) for name in names}
        try:
            yield
        finally:
            for name, held in before.items():
                self.variables.pop(name, None)
                if held is not None:
                    self.variables[name] = held

    def _redirected(self, body: t.Statement, redirects: Sequence[t.Redirect]) -> Outcome:
        stdin, stdouts = self.stdin, dict[str, bool]()  # each with whether it is appended to
        if self.is_zsh and isinstance(body, t.Command):  # which matches patterns before it opens
            words.fields(self, (x for x in body.words if all(isinstance(y, t.Text) for y in x)))
        for redirect in redirects:
            operator, number = redirect.operator, redirect.descriptor
            if operator in ("<<", "<<<"):
                text = words.value(self, redirect.target) + "\n" * (operator == "<<<")
                stdin = Stream(text) if number in ("", "0") else stdin
                continue
            targets = words.fields(self, [redirect.target])
            if self.is_zsh and len(targets) > 1 and ">" in operator:
                return self._redirected(body, _one_for_each(redirects, redirect, targets))
            if len(targets) != 1:
                return self.unreadable() if self.is_zsh else FAILED  # "ambiguous redirect"
            target = targets[0]
            if operator.endswith("&") and (number or target.isdecimal() or target == "-"):
                continue  # another descriptor, not a file
            if operator.startswith("<"):
                if (source := self.read(target)) == FAILED:
                    return FAILED
                is_joined = self.is_zsh and stdin is not self.stdin
                text = stdin.text * is_joined + source.output
                stdin = Stream(text) if number in ("", "0") else stdin
                continue
            is_stdout = number in ("", "1")
            if self._open(target, operator, is_stdout=is_stdout) == FAILED:
                return FAILED
            if is_stdout:  # zsh writes to them all, and Bash to the last
                stdouts = (stdouts if self.is_zsh else {}) | {target: operator.endswith(">>")}

        if self.is_zsh and body == t.Command():  # it runs `cat`, or whatever NULLCMD names
            body = t.Command(((t.Text("cat", quoted=True),),)) if is_known(stdin.text) else body
            self.unreadable()
        outer, self.stdin = self.stdin, stdin
        try:
            outcome = self.follow(body)
        finally:
            self.stdin = outer
        if not stdouts:
            return outcome
        for stdout, appends in stdouts.items() if outcome.output else ():
            text = self.text(stdout) + outcome.output if appends else outcome.output
            self.write(stdout, How.EDIT, text)
        return Outcome(outcome.status)

    def _open(self, target: str, operator: str, *, is_stdout: bool) -> Outcome:
        exists = self.kind(target) is Kind.FILE
        if operator.endswith(">>"):  # which changes a file only if something is then written
            return DONE if exists and is_stdout else self.write(target, How.EDIT)
        if exists and operator != ">|" and "noclobber" in self.settings:
            return FAILED
        return self.write(target, How.REPLACE, "" if is_stdout else HOLE)

    # Control flow

    def _block(self, statements: Iterable[t.Statement]) -> Outcome:
        outcome = DONE
        for statement in statements:
            outcome = _then(outcome, self.follow(statement))
            is_fatal = "errexit" in self.settings and not isinstance(statement, t.Chain | t.Not)
            if is_fatal and outcome.status is Status.FAILED:
                raise Jump("exit", Status.FAILED)
        return outcome

    def _tested(self, statement: t.Statement) -> Outcome:
        """`set -e` does not apply where a failure is asked about."""
        suspended = self.settings & {"errexit"}
        self.settings -= suspended
        try:
            return self.follow(statement)
        finally:
            self.settings |= suspended

    def _chain(self, chain: t.Chain) -> Outcome:
        left = self._tested(chain.left)
        is_and = chain.operator == "&&"
        right = self._follow_if(left.status, chain.right, on_success=is_and)
        if right is None:
            return left
        status = (min if is_and else max)(left.status, right.status)
        return Outcome(status, left.output + right.output)

    def _if(self, statement: t.If) -> Outcome:
        condition = self._tested(statement.condition)
        then = self._follow_if(condition.status, statement.then, on_success=True)
        otherwise = self._follow_if(condition.status, statement.otherwise, on_success=False)
        first, *others = filter(None, [then, otherwise])
        return _then(condition, UNCLEAR if others else first)

    def _follow_if(self, status: Status, body: t.Statement, *, on_success: bool) -> Outcome | None:
        """None if it is skipped."""
        if status is (Status.FAILED if on_success else Status.OK):
            return None
        if status is Status.UNKNOWN or (status is Status.LIKELY and not on_success):
            return self._perhaps(body, is_unlikely=status is Status.LIKELY)
        return self.follow(body)

    def _perhaps(self, body: t.Statement, *, is_unlikely: bool = False) -> Outcome:
        branch = self.fork()
        branch.is_sure = False
        try:
            outcome = branch.follow(body)
        except Jump:
            self.is_sure &= is_unlikely
            return FAILED  # whatever comes next is reached only if this was skipped
        if not is_unlikely:
            for name, held in branch.variables.items():
                if self.variables.get(name) != held:
                    self.variables[name] = [HOLE]
            self.cwd = self.cwd if branch.cwd == self.cwd else HOLE
        return Outcome(outcome.status, outcome.output and HOLE)

    def _case(self, statement: t.Case) -> Outcome:
        subject, is_open = words.value(self, statement.subject), False
        for patterns, body in statement.items:
            spelled = [words.pattern(self, pattern) for pattern in patterns]
            is_open |= not is_known(subject, *spelled)
            if is_open:
                self._perhaps(body)
            elif any(matches(subject, pattern) for pattern in spelled):
                return self.follow(body)
        return UNCLEAR if is_open else DONE

    def _pipeline(self, stages: Sequence[t.Statement]) -> Outcome:
        outer, outcomes = self.stdin, []
        try:
            for number, stage in enumerate(stages, 1):
                # Zsh runs the last stage itself, and fills a pipe as well as a redirect.
                is_own = self.is_zsh and number == len(stages)
                outcomes.append(self.follow(stage if is_own else t.Subshell(stage)))
                is_teed = self.is_zsh and _redirects_output(stage)
                self.stdin = Stream(HOLE if is_teed else outcomes[-1].output)
        finally:
            self.stdin = outer
        counted = outcomes if "pipefail" in self.settings else outcomes[-1:]
        return Outcome(min(outcome.status for outcome in counted), outcomes[-1].output)

    def _loop(self, rounds: Iterable[Status], body: t.Statement) -> Outcome:
        outcome = DONE
        for status in rounds:
            if self.findings.steps > MAX_LOOP_STEPS or self.findings.is_late:
                return _then(outcome, self.unlisted())
            was_sure = self.is_sure
            try:
                outcome = _then(outcome, self._follow_if(status, body, on_success=True) or DONE)
            except Jump as jump:
                if jump.keyword == "break":
                    break
                if jump.keyword != "continue":
                    raise
            finally:
                self.is_sure = was_sure
        return outcome

    def _each(self, name: str, values: list[str]) -> Iterator[Status]:
        for value in values:
            self._declare(name)
            self.variables[name] = [value]
            yield Status.OK

    def _rounds(self, loop: t.While) -> Iterator[Status]:
        for _ in range(MAX_ROUNDS + len(self.stdin.text)):
            status = self._tested(loop.condition).status
            status = status.negated() if loop.until else status
            if status is Status.FAILED:
                return
            yield status
            if status is not Status.OK:
                break
        self.unlisted()  # there may be more rounds


def _one_for_each(
    redirects: Sequence[t.Redirect], several: t.Redirect, targets: list[str]
) -> list[t.Redirect]:
    each = [replace(several, target=(t.Text(target, quoted=True),)) for target in targets]
    return [one for redirect in redirects for one in (each if redirect is several else [redirect])]


def _redirects_output(statement: t.Statement) -> bool:
    redirects = statement.redirects if isinstance(statement, t.Redirected) else ()
    return any(">" in x.operator and x.descriptor in ("", "1") for x in redirects)


def _then(first: Outcome, second: Outcome) -> Outcome:
    output = first.output + second.output
    return Outcome(second.status, output if len(output) < MAX_VALUE_CHARS else HOLE)
