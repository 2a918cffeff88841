import pytest

from knoot.core.plans import reading


def parse(text):
    return reading.read(text).drafts


PLAN = """
# Release plan

Some prose, and a list that is not of tasks:

- a note

- [x] schema: Design the schema
* [ ] **api**: Build the API (after schema) @bo
+ [ ] Write the client - depends on api and schema (skills: typescript, css)
  with retries
- [ ] Docs
    - [X] Write the [guide](docs/guide.md)
\t- [ ] Clean up after the release of @types/node
- [-] Old idea
- [ ] ~~Another~~

```
- [ ] only an example
```
<!-- - [ ] hidden -->
"""


def test_a_checklist_is_read_as_people_write_it():
    tasks = {task.id: task for task in parse(PLAN.replace("\n", "\r\n"))}
    assert [(x.title, x.status) for x in tasks.values()] == [
        ("Design the schema", "done"),
        ("Build the API", "waiting"),
        ("Write the client", "waiting"),
        ("Docs", "waiting"),
        ("Write the [guide](docs/guide.md)", "done"),
        ("Clean up after the release of @types/node", "waiting"),
        ("Old idea", "cancelled"),
        ("Another", "cancelled"),
    ]
    _, api, client, docs, guide, clean, *_ = tasks.values()
    assert (api.id, api.after, api.assignee) == ("api", ["schema"], "bo")
    assert (client.after, client.skills) == (["api", "schema"], ["typescript", "css"])
    assert client.body == "with retries"
    assert (docs.after, clean.after, clean.assignee) == ([guide.id, clean.id], [], "")


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] A: First\n- [ ] B: Second (after A)",
        "- [ ] A. First\n- [ ] B. Second, after A",
        "1. First\n2. Second (depends on 1)",
        "1) [ ] First\n2) [ ] Second (blocked by #1)",
        "- [] First\n- [] Second after first",
        "- [ ] First (id: one)\n- [ ] Second (id: two, after: one)",
        "- [ ] [T1] First\n- [ ] [T2] Second [needs: T1]",
        "- [ ] T1 - First\n- [ ] T2 - Second\n  - depends on: `T1`",
        "- [ ] Task 1: First\n- [ ] Task 2: Second (depends on Task 1)",
        "- [ ] 1. First\n- [ ] 2. Second (after 1)",
        "- [ ] 1.1 First\n- [ ] 1.2 Second (after 1.1)",
        "- [ ] #12 First\n- [ ] #13 Second (blocked by #12)",
        "- [ ] T1 First\n- [ ] Second (after T1-T1)",
        "[ ] First\n[ ] Second (requires First)",
        "> - [ ] First {#one}\n> - [ ] Second; deps: one",
    ],
)
def test_the_ways_to_say_that_one_comes_after_another(text):
    first, second = parse(text)
    assert (first.title, first.after, second.title, second.after) == (
        "First",
        [],
        "Second",
        [first.id],
    )


def test_a_shared_label_is_no_id_and_a_wrong_reference_is_kept_to_be_refused():
    one, other, third = parse("- [ ] fix: crash\n- [ ] fix: crash\n- [ ] Ship (after nope)")
    assert (one.title, one.id, other.id, third.after) == (
        "fix: crash",
        "fix-crash",
        "fix-crash-2",
        ["nope"],
    )


def test_a_title_that_only_looks_marked_up_stays_whole():
    titles = ["Add user id: must be unique", "Support @media queries", "OAuth2 login"]
    titles += ["UTF-8 handling", "S3 upload", "S3 policy", "Update deps: lodash, react"]
    titles += ["Update dependencies: lodash", "Lint src/**/*.py", "Return [] or `(after x)`"]
    tasks = parse("".join(f"- [ ] {title}\n" for title in [*titles, "**Write** the tests"]))
    assert [task.title for task in tasks] == [*titles, "Write the tests"]
    assert not any(task.after or task.assignee for task in tasks)


def test_numbers_count_within_their_section_and_a_reference_ends_with_its_sentence():
    text = "1. A\n2. B (after 1)\n\n## Next\n1. C\n2. D depends on 1. Keep it small"
    assert [(x.title, x.after) for x in parse(text)[1::2]] == [
        ("B", ["a"]),
        ("D. Keep it small", ["c"]),
    ]


def test_separate_accents_and_a_terminals_colours_change_nothing():
    first, second = parse(
        "- [ ] Re\u0301sume\u0301 page\n\x1b[32m- [ ] Ship (after Résumé page)\x1b[0m"
    )
    assert (first.id, second.title, second.after) == ("résumé-page", "Ship", ["résumé-page"])


def test_indented_text_is_the_body_with_its_lines_bullets_and_code():
    body = [
        "Keep the old route.",
        "",
        "- Validate",
        "  - the [ ] box",
        "```make",
        "- [ ] no task",
        "Depends on: nobody",
        "<!-- kept -->",
        "all:",
        "\tcc",
        "```",
        "> A quotation",
    ]
    text = "- [ ] a: A\n" + "".join(f"  {line}\n" for line in body)
    first, part, second = parse(f"{text}  - [ ] p: Part\n\n  The end\n\nProse\n- [ ] b: B")
    assert first.body == "\n".join([*body, "The end"])
    assert (first.after, part.body, second.body) == (["p"], "", "")


@pytest.mark.parametrize("indent", ["  ", "\t", "\u00a0\u00a0", "      "])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_indent_and_line_ending_will_do(indent, end):
    lines = [
        "- [ ] a: A",
        "-\u00a0[ ]\u00a0b: B",
        f"{indent}- One",
        f"{indent}- Depends on:\u00a0a",
    ]
    _, second = parse(end.join(lines))
    assert (second.title, second.body, second.after) == ("B", "- One", ["a"])


@pytest.mark.parametrize(
    "lines",
    [
        "  - _Depends on: 1, 2_",
        "  - *Depends on: 1 and 2.*",
        "  - _Dependencies: Tasks 1-2_",
        "  - Dependencies: [1, 2]",
        "  - Dependencies: 1 2",
        "  - **Dependencies:** Task 1, Task 2",
        "  - **Depends on**: 1 (the schema), 2 ✅",
        "  - __Blocked by__: #1 & #2",
        "  - [ ] Depends on: 1, 2",
        "  - depends on First and Second",
        "  - Requires: 1, 2",
        "  - after 1, 2",
        "  (depends on 1, 2)",
        "  Dependencies: `1`, `2`",
        "Depends on: 1, 2",
        "  - Dependencies:\n    - 1\n    - Second",
        "  Dependencies:\n  - 1\n  - 2",
        "  - Depends on: 1,\n    2",
        "  - Depends on: 1\n  - Depends on: 2",
    ],
)
def test_a_dependency_under_an_item_is_taken_out_of_its_body(lines):
    first, second, third = parse(f"- [ ] 1. First\n- [ ] 2. Second\n- [ ] 3. Third\n{lines}\n")
    assert (third.title, third.after, third.body) == ("Third", [first.id, second.id], "")


@pytest.mark.parametrize("nothing", ["none", "None.", "N/A", "\u2014", "None (it comes first)", ""])
def test_a_task_may_say_that_it_waits_for_nothing(nothing):
    (task,) = parse(f"- [ ] A\n  - Dependencies: {nothing}\n  - Work")
    assert (task.after, task.body) == ([], "- Work")


@pytest.mark.parametrize(
    "line",
    [
        "- After saving, show a notice",
        "- After 1 failure, give up",
        "- Needs 1 more column",
        "- Requires: Python 3.11 or later",
        "- The colour depends on first",
        "- Run it (after first) and ask @bo",
        "- owner: string",
        "- skills: list",
        "- id: UUID",
        "- _Requirements: 1, 2.3_",
        "- Install dependencies: react, vite",
        "- Fields\n  - dependencies: list of ids",
        "- Blocks the main thread",
    ],
)
def test_a_body_is_not_searched_for_what_its_author_did_not_mean(line):
    _, task = parse("- [ ] 1. First\n- [ ] 2. Second\n  " + line.replace("\n", "\n  "))
    assert (task.body, task.after, task.assignee, task.skills) == (line, [], "", [])


def test_what_is_said_beside_a_dependency_stays_in_the_body():
    text = "- [ ] T1: A\n- [ ] T2: B\n  - Depends on: T1. Keep it small\n  - Assignee: @bo\n"
    _, second, third = parse(text + "- [ ] T3: C\n  One commit (depends on T2)")
    assert (second.after, second.body, second.assignee) == (["T1"], "- Keep it small", "bo")
    assert (third.after, third.body) == (["T2"], "One commit (depends on T2)")


def test_a_task_may_say_which_it_blocks():
    tasks = parse("- [ ] a: A (blocks c)\n- [ ] b: B\n  - Blocks: c\n- [ ] c: C")
    assert [(x.title, x.after) for x in tasks] == [("A", []), ("B", []), ("C", ["a", "b"])]


def test_with_no_checkbox_a_dependency_is_still_no_task():
    first, second = parse("---\ntags:\n- x\n---\n1. A\n2. B\n   - Depends on: 1\n   Some text")
    assert (second.after, second.body) == ([first.id], "Some text")


def test_code_that_is_never_closed_hides_no_task_in_silence():
    assert len(parse("- [ ] A\n  ```\n  code\n- [ ] B")) == 2
    assert "line 2" in reading.read("- [ ] A\n```\n- [ ] B").notes[0]


def test_an_id_means_its_own_task_however_like_another_it_is():
    ids = ["a1", "a01", "B", "b", "none-left"]
    text = "".join(f"- [ ] {x}: Work\n" for x in ids) + "- [ ] Last (after none-left, a1, B)"
    assert parse(text)[-1].after == ["none-left", "a1", "B"]
