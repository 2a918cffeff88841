"""One round: many changes at once, since a run of the checker takes seconds."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

import tree_sitter

from bench.definitions import trees
from bench.definitions.changes import Definition, Edit, applied, changes_to, definitions_in
from bench.definitions.languages import Language, Line

TRIALS = 60
MAX_CHECKS = 8
MAX_CALL_LINES = 6
RENAMED, WITHHELD = b"Renamed", b"Withheld"

Respellings = Mapping[Line, Mapping[bytes, bytes]]  # the ending that each word of a line gets


@dataclass(frozen=True)
class Trial:
    definition: Definition
    change: str
    edits: list[Edit]
    site: Line
    span: frozenset[Line]  # the site's whole call, anywhere in which an error may be put
    is_prose: bool

    @property
    def word(self) -> bytes:
        return self.definition.word

    @property
    def takes_name(self) -> bool:
        return self.change in ("rename", "removal")


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    text: str
    is_clash: bool | None  # None if the checker cannot tell
    is_flagged: bool
    was_alone: bool

    def __str__(self) -> str:
        verdict = {True: "missed", False: "false alarm", None: "not judged"}[self.is_clash]
        trial, (path, line) = self.trial, self.trial.site
        defined = f"{trial.definition.path}:{trial.definition.name.start_point[0] + 1}"
        what = f"{trial.change} of {trial.word.decode()} in {defined}"
        return f"{verdict}: {what}, at {path}:{line + 1}: {self.text}"


class Project:
    def __init__(
        self, files: trees.Files, paths: list[str], language: Language, scratch: Path
    ) -> None:
        self._files, self._paths, self._language, self._scratch = files, paths, language, scratch
        parser = tree_sitter.Parser(tree_sitter.Language(language.grammar()))
        self._roots = {path: parser.parse(files[path]).root_node for path in paths}
        self._lines = {(x, n): text for x in paths for n, text in enumerate(files[x].split(b"\n"))}
        self._definitions = [x for y in paths for x in definitions_in(y, self._roots[y], language)]
        self._mentions: dict[bytes, list[Line]] = defaultdict(list)
        for line, text in self._lines.items():
            for word in dict.fromkeys(re.findall(_pattern(rb"\w+"), text)):
                self._mentions[word].append(line)
        self._written: dict[str, bytes] = {}
        self._faults: set[Line] = set()
        self._faults = self._errors(files)

    def round(self, chance: Random) -> list[Outcome]:
        trials = self._trials(chance)
        judged = self._judged(trials) | {x.site for x in trials if x.is_prose}
        return [
            self._outcomes([x.trial], judged)[0] if x.is_clash == (not x.is_flagged) else x
            for x in self._outcomes(trials, judged)
        ]

    def _outcomes(self, trials: list[Trial], judged: set[Line]) -> list[Outcome]:
        mended, clashes = self._merge(trials)
        withheld = {x.site: {x.word: WITHHELD} for x in trials}
        base = self._version([], withheld)
        theirs = self._version(trials, {**mended, **withheld}, removes=True)
        stale = trees.stale(base, self._files, trees.broken(base, theirs))
        flagged = {(x.path, x.line - 1) for x in stale}
        return [
            Outcome(
                x,
                self._lines[x.site].decode(errors="replace").strip(),
                x.site in clashes if x.site in judged else None,
                x.site in flagged,
                was_alone=len(trials) == 1,
            )
            for x in trials
        ]

    def _trials(self, chance: Random) -> list[Trial]:
        """No two touch each other's lines, so that an error has one cause."""
        trials: list[Trial] = []
        taken: set[Line] = set()
        named: set[Line] = set()
        spans: set[Line] = set()
        for definition in chance.sample(self._definitions, len(self._definitions)):
            mentions = self._mentions[definition.word]
            changes = changes_to(definition, self._language)
            changes = {"rename": [], "removal": [], **changes}
            change = chance.choice(list(changes))
            head = definition.path, definition.name.start_point[0]
            own = {head} if change == "rename" else _lines_of(definition.path, definition.whole)
            if not (sites := [x for x in mentions if x not in own]) or len(trials) == TRIALS:
                continue
            trial = self._trial(definition, change, changes[change], chance.choice(sites))
            is_apart = taken.isdisjoint(own | trial.span) and spans.isdisjoint(mentions)
            if is_apart and not trial.span & (named | self._faults) and head not in self._faults:
                trials.append(trial)
                taken |= own | trial.span
                spans |= trial.span
                named |= {*mentions}
        return trials

    def _trial(self, definition: Definition, change: str, edits: list[Edit], site: Line) -> Trial:
        (path, row), root = site, self._roots[site[0]]
        columns = [x.start() for x in re.finditer(_pattern(definition.word), self._lines[site])]
        nodes = [root.descendant_for_point_range((row, x), (row, x + 1)) or root for x in columns]
        span, node = {site}, nodes[0]
        for outer in filter(None, (node.parent, node.parent and node.parent.parent)):
            arguments = outer.child_by_field_name("arguments")
            if arguments and arguments.start_byte == node.end_byte:
                span |= set(sorted(_lines_of(path, arguments))[:MAX_CALL_LINES])
                span |= {(path, outer.start_point[0]), (path, arguments.end_point[0])}
        is_prose = all(re.search("comment|string", x.type) for x in nodes)
        return Trial(definition, change, edits, site, frozenset(span), is_prose)

    def _judged(self, trials: list[Trial]) -> set[Line]:
        """The sites at which the checker rejects a name that nothing has. One can hide another."""
        waiting, judged = {x.site: {x.word: WITHHELD} for x in trials if not x.is_prose}, set()
        for _ in range(3):
            if not (errors := self._errors(self._version([], waiting)) & waiting.keys()):
                break
            judged |= errors
            waiting = {site: x for site, x in waiting.items() if site not in errors}
        return judged

    def _merge(self, trials: list[Trial]) -> tuple[Respellings, set[Line]]:
        """Mends each use of an old name that the checker finds, and notes the sites among them."""
        mended: dict[Line, dict[bytes, bytes]] = defaultdict(dict)
        renamed = [x for x in trials if x.takes_name]
        for trial in renamed:
            for line in _own_names(trial.definition):
                mended[line][trial.word] = RENAMED
        clashes: set[Line] = set()
        for _ in range(MAX_CHECKS):
            errors = self._errors(self._version(trials, mended))
            clashes |= {x.site for x in trials if errors & ({x.site} if x.takes_name else x.span)}
            stale = [
                (line, x.word)
                for x in renamed
                for line in errors.intersection(self._mentions[x.word])
                if x.word not in mended[line]
            ]
            if not stale:
                break
            for line, word in stale:
                mended[line][word] = RENAMED
        return mended, clashes

    def _version(
        self, trials: Iterable[Trial], respellings: Respellings, *, removes: bool = False
    ) -> trees.Files:
        """For the checker a removal is a rename, so that its other users can be mended."""
        edits: dict[str, list[Edit]] = defaultdict(list)
        for trial in trials:
            whole = trial.definition.whole
            is_removed = removes and trial.change == "removal"
            edits[trial.definition.path] += [Edit(*whole.byte_range)] if is_removed else trial.edits
        files = {**self._files, **{x: applied(self._files[x], edits[x]) for x in edits}}
        for (path, row), endings in respellings.items():
            lines = files[path].split(b"\n")
            for word, ending in endings.items():
                lines[row] = re.sub(_pattern(word), word + ending, lines[row])
            files[path] = b"\n".join(lines)
        return files

    def _errors(self, files: trees.Files) -> set[Line]:
        for path, content in files.items():
            if self._written.get(path) != content:
                (self._scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (self._scratch / path).write_bytes(content)
                self._written[path] = content
        return self._language.errors(self._scratch, self._paths) - self._faults


def _own_names(definition: Definition) -> list[Line]:
    """A Java class does not parse unless its constructors are renamed with it."""
    body = definition.node.child_by_field_name("body")
    constructors = [x for x in body.children if "constructor_decl" in x.type] if body else []
    names = filter(None, (x.child_by_field_name("name") for x in constructors))
    return [(definition.path, x.start_point[0]) for x in (definition.name, *names)]


def _lines_of(path: str, node: tree_sitter.Node) -> set[Line]:
    return {(path, row) for row in range(node.start_point[0], node.end_point[0] + 1)}


def _pattern(word: bytes) -> bytes:
    """Not where it is part of a path, as in an import."""
    return rb"(?<![\w/-])" + word + rb"(?![\w/-])"
