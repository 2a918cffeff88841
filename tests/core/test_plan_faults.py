import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knoot.core.commands import Refused
from knoot.core.plans import faults, reading
from knoot.core.plans.plan import MAX_DEPENDENCIES
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork.planning import MAX_BODY_CHARS, MAX_OPEN_TASKS, MAX_TITLE_CHARS


def found_in(text):
    drafts = reading.read(text).drafts
    return "\n".join([*faults.in_plan(drafts), *faults.on_board(drafts, [])])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("- [ ] a: A (after b)\n- [ ] b: B\n  - Depends on: a", "cycle"),
        ("- [ ] T001 A\n- [ ] T001 B", "2 tasks T001"),
        ("- [ ] T001 A (depends on T009)", 'T001 is after "T009"'),
        ("- [ ] T001 A\n- [ ] T002 B (depends on T001-T003)", '"T003"'),
        ("- [ ] T001 A (depends on the design)", '"the design"'),
        ("- [ ] 1. A\n  - _Depends on: 7_", '1 is after "7"'),
        ("- [ ] a: A\n- [ ] b: B\n  - Dependencies: a, the new billing API", "new billing API"),
        ("- [ ] a: A\n  - depends on nope", '"nope"'),
        ("- [ ] a: A\n  - Depends on: Phase 9", '"Phase 9"'),
        ("- [ ] a: A\n  " + "x" * (MAX_BODY_CHARS + 1), "task a has 20,001 characters"),
    ],
)
def test_a_fault_is_named(text, fault):
    assert fault in found_in(text)


def test_a_long_title_goes_into_the_body_whole():
    title = " ".join(["word"] * 200)
    plan = reading.read(f"- [ ] a: A\n- [ ] b: {title} (after a)\n  More")
    task = plan.drafts[1]
    assert len(task.title) <= MAX_TITLE_CHARS and task.title.endswith("word…")
    assert (task.body, task.after) == (f"{title}\n\nMore", ["a"]) and plan.notes


def test_too_many_tasks_are_refused_before_any_is_looked_at(monkeypatch):
    assert not found_in("- [ ] Work\n" * MAX_OPEN_TASKS)
    monkeypatch.delattr("knoot.core.plans.naming.name")
    tasks = [{"id": number, "title": "Work"} for number in range(MAX_OPEN_TASKS + 1)]
    for text in ("- [ ] Work\n" * len(tasks), json.dumps({"tasks": tasks})):
        with pytest.raises(Refused, match="1,000 open tasks"):
            reading.read(text)


def test_the_limit_on_dependencies_is_the_relays():
    (task, *_) = reading.read("- [ ] a: A\n" + "  - [ ] Part\n" * MAX_DEPENDENCIES).drafts
    msgspec.convert({"title": "A", "after": task.after}, Draft)
    with pytest.raises(Refused, match="Task a waits for more than 100"):
        reading.read("- [ ] a: A\n" + "  - [ ] Part\n" * (MAX_DEPENDENCIES + 1))


PIECES = ["\n", "\n  ", "\n- [ ] ", "\n- ", "\n## ", "T001", "T002", "1.", "2.1", "(", ")", "[P]"]
PIECES += [" ", ":", "_", "**", "depends on", "Dependencies", "blocks", "Phase 1", "-", "→", "```"]
PIECES += ["<!--", "-->", "@", "`", "Validation", "# Task ID: 1\n", "\n### T003 ", "US1", ","]


@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        assert not any("\0" in task.title for task in reading.read(text).drafts)
        found_in(text)
    except Refused:
        pass
