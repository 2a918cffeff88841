"""The record of who changed the team."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from sqlmodel import Session

from knoot.console import render
from knoot.console.inputs import InTeam
from knoot.console.live import streams
from knoot.console.live.views import Addition, Canvas, View
from knoot.relay.teams import overview
from knoot.relay.teams.caller import Caller

router = APIRouter(prefix="/audit")

EntryId = Annotated[int, Query(ge=0, lt=2**63)]


@router.get("")
async def show(page: InTeam) -> Response:
    entries = await page.query(overview.audit_page)
    source = f"/app/audit/live?after={entries[0].id if entries else 0}"
    return render.page(page.request, "audit", 200, source=source, **_rows(entries))


@router.get("/older")
async def older(page: InTeam, before: EntryId) -> Response:
    entries = await page.query(overview.audit_page, before)
    return render.outcome(page.request, "parts/audit_rows", 200, **_rows(entries))


@router.get("/live")
async def follow(page: InTeam, after: EntryId = 0) -> Response:
    page.caller.must_manage("read the audit list")
    return await streams.follow(page, [_tail(page.caller, after)])


def _rows(entries: list[overview.AuditView]) -> dict[str, object]:
    return {"entries": entries, "has_older": len(entries) == overview.AUDIT_PAGE}


def _tail(caller: Caller, after: int) -> View:
    async def draw(canvas: Canvas) -> Addition:
        entries = await canvas.relay.database.query(_since, caller, after)
        markup = canvas.html("parts/audit_rows", entries=entries, has_older=False)
        position = entries[0].id if entries else after
        return Addition("log", markup, position, _tail(caller, position))

    return View(("audit", caller, after), draw, is_tail=True)


def _since(db: Session, caller: Caller, after: int) -> list[overview.AuditView]:
    entries = page = overview.audit_page(db, caller)
    while len(page) == overview.AUDIT_PAGE and page[-1].id > after:
        page = overview.audit_page(db, caller, page[-1].id)
        entries = entries + page
    return [entry for entry in entries if entry.id > after]
