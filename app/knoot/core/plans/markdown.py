"""A plan in Markdown: a checklist, or the `tasks.md` of Spec Kit or Kiro."""

import re

from knoot.core.commands import Refused
from knoot.core.plans import details, naming, ordering, outline, titles
from knoot.core.plans.outline import Item, Line, Section
from knoot.core.plans.plan import Plan, wait
from knoot.core.plans.references import Meaning, Names
from knoot.core.teamwork.commands import Draft
from knoot.core.teamwork.planning import MAX_BODY_CHARS
from knoot.core.text import count, listing, quote, word

MAX_LINES_QUOTED = 12

_OF_THE_PLAN = re.compile(r"\b(?:checklist|validation|criteria)\b", re.I)


def read(markdown: str, is_from_kiro: bool = False) -> Plan:
    shape = outline.read(markdown)
    for item in (x for x in shape.items if len(x.text) > MAX_BODY_CHARS):
        raise Refused(
            f"The task at line {item.line}, {quote(item.text, 40)}, is over the limit of "
            f"{MAX_BODY_CHARS:,} characters. Shorten it."
        )
    plan = Plan(naming.name(shape, is_from_kiro), [], shape.notes)
    items = _without_own_checks(plan, shape)
    naming.name_the_rest(items)
    names = Names(((x.id, titles.bare(x.text)) for x in items), shape.sections)
    # Each section may count from 1 again, so a number means the nearest such item above.
    names.numbers = {item.number: item.id for item in reversed(items) if item.number}
    order, drafts = ordering.Order(), {}
    for item in items:
        drafts[item] = _draft(item, plan.kind, names, order)
        names.numbers |= {item.number: item.id} if item.number else {}
    plan.drafts = list(drafts.values())
    stated = ordering.read(shape.sections, names)
    _link(drafts, order.pairs + stated.pairs, plan.kind)
    plan.notes += _unread(sorted(order.unread + stated.unread))
    if plan.kind == naming.KIRO:
        plan.notes += _notes_on_kiro(items)
    return plan


def _without_own_checks(plan: Plan, shape: outline.Outline) -> list[Item]:
    """Spec Kit ends some plans with checkboxes about the plan itself, which have no ids."""
    for section in shape.sections if plan.kind == naming.SPEC_KIT else ():
        checks = set(section.items)
        if checks and _OF_THE_PLAN.search(section.title) and not any(x.id for x in checks):
            plan.notes.append(f"Left out the items under {quote(section.title)}: none has an id.")
            for holder in shape.sections:
                holder.items = [x for x in holder.items if x not in checks]
    return shape.sections[0].items


def _draft(item: Item, kind: str, names: Names, order: ordering.Order) -> Draft:
    title = titles.read(item.text, item.id, names, is_generated=kind != naming.CHECKLIST)
    below = details.read(item.details, names)
    draft = Draft(title.text, item.id, skills=title.skills, body=below.body)
    draft.assignee = title.assignee or below.assignee
    title.after.add(below.after)
    wait(draft, title.after.tasks + title.after.unknown)  # the unknown are kept, to be refused
    order.pairs.append((Meaning([item.id]), Meaning(phases=title.after.phases)))
    order.pairs.append((Meaning(title.before + below.before), Meaning([item.id])))
    order.unread += below.doubts
    if item.box and item.box in "xX\u2713\u2714":
        draft.status = "done"
    elif item.text.startswith("~~") or (item.box == "-" and kind != naming.KIRO):
        draft.status = "cancelled"
    return draft


def _link(drafts: dict[Item, Draft], pairs: list[tuple[Meaning, Meaning]], kind: str) -> None:
    by_id = {draft.id: draft for draft in drafts.values()}
    for waiting, awaited in pairs:
        for task_id in waiting.tasks:
            if task_id not in by_id:
                raise Refused(
                    f"Unknown task: the plan says that {word(task_id)} waits for others, and has "
                    "no such task. Correct the id."
                )
            wait(by_id[task_id], awaited.tasks)
    parts: dict[Item, list[str]] = {item: [] for item in drafts}
    for item in reversed(drafts):
        if item.parent in parts:
            parts[item.parent] += [item.id, *parts[item]]
    # Phases come after single tasks, since what those say makes some links needless.
    for waiting, awaited in (x for x in pairs if x[0].phases or x[1].phases):
        last = [x.id for phase in awaited.phases for x in _last(phase, drafts)]
        first = [x for phase in waiting.phases for x in _first(phase, drafts)]
        for draft in first + [by_id[x] for x in waiting.tasks]:
            wait(draft, (x for x in awaited.tasks + last if x != draft.id))
    for item, draft in drafts.items():
        if kind == naming.KIRO and item.parent:  # there the parts are the work, so they wait too
            wait(draft, (x for x in drafts[item.parent].after if x not in parts[item.parent]))
    for item, draft in drafts.items():
        if item.parent in drafts:
            wait(drafts[item.parent], [draft.id])


def _first(phase: Section, drafts: dict[Item, Draft]) -> list[Draft]:
    """The others wait for one of these."""
    open_ids = {x.id for x in phase.items if drafts[x].status == "waiting"}
    return [drafts[x] for x in phase.items if open_ids.isdisjoint(drafts[x].after)]


def _last(phase: Section, drafts: dict[Item, Draft]) -> list[Draft]:
    """When these are done, so is the phase."""
    tasks = [drafts[x] for x in phase.items if drafts[x].status != "cancelled"]
    awaited = {x for task in tasks if task.status == "waiting" for x in task.after}
    return [task for task in tasks if task.id not in awaited]


def _unread(lines: list[Line]) -> list[str]:
    shown = [f"  line {x.number}: {quote(x.text.strip(), 100)}" for x in lines[:MAX_LINES_QUOTED]]
    if rest := [str(x.number) for x in lines[MAX_LINES_QUOTED:]]:
        shown.append(f"  and at {listing(rest, 40)}")
    heading = (
        f"{count(len(lines), 'line')} about order could not be read in full. "
        "To make a task wait, give it `(depends on ID)`."
    )
    return ["\n".join([heading, *shown])] if lines else []


def _notes_on_kiro(items: list[Item]) -> list[str]:
    started = [item.id for item in items if item.box == "-"]
    optional = [item.id for item in items if item.is_optional and item.box in (" ", "")]
    return [
        f"{what} in Kiro, and open to anyone here: {listing(ids, 10)}."
        for what, ids in (("In progress", started), ("Optional", optional))
        if ids
    ]
