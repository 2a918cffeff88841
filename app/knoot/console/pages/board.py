"""A repository's task board, a page at a time. `task_actions` has what a person can do there."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from knoot.console import graph, picker, task_conflicts, task_list
from knoot.console.inputs import InTeam, RepoPage
from knoot.console.live.views import RepoCanvas, View, beyond_files, of_repo
from knoot.console.pages import task_actions
from knoot.core.state import State
from knoot.core.teamwork import assignees
from knoot.core.teamwork_state import MAX_SUMMARY_CHARS

router = APIRouter()
router.include_router(task_actions.router)

_REGIONS = ("groups", "tasks", "dependencies", "assignees")


class BoardQuery(picker.RepoQuery):
    group: Literal[""] | task_list.Group = ""
    q: str = Field("", max_length=200)
    page: int = Field(1, ge=1)
    task: str = Field("", max_length=256)  # that one alone, whatever the rest says

    def url(self, **changed: object) -> str:
        return f"/app/board?{self.model_copy(update={'page': 1, 'task': ''} | changed).link()}"


Wanted = Annotated[BoardQuery, Query()]


async def _draw(wanted: BoardQuery, page: RepoCanvas) -> dict[str, str]:
    """The event loop only picks the page's tasks. Threads search, compare and draw."""
    members = (await page.relay.hub.roster(page.row)).members
    only, group = ({wanted.task}, "") if wanted.task else (None, wanted.group)
    if wanted.q.strip() and not wanted.task:
        texts = await page.relay.look(page.row, task_list.texts)
        only = await asyncio.to_thread(task_list.matching, texts, wanted.q)

    def pick(state: State) -> tuple[task_list.Listing, task_conflicts.Snapshot, dict[str, object]]:
        listing = task_list.arrange(state, only, group, wanted.page)
        seen = task_conflicts.snapshot(state, (x.card.task.id for x in listing.rows))
        names = assignees.sure_names(state, members)
        return listing, seen, {"policy": state.teamwork.policy, "names": names}

    listing, seen, values = await page.relay.look(page.row, pick)

    def draw() -> dict[str, str]:
        values.update(wanted=wanted, listing=listing, groups=task_list.GROUPS, size=graph)
        values.update(picture=graph.draw(listing.nodes), conflicts=task_conflicts.find(seen))
        return {
            x: page.html(f"board/{x}", longest_note=MAX_SUMMARY_CHARS, **values) for x in _REGIONS
        }

    return await asyncio.to_thread(draw)


def _views(wanted: BoardQuery, page: RepoPage) -> list[View]:
    return [of_repo(page.row, ("board", wanted.link()), partial(_draw, wanted), beyond_files)]


@router.get("/board")
async def show(page: InTeam, wanted: Wanted) -> Response:
    return await picker.show(page, "board", wanted, partial(_views, wanted))


@router.get("/board/live")
async def follow(page: InTeam, wanted: Wanted) -> Response:
    return await picker.follow(page, wanted, partial(_views, wanted))
