"""One repository: who is here, its log, and what a person can do to it."""

import asyncio
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Header, Query, Response
from pydantic import BaseModel, Field

from knoot.console import activity, branches, live, render, timeline
from knoot.console.inputs import InRepo, RepoPage, Typed
from knoot.console.summaries import RECENT_EVENTS
from knoot.core import wire
from knoot.core.commands import Command, Refused, Send, Take
from knoot.core.events import Event
from knoot.core.state import State, fold
from knoot.core.teamwork.events import LandingHeld
from knoot.core.text import word
from knoot.relay.errors import Denied
from knoot.relay.repo_views import as_json_lines
from knoot.relay.store import Selection
from knoot.relay.tables import now
from knoot.relay.teams import audit, repos

router = APIRouter(prefix="/repos/{repo}")

PAGE = 50
CATCH_UP_PAGE = 500
PICTURE_EVENTS = 1_000
EVENT_TYPES = sorted(wire.EVENT_TYPES)
Position = Annotated[int, Field(ge=0, lt=2**62)]


class LogQuery(BaseModel):
    person: str = ""
    type: str = ""
    path: str = ""  # any part of one
    file: str = ""  # exactly this one
    before: Position | None = None
    after: Position = 0
    epoch: str = ""

    def select(self, **bounds: Any) -> Selection:
        return Selection(
            person=self.person.strip(),
            types=[self.type] if self.type else (),
            path_part=self.path.strip(),
            path=self.file,
            **bounds,
        )

    def shown(self, events: list[Event]) -> list[Event]:
        """The merge queue renews its turn every few seconds, which is shown only if asked for."""
        return [x for x in events if self.type or not isinstance(x, LandingHeld)]

    def link(self, **more: object) -> str:
        filters = self.model_dump(include={"person", "type", "path", "file"}, exclude_defaults=True)
        return urlencode(filters | more)


Wanted = Annotated[LogQuery, Query()]


async def _log_page(page: RepoPage, wanted: LogQuery, before: int | None) -> dict[str, Any]:
    for limit in (PAGE + 1, RECENT_EVENTS):  # the second, if some are not to be shown
        newest = wanted.select(before=before, limit=limit, newest=True)
        read = await page.relay.events(page.row, newest)
        events, oldest = wanted.shown(read), read[0].seq if len(read) == limit else 0
        if len(events) > PAGE or not oldest:
            break
    oldest = events[-PAGE].seq if len(events) > PAGE else oldest
    older = wanted.link(before=oldest) if oldest else ""
    return {"row": page.row, "events": events[-PAGE:], "older": older}


async def _panels(page: RepoPage, wanted: LogQuery) -> tuple[int, dict[str, str]]:
    """The position of the log, and each live region as it stands there."""
    relay, row = page.relay, page.row
    file, person = wanted.file, wanted.person.strip().lower()
    members, moment = await relay.hub.roster(row.team_id), now()
    async with relay.hub.use(row) as sequencer:
        await asyncio.shield(sequencer.bring_up_to_date())
        state = sequencer.state
        head, total = state.seq, len(state.sessions)
        people = activity.presence(state, moment, person, file)
        persons = activity.persons(state, members, person)
        foreseen = branches.snapshot(state)
        held = [
            timeline.Held(x.id, x.session, state.sessions[x.session].handle, x.path, x.since)
            for key, leases in state.leases.items()
            for x in leases
            if not file or key == fold(file)
        ]
    recent = Selection(
        after=0 if file else max(0, head - RECENT_EVENTS),
        before=head + 1,
        path=file,
        types=timeline.TYPES,
        limit=PICTURE_EVENTS,
        newest=True,
    )
    events = await relay.events(row, recent)

    def draw() -> dict[str, str]:
        parts: dict[str, dict[str, object]] = {
            "timeline": {"picture": timeline.draw(events, held, moment)},
            "presence": {"people": people, "total": total, "file": file},
            "persons": {"persons": persons, "chosen": person},
        }
        if not file:
            comparison = branches.compare(foreseen)
            parts["branches"] = {"comparison": comparison}
            parts["contended"] = {"files": activity.contended(events, comparison.files)}
            parts["recipients"] = {"people": people}
        return {x: page.html(f"parts/{x}", **parts[x]) for x in parts}

    return head, await asyncio.to_thread(draw)


@router.get("")
async def show(page: InRepo, wanted: Wanted) -> Response:
    """With `file`, that file's history."""
    head, panels = await _panels(page, wanted)
    return render.page(
        page.request,
        "file" if wanted.file else "repo",
        panels=panels,
        wanted=wanted,
        types=EVENT_TYPES,
        source=f"/app/repos/{page.row.repo}/live?{wanted.link(after=head, epoch=page.row.epoch)}",
        **await _log_page(page, wanted, min(wanted.before or head + 1, head + 1)),
    )


@router.get("/log")
async def older_lines(page: InRepo, wanted: Wanted) -> Response:
    values = await _log_page(page, wanted, wanted.before)
    return render.outcome(page.request, "parts/lines", **values)


@router.get("/live")
async def follow(
    page: InRepo, wanted: Wanted, last_event_id: Annotated[Position | None, Header()] = None
) -> Response:
    """Each message's id is the position of the log that it brings the page up to."""
    position = wanted.after if last_event_id is None else last_event_id
    regions = live.Regions()

    async def draw() -> live.Update:
        nonlocal position
        current = await page.query(repos.get, page.row.repo)
        head, panels = await _panels(page, wanted)
        if current.epoch != (wanted.epoch or page.row.epoch) or head < position:
            raise Denied(409, "The log has been replaced.")
        unseen = wanted.select(after=position, before=head + 1, limit=CATCH_UP_PAGE)
        events = await page.relay.events(page.row, unseen)
        has_more = len(events) == CATCH_UP_PAGE
        position = events[-1].seq if has_more else head
        markup = regions.changed(panels)
        if events := wanted.shown(events):
            lines = page.html("parts/lines", events=events, older="")
            markup += live.partial("log", "afterbegin", lines)
        return live.Update(markup, position, has_more)

    return live.stream(page, draw)


@router.get("/export")
async def export(page: InRepo) -> Response:
    return as_json_lines(page.relay, page.row)


@router.post("/message")
async def message(page: InRepo, to: Typed = "", text: Typed = "") -> Response:
    await page.act(Send(name=page.caller.name, to=to[:256], text=text))
    return page.notice(f"Sent to {word(to.strip())}. Agents read it at their next step.")


@router.post("/release")
async def force_release(page: InRepo, lease: Annotated[int, Form()]) -> Response:
    """By the lease's id, so that a click on a stale page cannot take a later holder's."""
    taken: list[str] = []

    def take(state: State) -> Command:
        for held in (x for leases in state.leases.values() for x in leases if x.id == lease):
            taken.append(f"{word(held.path)} from {state.sessions[held.session].handle}")
            return Take(name=page.caller.name, place=held.place, paths=[held.path])
        raise Refused("That lease has ended already.")

    await page.relay.act(page.caller, page.row, take)
    detail = f"force-released {taken[0]} in {page.row.repo}"
    await page.change(audit.record, "lease.release", detail, page.row.repo)
    return page.notice(f"Released {taken[0]}, who is told.")


@router.post("/delete")
async def delete(page: InRepo, confirm: Typed = "") -> Response:
    await page.relay.delete_repo(page.caller, page.row.repo, confirm)
    return render.redirect(page.request, "/app/repos")
