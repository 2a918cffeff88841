"""Pages that show one of the team's repositories at a time, and keep regions of it live."""

from collections.abc import Callable
from urllib.parse import urlencode

from fastapi import Response
from pydantic import BaseModel

from knoot.console import render
from knoot.console.inputs import RepoPage, TeamPage, in_repo
from knoot.console.live import streams
from knoot.console.live.views import View, draw_for
from knoot.relay.teams import repos

Views = Callable[[RepoPage], list[View]]


class RepoQuery(BaseModel):
    repo: str = ""  # by default, the first

    def link(self, **changed: object) -> str:
        return urlencode(self.model_dump(exclude_defaults=True) | changed)


async def show(page: TeamPage, name: str, wanted: RepoQuery, views: Views) -> Response:
    rows = await page.query(repos.visible)
    values: dict[str, object] = {"rows": rows, "wanted": wanted, "row": None}
    if repo := wanted.repo or next((row.repo for row in rows), ""):
        wanted.repo, chosen = repo, await in_repo(page, repo)
        regions = await draw_for(page, views(chosen))
        source = f"/app/{name}/live?{wanted.link()}"
        values |= {"row": chosen.row, "regions": regions, "source": source}
    is_sealed = page.relay.settings.key_provider == "mls"
    return render.page(page.request, name, 200, is_sealed=is_sealed, **values)


async def follow(page: TeamPage, wanted: RepoQuery, views: Views) -> Response:
    chosen = await in_repo(page, wanted.repo)
    return await streams.follow(chosen, views(chosen))
