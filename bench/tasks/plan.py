"""A seeded plan, and the project that it starts from."""

import json
import random
from dataclasses import asdict, dataclass
from pathlib import Path

TASKS = 50
CONFLICTS = BROKEN_PAIRS = 5
TYPOS = 4  # which fail the bot's own check once
CANNOT_LAND = ("idle", "gives up", "hopeless", "tampers", "stranded")


@dataclass(frozen=True)
class Task:
    id: str
    kind: str = "plain"
    topic: str = ""  # the list or the name that it shares with another
    needs: tuple[str, ...] = ()
    seconds: float = 0.2  # that the agent takes over each turn

    @property
    def item(self) -> str:
        after = f" (after {', '.join(self.needs)})" * bool(self.needs)
        return f"- [ ] {self.id}: Make part {self.id}{after}\n  {json.dumps(asdict(self))}\n"


def seeded(seed: int) -> list[Task]:
    """The two of a pair become ready together, so that each is done without the other's work."""
    chance = random.Random(seed)
    groups = [[("lists", f"list{n}")] * 2 for n in range(CONFLICTS)]
    groups += [[("renames", f"name{n}"), ("uses", f"name{n}")] for n in range(BROKEN_PAIRS)]
    groups += [[(kind, "")] for kind in (*CANNOT_LAND[:-1], *["typo"] * TYPOS)]
    groups += [[("plain", "")]] * (TASKS - 1 - sum(map(len, groups)))
    chance.shuffle(groups)
    tasks: list[Task] = []
    for group in groups:
        earlier = [x.id for x in tasks if x.kind not in CANNOT_LAND]
        needs = tuple(chance.sample(earlier, min(len(earlier), chance.choice((0, 1, 1, 2, 3)))))
        for kind, topic in chance.sample(group, len(group)):
            seconds = round(chance.uniform(0.2, 1), 2)
            tasks.append(Task(f"p{len(tasks):02}", kind, topic, needs, seconds))
    stuck = next(x.id for x in tasks if x.kind == "hopeless")
    return [*tasks, Task(f"p{len(tasks):02}", "stranded", needs=(stuck,))]


def project() -> dict[str, str]:
    return {
        "check.py": Path(__file__).with_name("check.py").read_text(),
        "parts/first.txt": "",
        **{f"lists/list{n}.txt": "has first\n" for n in range(CONFLICTS)},
        **{f"names/name{n}": "old" for n in range(BROKEN_PAIRS)},
    }
