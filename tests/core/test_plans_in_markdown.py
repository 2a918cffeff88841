"""The `tasks.md` of Spec Kit and of Kiro."""

import pytest

from knoot.core.commands import Refused
from knoot.core.plans import faults, reading

SPEC_KIT = """---
description: "Lending"
---
# Tasks: Tool library

**Prerequisites**: plan.md, spec.md

- **[P]**: its files are its own

## Phase 1: Setup

- [X] T001 Make the package
- [ ] T002 [P] Add the linter

## Phase 2: Foundational (shared)

- [ ] T003 Write the schema
- [ ] T004 Seed it (depends on T003)

## Phase 3: User Story 1 - Borrow (Priority: P1)

### Models

- [ ] T005 [P] [US1] Add Tool in src/[name].py
- [ ] T006 [US1] Add Loan (depends on T005)

## Phase 4: User Story 2 - Return (Priority: P2)

- [ ] T007 [US2] Close a loan

## Phase 5: Polish

- [ ] T008 Write the guide
"""
FOUR = "".join(f"- [ ] T00{number} Step {'ABCD'[number - 1]}\n" for number in range(1, 5))

KIRO = """# Implementation Plan

- [x] 1. Make the package
  - Add the entry point
  - _Requirements: 2.1, 3_

- [ ] 2. Loans
  - _Depends on: 1_
- [-] 2.1 Add the model
  - _Requirements: 1.1_
- [ ]* 2.2 Test the model
  - _Depends on: 2.1_

- [ ] 3. Checkpoint: all tests pass
  - [ ] 3.1 Run them
"""


def after(text):
    return {task.id: task.after for task in reading.read(text).drafts if task.after}


@pytest.mark.parametrize(
    "line",
    [
        "T012 [P] [US1] Title (depends on T010)",
        "T012 [US1] [P] Title (Depends on: T010).",
        "T012 [P][US1, US2] [API] Title - depends on T010",
        "**T012** [P] Title (depends on T010 being complete)",
        "**T012: Title** (after T010)",
        "[T012] [P] Title [depends on T10]",
        "[P] T012 Title (requires T010)",
        "T012: Title [P] (depends on T010 (the schema))",
        "T012 Title _Depends on: T010_",
        "T012 Title\n  - **Dependencies**: T010 (the schema must exist)",
    ],
)
def test_spec_kits_id_and_markers_are_no_part_of_the_title(line):
    _, task = reading.read(f"- [ ] T010 Schema\n- [ ] {line}").drafts
    assert (task.id, task.title.rstrip("."), task.after, task.body) == (
        "T012",
        "Title",
        ["T010"],
        "",
    )


@pytest.mark.parametrize(
    "names",
    [
        "T001, T002, T003",
        "T001-T003",
        "T001\u2013T003",
        "T001 through T003",
        "T001-003",
        "T001, T002, and T003",
        "T001 (model), T002 (view), T003",
        "T001/T002 + T003",
        "T001; T002 T003",
    ],
)
def test_lists_and_ranges(names):
    task = reading.read(f"{FOUR}- [ ] T005 Last (depends on {names})").drafts[-1]
    assert (task.title, task.after) == ("Last", ["T001", "T002", "T003"])


@pytest.mark.parametrize(
    "title",
    [
        "Redirect home (after login)",
        "Add User (id: UUID, owner: Team, skills: list)",
        "Wrap it (with @Transactional)",
        "Pick a colour that depends on the theme",
        "[Name] goes in the header",
        "Install dependencies: jest, vite",
    ],
)
def test_a_generated_title_keeps_its_asides(title):
    (task,) = reading.read(f"- [ ] T001 [P] {title}").drafts
    assert (task.id, task.title, task.after, task.assignee) == ("T001", title, [], "")


def test_headings_alone_give_no_order():
    assert after(SPEC_KIT) == {"T004": ["T003"], "T006": ["T005"]}
    assert reading.read(SPEC_KIT).notes == []


def test_the_first_tasks_of_a_phase_wait_for_the_last_of_those_that_it_is_said_to_follow():
    text = f"""{SPEC_KIT}
## Dependencies & Execution Order

- **Setup (Phase 1)**: No dependencies
- **Foundational (Phase 2)**: Depends on Setup being done - BLOCKS all user stories
- **User Story 2 (P2)**: Can start after Phase 2 - independent of US1
- **Polish (last)**: Depends on all the user stories
- Schemas before views
- US2 may come after US1
"""
    assert after(text) == {
        "T003": ["T001", "T002"],
        "T004": ["T003"],
        "T005": ["T004"],
        "T006": ["T005"],
        "T007": ["T004"],
        "T008": ["T006", "T007"],
    }
    (note,) = reading.read(text).notes
    assert note.startswith("2 lines") and "Schemas before views" in note and "US2 may" in note


def test_a_dependency_under_a_heading_is_about_all_its_tasks():
    text = SPEC_KIT.replace("Polish\n", "Polish\n_Depends on: Phases 3 and 4_\n")
    assert after(text)["T008"] == ["T006", "T007"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("- T001 blocks T002, T003", {"T002": ["T001"], "T003": ["T001"]}),
        ("- Tests (T001-T002) before the code (T004)", {"T004": ["T001", "T002"]}),
        ("- **T003** depends on T001 and T002", {"T003": ["T001", "T002"]}),
        ("- T003: after T001", {"T003": ["T001"]}),
        ("- T003 (depends on T001)", {"T003": ["T001"]}),
        ("- T001 depends on T004", {"T001": ["T004"]}),
        ("- T002 needs T001, T004 needs T003", {"T002": ["T001"], "T004": ["T003"]}),
        ("T001 → T002 → T003", {"T002": ["T001"], "T003": ["T002"]}),
        ("```mermaid\nT001 --> T002\n```", {"T002": ["T001"]}),
        ("- **Data first**: T001 (schema) blocks T004", {"T004": ["T001"]}),
        ("- T002 and T003 can run in parallel", {}),
    ],
)
def test_the_section_on_dependencies(line, expected):
    text = f"{FOUR}\n## Dependencies\n{line}"
    assert (after(text), reading.read(text).notes) == (expected, [])


@pytest.mark.parametrize(
    "line",
    [
        "T002 does not depend on T001",
        "| T002 | T001 |",
        "T002 → T001 must be done",
        "Tests (T001-T003) before the code (T003-T004)",
    ],
)
def test_what_is_not_understood_there_is_pointed_out(line):
    plan = reading.read(f"{FOUR}\n## Dependencies\n{line}")
    assert not any(task.after for task in plan.drafts) and f'line 7: "{line}"' in plan.notes[0]


def test_an_unknown_id_there_is_refused():
    drafts = reading.read(f"{FOUR}## Dependencies\n- T009 blocks T002").drafts
    assert '"T009"' in next(faults.on_board(drafts, []))
    with pytest.raises(Refused, match="T009"):
        reading.read(f"{FOUR}## Dependencies\n- T002 blocks T009")


def test_checkboxes_about_the_plan_itself_are_left_out():
    plan = reading.read(f"{FOUR}## Validation Checklist\n- [ ] Each task names a file")
    assert len(plan.drafts) == 4 and "Validation Checklist" in plan.notes[0]


def test_a_task_may_be_a_heading():
    text = "## Setup\n### T001: One\n- [ ] It builds\n\n---\n### T002 [P] Two\n**Depends on**: T001"
    assert [(x.id, x.title, x.after, x.body) for x in reading.read(text).drafts] == [
        ("T001", "One", [], "- [ ] It builds"),
        ("T002", "Two", ["T001"], ""),
    ]


def test_kiros_numbers_are_ids_and_its_requirements_are_no_dependencies():
    plan = reading.read(KIRO)
    assert [(x.id, x.title, x.status, x.after) for x in plan.drafts] == [
        ("1", "Make the package", "done", []),
        ("2", "Loans", "waiting", ["1", "2.1", "2.2"]),
        ("2.1", "Add the model", "waiting", ["1"]),
        ("2.2", "Test the model", "waiting", ["2.1", "1"]),
        ("3", "Checkpoint: all tests pass", "waiting", ["3.1"]),
        ("3.1", "Run them", "waiting", []),
    ]
    assert plan.drafts[0].body == "- Add the entry point\n- _Requirements: 2.1, 3_"
    assert [note.rpartition(" ")[2] for note in plan.notes] == ["2.1.", "2.2."]


def test_a_dash_in_the_box_means_in_progress_only_in_kiros_file():
    text = "- [-] 1. Start"
    assert [(x.id, x.status) for x in reading.read(text).drafts] == [("start", "cancelled")]
    (task,) = reading.read(text, is_from_kiro=True).drafts
    assert (task.id, task.status) == ("1", "waiting")


def test_each_of_kiros_waves_waits_for_the_one_before():
    waves = '{"waves": [{"id": 0, "tasks": ["2.1", "2.2"]}, {"id": 1, "tasks": ["3.1"]}]}'
    assert after(f"{KIRO}\n## Task Dependency Graph\n\n```json\n{waves}\n```\n")["3.1"] == [
        "2.1",
        "2.2",
    ]
