import json

import pytest

from knoot.core.commands import Refused
from knoot.core.plans import reading

TASKS = [
    {"id": 1, "title": "Schema", "status": "done", "subtasks": [{"id": 1, "title": "Tables"}]},
    {
        "id": "2",
        "title": "Loans (after hours) @desk",
        "description": "Lend a tool.",
        "details": "One row each.\n\n# Status: a column",
        "testStrategy": "Borrow twice.",
        "status": "in-progress",
        "dependencies": [1],
        "subtasks": [
            {"id": 1, "title": "Model", "status": "pending", "dependencies": [], "details": None},
            {"id": 2, "title": "Route", "status": "pending", "dependencies": [1, "1.1"]},
            {"id": 3, "title": "Fines", "status": "cancelled"},
        ],
    },
]
AS_TEXT = """# Task ID: 2
# Title: Loans (after hours) @desk
# Status: in-progress
# Dependencies: 1
# Priority: high
# Description: Lend a tool.
# Details:
One row each.

# Status: a column

# Test Strategy:
Borrow twice.

# Subtasks:
## 1. Model [pending]
### Dependencies: None
### Description:
### Details:

## 2. Route [pending]
### Dependencies: 2.1, 1.1

## 3. Fines [cancelled]
### Dependencies: None
"""
AS_MARKDOWN = """# Task ID: 2

**Title:** Loans (after hours) @desk

**Status:** in-progress

**Dependencies:** 1 ✓

**Description:** Lend a tool.

**Details:**

One row each.

# Status: a column

**Test Strategy:**

Borrow twice.

## Subtasks

### 2.1. Model

**Status:** pending
**Dependencies:** None

### 2.2. Route

**Status:** pending
**Dependencies:** 2.1, 1.1

### 2.3. Fines

**Status:** cancelled
"""


def read(document, **options):
    return reading.read(json.dumps(document, indent=2), **options)


@pytest.mark.parametrize("document", [{"tasks": TASKS}, {"shop": {"tasks": TASKS, "metadata": {}}}])
def test_subtasks_wait_for_what_their_task_does_and_it_waits_for_them(document):
    plan = read(document)
    assert [(x.id, x.title, x.status, x.after) for x in plan.drafts] == [
        ("1", "Schema", "done", ["1.1"]),
        ("1.1", "Tables", "done", []),
        ("2", "Loans (after hours) @desk", "waiting", ["1", "2.1", "2.2"]),
        ("2.1", "Model", "waiting", ["1"]),
        ("2.2", "Route", "waiting", ["2.1", "1.1", "1"]),
        ("2.3", "Fines", "cancelled", ["1"]),
    ]
    assert plan.drafts[2].body == (
        "Lend a tool.\n\nOne row each.\n\n# Status: a column\n\nTest strategy:\nBorrow twice."
    )
    assert plan.notes == ["Marked in-progress, and open to anyone here: 2."]


@pytest.mark.parametrize("text", [AS_TEXT, AS_MARKDOWN, AS_TEXT.replace("\n", "\r\n")])
def test_a_tasks_own_file_says_the_same(text):
    assert reading.read(text).drafts == read({"tasks": TASKS}).drafts[2:]


def test_a_subtasks_description_in_markdown_has_no_label():
    text = AS_MARKDOWN.replace("** None\n", "** None\n\nTwo columns.\n\n**Details:**\n\nIndexed.\n")
    task = reading.read(text).drafts[1]
    assert (task.after, task.body) == (["1"], "Two columns.\n\nIndexed.")


def test_one_tag_is_read_and_the_others_are_named():
    tags = {"master": {"tasks": TASKS}, "next": {"tasks": [{"id": 1, "title": "Other"}]}}
    assert "another: next" in read(tags).notes[0]
    assert [task.title for task in read(tags, tag="next").drafts] == ["Other"]
    assert len(read(tags | {"master": {"tasks": []}}).drafts) == 1
    with pytest.raises(Refused, match="--tag: master, next"):
        read(tags, tag="nope")


def test_a_deferred_task_is_given_to_nobody():
    plan = read({"tasks": [{"id": 1, "title": "Later", "status": "deferred"}]})
    assert plan.drafts[0].status == "cancelled" and "retry" in plan.notes[0]


def test_a_dependency_written_as_a_number_keeps_its_digits():
    text = '{"tasks": [{"id": 4, "title": "A", "dependencies": [3.10]}]}'
    assert reading.read(text).drafts[0].after == ["3.10"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"tasks": [{"id": 1}]}', "title"), ('{"tasks": [', "truncated"), ('{"a": 1}', "tasks")],
)
def test_other_json_is_refused_with_its_fault(text, cause):
    with pytest.raises(Refused, match=cause):
        reading.read(text)
