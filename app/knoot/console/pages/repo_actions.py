"""What a person can do on a repository's page."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Form, Response

from knoot.console import activity, forms, render
from knoot.console.inputs import InRepo, Typed
from knoot.core import events as e
from knoot.core import receipts, rules
from knoot.core.commands import Command, Refused, Send, Take
from knoot.core.narrate import who
from knoot.core.state import Lease, State, fold
from knoot.core.text import listing, word
from knoot.relay.teams import audit

router = APIRouter(prefix="/repos/{repo}")

MAX_NAMED = 10


@router.post("/message")
async def message(page: InRepo, to: Typed = "", text: Typed = "") -> Response:
    events = await page.act(Send(name=page.caller.name, to=to[:256], text=text))
    sent = next(event for event in events if isinstance(event, e.Message))
    delivery = await page.relay.look(page.row, lambda state: receipts.delivery(state, sent))
    return page.notice(" ".join(receipts.sent(sent.to, delivery)))


@router.post("/release")
async def force_release(page: InRepo, lease: Annotated[int, Form()]) -> Response:
    """By the lease's id, so that a click takes neither a later holder's nor a fellow holder's."""

    def take(state: State) -> Command:
        for held in (x for leases in state.leases.values() for x in leases if x.id == lease):
            command = Take(name=page.caller.name, place=held.place, paths=[held.path], lease=lease)
            foreseen = rules.decide(state, command, page.context())
            forms.confirm(page.request, _preview(state, held, foreseen))
            return command
        raise Refused("That lease has ended already.")

    events = await page.act(take)
    taken = next(event for event in events if isinstance(event, e.ClaimTaken))
    detail = f"force-released {word(taken.path)} from {who(taken.holder)} in {page.row.repo}"
    await page.change(audit.record, "lease.release", detail, page.row.repo)
    told = f"{taken.holder.handle} is told."
    return page.notice(
        " ".join([receipts.released(taken.path, taken.holder.handle), told, *_turns(events)])
    )


def _preview(state: State, lease: Lease, events: Sequence[e.Event]) -> forms.Preview:
    path, holder = word(lease.path), who(state.party(lease))
    effects = [f"The lease of {holder} on {word(lease.place.branch)} ends, and they are told."]
    waiters = activity.waiters(state, lease)
    effects += [f"Waiting for it: {listing(waiters, MAX_NAMED)}." if waiters else "Nobody waits."]
    effects += _turns(events)
    if others := [who(state.party(x)) for x in state.leases[fold(lease.path)] if x is not lease]:
        effects.append(f"Its other holders keep their leases: {listing(others, MAX_NAMED)}.")
    return forms.Preview(f"Take {path} from {holder}?", effects, "Release")


def _turns(events: Sequence[e.Event]) -> list[str]:
    next_ = [who(x) for event in events if isinstance(event, e.PathFreed) for x in event.waiters]
    return [f"The file is reserved for {listing(next_, MAX_NAMED)}, whose turn it is."] * bool(
        next_
    )


@router.post("/delete")
async def delete(page: InRepo, confirm: Typed = "") -> Response:
    outcome = await page.relay.delete_repo(page.caller, page.row.repo, confirm)
    return render.redirect(page.request, "/app/repos", notice=outcome.text)
