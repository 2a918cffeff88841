"""Task Master's `tasks.json`, and the file that it writes for each task."""

import re

import msgspec

from knoot.core.commands import Refused
from knoot.core.plans.plan import Plan, check_count, wait
from knoot.core.teamwork.commands import Draft
from knoot.core.text import clean, listing, one_line, word

KIND = "Task Master's tasks"
DEFAULT_TAG = "master"

_START = re.compile(r"^# Task ID: *(\S+) *$", re.MULTILINE | re.I)
_FIELD = re.compile(
    r"(?:#{1,3} |\*\*)(title|status|dependencies|priority|description|details|test strategy)"
    r":(?:\*\*)? *(.*)",
    re.I,
)
_LONG_FIELDS = ("description", "details", "test strategy")
_SUBTASKS = re.compile(r"^#{1,2} Subtasks:? *$", re.MULTILINE | re.I)
# Details hold numbered headings too, but no field comes right after those.
_SUBTASK = re.compile(
    r"^#{2,3} (\d[\d.]*)\. (.*)\n(?=\s*+(?:### |\*\*)(?:Status|Dependencies):)", re.MULTILINE
)


class _Task(msgspec.Struct, rename="camel"):
    id: int | str
    title: str
    description: str | None = None
    details: str | None = None
    test_strategy: str | None = None
    acceptance_criteria: str | list[str] | None = None
    status: str | None = None
    dependencies: list[msgspec.Raw] | None = None  # as a number, 3.10 would become 3.1
    subtasks: list["_Task"] | None = None


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*+(?:\{\s*+(?:["}]|$)|\[\s*+\{)', text))


def is_task_file(text: str) -> bool:
    return bool(_START.match(text.lstrip()))


def read_json(text: str, tag: str = "") -> Plan:
    notes: list[str] = []
    try:
        tasks = msgspec.json.decode(_chosen(text, tag, notes), type=list[_Task])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refused(f"That is not a tasks.json of Task Master's: {error}. Correct it.") from None
    return _plan(tasks, notes)


def read_task_file(text: str) -> Plan:
    """Several may have been joined into one."""
    _, *pieces = _START.split(text.lstrip())
    check_count(len(pieces) // 2)
    tasks = []
    for task_id, piece in zip(pieces[::2], pieces[1::2], strict=True):
        own, *rest = _SUBTASKS.split(piece)
        _, *parts = _SUBTASK.split("\n".join(rest))
        task = _from_fields(task_id, "", own)
        task.subtasks = [_from_fields(*parts[at : at + 3]) for at in range(0, len(parts), 3)]
        tasks.append(task if task.subtasks else _from_fields(task_id, "", piece))
    return _plan(tasks, [])


def _chosen(text: str, tag: str, notes: list[str]) -> str | msgspec.Raw:
    """The list of tasks. Before there were tags, the file had only one."""
    if text.lstrip().startswith("["):
        return text
    top = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    if bytes(top.get("tasks", b"")).startswith(b"["):
        tags = {DEFAULT_TAG: top["tasks"]}
    else:
        objects = {name: raw for name, raw in top.items() if bytes(raw).startswith(b"{")}
        fields = {x: msgspec.json.decode(objects[x], type=dict[str, msgspec.Raw]) for x in objects}
        tags = {name: found["tasks"] for name, found in fields.items() if "tasks" in found}
    if not tags:
        raise msgspec.DecodeError('it has no "tasks"')
    in_use = [name for name, tasks in tags.items() if bytes(tasks).strip(b"[] \t\n")] or [*tags]
    chosen = tag or (in_use[0] if len(in_use) == 1 else DEFAULT_TAG)
    if chosen not in (tags if tag else in_use):
        choice = listing([*map(word, in_use)], 20)
        raise Refused(f"There are no tasks under {word(chosen)}. Choose with --tag: {choice}.")
    if not tag and (others := [word(name) for name in in_use if name != chosen]):
        notes.append(f"Read the tag {chosen}. --tag chooses another: {listing(others, 20)}.")
    return tags[chosen]


def _from_fields(task_id: str, title: str, text: str) -> _Task:
    fields: dict[str, list[str]] = {}
    lines = unlabelled = list[str]()  # in Markdown, a subtask's description
    for line in text.split("\n"):
        found = _FIELD.match(line)
        name = found[1].casefold() if found else ""
        # Once the details have begun, what looks like a field is their text.
        if found and name not in fields and ("details" not in fields or name == "test strategy"):
            fields[name] = [found[2]]
            lines = fields[name] if name in _LONG_FIELDS else unlabelled
        else:
            lines.append(line)
    fields.setdefault("description", unlabelled)
    values = {name: "\n".join(lines).strip() for name, lines in fields.items()}
    if "status" not in values and (ending := re.search(r" \[([\w-]+)\]$", title.rstrip())):
        title, values["status"] = title[: ending.start()], ending[1]
    # Each may have a sign of its status after it, or "(Not found)".
    named = re.findall(r"\w[\w.-]*", re.sub(r"\([^()]*\)", "", values.get("dependencies", "")))
    strategy = values.get("test strategy", "")
    return _Task(
        task_id,
        title or values.get("title", ""),
        values.get("description"),
        values.get("details"),
        "" if strategy == "No test strategy provided." else strategy,
        status=values.get("status"),
        dependencies=[msgspec.Raw(f'"{x}"') for x in named if x.casefold() != "none"],
    )


def _plan(tasks: list[_Task], notes: list[str]) -> Plan:
    plan = Plan(KIND, [], notes)
    by_status: dict[str, list[str]] = {}
    _add(plan, tasks, None, by_status)
    for status, ids in by_status.items():
        if status == "deferred":
            notes.append(f"Deferred, so cancelled until `knoot task retry`: {listing(ids, 10)}.")
        elif status not in ("pending", "todo"):
            notes.append(f"Marked {word(status)}, and open to anyone here: {listing(ids, 10)}.")
    return plan


def _add(
    plan: Plan, tasks: list[_Task], parent: Draft | None, by_status: dict[str, list[str]]
) -> list[Draft]:
    stem = f"{parent.id}." if parent else ""
    ids = [stem + str(task.id).removeprefix(stem) for task in tasks]
    siblings, drafts = set(ids), []
    for task_id, task in zip(ids, tasks, strict=True):
        draft = Draft(one_line(task.title), task_id, body=_body(task))
        plan.drafts.append(draft)
        check_count(len(plan.drafts))
        status = (task.status or "pending").casefold()
        if status in ("done", "completed", "complete"):
            draft.status = "done"
        elif status in ("cancelled", "canceled"):
            draft.status = "cancelled"
        elif parent and parent.status != "waiting":
            draft.status = parent.status
        else:
            draft.status = "cancelled" if status == "deferred" else "waiting"
            by_status.setdefault(status, []).append(task_id)
        # In a subtask, a plain number means a sibling if there is one, and otherwise a task.
        named = [bytes(raw).decode().strip('" ') for raw in task.dependencies or ()]
        wait(
            draft, (stem + x if stem + x in siblings and stem + x != task_id else x for x in named)
        )
        wait(draft, (x for x in parent.after if not x.startswith(stem)) if parent else ())
        parts = _add(plan, task.subtasks or [], draft, by_status)
        wait(draft, (part.id for part in parts if part.status != "cancelled"))
        drafts.append(draft)
    return drafts


def _body(task: _Task) -> str:
    criteria = task.acceptance_criteria
    parts = [
        ("", task.description),
        ("", task.details),
        ("Acceptance criteria:\n", "\n".join(criteria) if isinstance(criteria, list) else criteria),
        ("Test strategy:\n", task.test_strategy),
    ]
    return clean("\n\n".join(lead + text.strip() for lead, text in parts if text and text.strip()))
