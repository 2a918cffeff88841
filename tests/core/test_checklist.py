import pytest

from knoot.core.teamwork.checklist import parse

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
        ("Write the client with retries", "waiting"),
        ("Docs", "waiting"),
        ("Write the [guide](docs/guide.md)", "done"),
        ("Clean up after the release of @types/node", "waiting"),
        ("Old idea", "cancelled"),
        ("Another", "cancelled"),
    ]
    _, api, client, docs, guide, clean, *_ = tasks.values()
    assert (api.id, api.after, api.assignee) == ("api", ["schema"], "bo")
    assert (client.after, client.skills) == (["api", "schema"], ["typescript", "css"])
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
