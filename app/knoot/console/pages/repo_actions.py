"""What a person can do on a repository's page."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from knoot.console import render
from knoot.console.inputs import InRepo, Typed
from knoot.core.commands import Command, Refused, Send, Take
from knoot.core.state import State
from knoot.core.text import word
from knoot.relay.teams import audit

router = APIRouter(prefix="/repos/{repo}")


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
