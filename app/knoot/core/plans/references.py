"""Which tasks a list of names means: by id, number, title, range or phase."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from knoot.core.plans.outline import Section
from knoot.core.plans.phrases import DASH

MAX_LIST_CHARS = 8_000  # room for as many ids as a task may wait for
MAX_OTHER_WORDS = 4  # around an id, as in "T012 must be complete". With more, it is a sentence

_TO = rf" ?(?:{DASH}|\.\.\.?|\u2026|~|to|through|thru) ?"
_RANGE = re.compile(
    rf"([A-Za-z-]{{0,8}}(?:\d+\.)*)(\d{{1,4}}){_TO}(?:tasks? )?\1?(\d{{1,4}})", re.I
)
_CODE = r"[A-Za-z]{1,6}-?\d+(?:\.\d+)*[a-z]?"
_CODES = re.compile(rf"(?<![\w./-]){_CODE}(?:{_TO}(?:{_CODE}|\d+))?\b", re.I)
_NUMBERS = re.compile(rf"\b\d+(?:\.\d+)*(?:{_TO}\d+(?:\.\d+)*)?\b")
_NOTHING = re.compile(
    r"(?:none|nothing|nil|n/?a|no(?: \w+)? (?:dep|prereq|task)\w*)(?![\w-])|no$", re.I
)
_BRACKETS = re.compile(r"\([^()]*\)")
_SEPARATOR = re.compile(r"\([^()]*\)|([,;&\u3001\uff0c]|\+(?= ?\w)|(?<=\d)/|\band\b)", re.I)
_PHASE = re.compile(r"\W*(?:phase|stage|wave|milestone) (\w[\w.]*?)\b(?!\.\d)\W*(.*)", re.I)
_PHASES = re.compile(
    rf"\b(?:phases?|stages?|waves?) (\d[\w.]*)(?:{_TO}(?:phase )?(\d+)|(\+))?", re.I
)
_STORY = re.compile(rf"\b(?:user story |story |us)(\d+)(?:{_TO}(?:us)?(\d+))?\b", re.I)
_STORIES = re.compile(
    r"\b(?:(?:all|every|any|each)(?: \w+){0,2} stor(?:y|ies)|user stories)\b", re.I
)


@dataclass
class Meaning:
    tasks: list[str] = field(default_factory=list)  # ids, of which the file may lack some
    phases: list[Section] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    is_exact: bool = True  # it has no words besides the names

    @property
    def names_some(self) -> bool:
        return bool(self.tasks or self.phases)

    @property
    def is_clear(self) -> bool:
        return self.names_some and not self.unknown

    def add(self, other: "Meaning") -> None:
        self.tasks += other.tasks
        self.phases += other.phases
        self.unknown += other.unknown
        self.is_exact &= other.is_exact


def shape(name: str) -> str:
    """T001 and T012a have the same, and so have 3 and 2.1."""
    return re.sub(r"\d[\d.]*[a-z]?$", "0", name[:80].casefold())


class Names:
    def __init__(
        self, titles: Iterable[tuple[str, str]] = (), sections: Iterable[Section] = ()
    ) -> None:
        """`titles` has each task's id and title."""
        titles = list(titles)
        self.places = {task_id: at for at, (task_id, _) in enumerate(titles)}
        self.numbers: dict[str, str] = {}
        self._by_name = {_key(title): task_id for task_id, title in titles}
        self._by_name |= {_key(task_id): task_id for task_id, _ in titles}
        self._shapes = {shape(task_id) for task_id in self.places}
        self._inserted = defaultdict(list)  # T012a was put in after T012, so a range has it
        for task_id, _ in titles:
            if re.search(r"\d[a-z]$", task_id):
                self._inserted[_key(task_id[:-1])].append(task_id)
        self._phases: dict[str, Section] = {}
        self._phase_names: dict[str, Section] = {}
        self._stories: dict[str, Section] = {}
        for section in (x for x in sections if x.items):
            if found := _PHASE.match(section.title[:200]):
                self._phases[found[1].casefold()] = section
                if story := _STORY.search(found[2]):
                    self._stories[story[1]] = section
                elif first := re.match(r"\w+", found[2]):
                    self._phase_names.setdefault(first[0].casefold(), section)

    def read(self, text: str, *, is_firm: bool = False) -> Meaning:
        """Unless it `is_firm` that tasks are meant, "3 retries" does not mean task 3."""
        if len(text) > MAX_LIST_CHARS:
            return Meaning(unknown=[text])
        if task := self._task(_tidy(text)):
            return Meaning([task])
        meaning, noun = Meaning(), ""
        if _NOTHING.match(_tidy(text)):
            return meaning
        for part in filter(_tidy, _parts(text)):
            # "Phases 3 and 4" says the noun once.
            part = noun + part if part[:1].isdigit() else part
            noun = "phase " if _PHASES.match(_tidy(part)) else ""
            meaning.add(self._one(part, is_firm))
        return meaning

    def places_of(self, meaning: Meaning) -> list[int]:
        """Where its tasks come in the file. A phase is given by its first and its last."""
        ends = [x.id for phase in meaning.phases for x in (phase.items[0], phase.items[-1])]
        return [self.places[x] for x in meaning.tasks + ends if x in self.places]

    def _one(self, part: str, is_firm: bool) -> Meaning:
        name = _tidy(_BRACKETS.sub("", part))
        if tasks := self._tasks(_tidy(part)) or self._tasks(name):
            return Meaning(tasks)
        is_short = len(re.findall(r"\w+", _CODES.sub("", name))) <= MAX_OTHER_WORDS + 1
        tasks = [x for code in _CODES.findall(name) for x in self._tasks(code, must_fit=True)]
        if not tasks and is_firm and self.numbers and _NUMBERS.match(name):
            tasks = [x for number in _NUMBERS.findall(name) for x in self._tasks(number)]
        if tasks and is_short:
            return Meaning(tasks, is_exact=False)
        for brackets in _BRACKETS.findall(part):  # as in "Tests (T004-T007)"
            if (inner := self.read(brackets[1:-1])).is_clear and is_short:
                return Meaning(inner.tasks, inner.phases, is_exact=False)
        if is_short and (phases := self._phases_in(name, is_firm)):
            return Meaning(phases=phases)
        return Meaning(unknown=[name or _tidy(part)])

    def _task(self, name: str) -> str | None:
        if name in self.places:
            return name
        return self._by_name.get(key := _key(name)) or self.numbers.get(key)

    def _tasks(self, name: str, must_fit: bool = False) -> list[str]:
        """An id that looks like the file's own is meant as one, whether or not it is there."""
        if task := self._task(name):
            return [task]
        if not (span := _RANGE.fullmatch(name)):
            return [name] if self._fits(name) else []
        numbers = range(int(span[2]), int(span[3]) + 1)
        names = [f"{span[1]}{number:0{len(span[2])}}" for number in numbers[:1_001]]
        if not names or ((must_fit or _STORY.match(name)) and not self._fits(names[0])):
            return []
        has_both_ends = self._task(names[0]) and self._task(names[-1])
        tasks = []
        for each in names:
            if task := self._task(each) or (None if has_both_ends else each):
                tasks.append(task)
            tasks += self._inserted.get(_key(each), []) if each != names[-1] else []
        return tasks

    def _fits(self, name: str) -> bool:
        form = shape(name)
        return form.endswith("0") and (form in self._shapes or (form == "0" and bool(self.numbers)))

    def _phases_in(self, name: str, is_firm: bool) -> list[Section]:
        if found := _PHASES.search(name):
            first = found[1].rstrip(".").casefold()
            last = next(reversed(self._phases), "") if found[3] else found[2] or first
            return _between(self._phases, first, last)
        if not is_firm:
            return []
        if story := _STORY.search(name):
            return _between(self._stories, story[1], story[2] or story[1])
        if _STORIES.search(name):
            return list(self._stories.values())
        phase = self._phase_names.get(name.casefold().removeprefix("the ").partition(" ")[0])
        return [phase] if phase else []


def _between(sections: dict[str, Section], first: str, last: str) -> list[Section]:
    if first not in sections or last not in sections:
        return []
    order = list(sections)
    return [sections[x] for x in order[order.index(first) : order.index(last) + 1]]


def _parts(text: str) -> Iterator[str]:
    start = 0
    for found in _SEPARATOR.finditer(text):
        if found[1]:
            yield text[start : found.start()].strip()
            start = found.end()
    yield text[start:].strip()


def _tidy(name: str) -> str:
    """Without emphasis, links, ticks, or the word "task"."""
    name = re.sub(r"(?<=\])\([^()]*\)|[*`\[\]]", "", name)
    found = re.search(r"[^\W_](?:.*(?:[^\W_]|[)+]))?", name)
    return re.sub(r"^(?:sub)?(?:tasks?|steps?) #?", "", found[0], flags=re.I) if found else ""


def _key(name: str) -> str:
    return re.sub(r"(?<![\d.])0+(?=\d)", "", _tidy(name).casefold())
