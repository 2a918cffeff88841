"""Pages that show one of the team's repositories at a time, and keep regions of it live."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from fastapi import Request, Response
from markupsafe import Markup
from pydantic import BaseModel

from knoot.console import live, render
from knoot.relay.services import Services
from knoot.relay.tables import StreamRow
from knoot.relay.teams import repos
from knoot.relay.teams.caller import Caller

Draw = Callable[[StreamRow], Awaitable[dict[str, str]]]


class RepoQuery(BaseModel):
    repo: str = ""  # by default, the first

    def link(self, **changed: object) -> str:
        return urlencode(self.model_dump(exclude_defaults=True) | changed)


async def show(
    request: Request, relay: Services, caller: Caller, name: str, wanted: RepoQuery, draw: Draw
) -> Response:
    rows = await relay.database.query(repos.visible, caller)
    values: dict[str, object] = {"row": None}
    if repo := wanted.repo or next((row.repo for row in rows), ""):
        wanted.repo, row = repo, await relay.database.query(repos.get, caller, repo)
        regions = {region: Markup(markup) for region, markup in (await draw(row)).items()}
        values = {"row": row, "regions": regions, "source": f"/app/{name}/live?{wanted.link()}"}
    is_sealed = relay.settings.key_provider == "mls"
    return render.page(request, name, 200, rows=rows, wanted=wanted, is_sealed=is_sealed, **values)


async def follow(
    request: Request, relay: Services, caller: Caller, wanted: RepoQuery, draw: Draw
) -> Response:
    regions = live.Regions()

    async def update() -> live.Update:
        row = await relay.database.query(repos.get, caller, wanted.repo)
        return live.Update(regions.changed(await draw(row)), position=0)

    await relay.database.query(repos.get, caller, wanted.repo)
    return live.stream(request, relay, caller, update)
