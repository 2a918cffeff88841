"""The team's own pages, and the forms on them. Each page has one region that is kept live."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Query, Request, Response
from markupsafe import Markup

from knoot.console import live, render, summaries
from knoot.console.inputs import Typed
from knoot.console.visitors import InTeam
from knoot.core.text import quote
from knoot.relay.dependencies import Relay
from knoot.relay.services import Services
from knoot.relay.teams import invitations, keys, members, overview, repos, rooms
from knoot.relay.teams.caller import Caller
from knoot.relay.teams.fields import Email, Name, Role, RoomName

router = APIRouter()

View = Literal["start", "repos", "members", "keys", "rooms", "audit"]
Address = Annotated[Email, Form()]
Label = Annotated[Name, Form()]
Rank = Annotated[Role, Form()]
RankIfAny = Annotated[Role | None, Form()]


async def _region(request: Request, relay: Services, caller: Caller, view: View) -> str:
    query = relay.database.query
    values: dict[str, object] = {"base_url": relay.base_url(request)}
    if view == "start":
        values["progress"] = await query(summaries.progress, caller)
    elif view == "repos":
        values["repos"] = await summaries.of_repos(relay, caller)
    elif view == "audit":
        values["entries"] = await query(overview.audit_page, caller)
    else:
        values["team"] = await query(overview.team, caller)
        values["repos"] = await query(overview.repositories, caller)
    return render.html(request, f"parts/{view}", page_size=overview.AUDIT_PAGE, **values)


def _page(view: View) -> Callable[..., Awaitable[Response]]:
    async def show(request: Request, relay: Relay, caller: InTeam) -> Response:
        region = await _region(request, relay, caller, view)
        source = f"/app/live?view={view}&shown={live.fingerprint(region)}"
        return render.page(request, view, region=Markup(region), source=source)

    return show


for _view in get_args(View):
    router.add_api_route(f"/{_view}", _page(_view))


@router.get("")
async def home(request: Request, relay: Relay, caller: InTeam) -> Response:
    has_repos = await relay.database.query(repos.visible, caller)
    return render.redirect(request, "/app/repos" if has_repos else "/app/start")


@router.get("/live")
async def follow(
    request: Request, relay: Relay, caller: InTeam, view: View, shown: str = ""
) -> Response:
    # After a reconnect the page may have moved on from what its address says it shows.
    regions = live.Regions({} if "last-event-id" in request.headers else {"region": shown})

    async def draw() -> live.Update:
        region = await _region(request, relay, caller, view)
        return live.Update(regions.changed({"region": region}), position=0)

    return live.stream(request, relay, caller, draw)


@router.get("/audit/older")
async def older_audit(
    request: Request, relay: Relay, caller: InTeam, before: Annotated[int, Query(ge=0, lt=2**63)]
) -> Response:
    entries = await relay.database.query(overview.audit_page, caller, before)
    return render.outcome(
        request, "parts/audit_rows", entries=entries, page_size=overview.AUDIT_PAGE
    )


# Keys


def _show_key(request: Request, relay: Services, key: keys.NewKey) -> Response:
    return render.outcome(request, "parts/new_key", key=key, base_url=relay.base_url(request))


@router.post("/keys")
async def add_key(request: Request, relay: Relay, caller: InTeam, label: Label) -> Response:
    return _show_key(request, relay, await relay.change(caller, keys.add, label))


@router.post("/keys/revoke")
async def revoke_key(
    request: Request,
    relay: Relay,
    caller: InTeam,
    key: Typed,
    lost: Annotated[bool, Form()] = False,
) -> Response:
    ended = await relay.change(caller, keys.revoke, key, lost)
    sentence = "The key is revoked." + (ended.summary and f" So ended: {ended.summary}.")
    if ended.left_for:
        sentence += (
            f" Your role cannot end {ended.left.summary} made with it."
            f" Ask an {ended.left_for} to report it lost too."
        )
    return render.notice(request, sentence)


# Members


@router.post("/members")
async def add_member(
    request: Request,
    relay: Relay,
    caller: InTeam,
    email: Address,
    label: Label,
    role: RankIfAny = None,
) -> Response:
    return _show_key(request, relay, await relay.change(caller, members.add, email, label, role))


@router.post("/members/role")
async def set_role(
    request: Request, relay: Relay, caller: InTeam, email: Typed, role: Rank
) -> Response:
    await relay.change(caller, members.set_role, email, role)
    return render.notice(request, f"{email} is now {'a' if role == 'member' else 'an'} {role}.")


@router.post("/members/remove")
async def remove_member(request: Request, relay: Relay, caller: InTeam, email: Typed) -> Response:
    await relay.change(caller, members.remove, email)
    return render.notice(request, f"{email} is removed, and their keys are revoked.")


@router.post("/invitations")
async def invite(
    request: Request, relay: Relay, caller: InTeam, email: Address, role: RankIfAny = None
) -> Response:
    invited = await relay.invite(caller, email, role, relay.base_url(request))
    return render.outcome(request, "parts/invited", invited=invited)


@router.post("/invitations/withdraw")
async def withdraw(request: Request, relay: Relay, caller: InTeam, invitation: Typed) -> Response:
    await relay.change(caller, invitations.withdraw, invitation)
    return render.notice(request, "The invitation is withdrawn.")


# Rooms


@router.post("/rooms")
async def add_room(
    request: Request, relay: Relay, caller: InTeam, name: Annotated[RoomName, Form()]
) -> Response:
    await relay.change(caller, rooms.create, name)
    return render.notice(request, f"The room {quote(name)} is made, with you in it.")


@router.post("/rooms/remove")
async def remove_room(request: Request, relay: Relay, caller: InTeam, room: Typed) -> Response:
    await relay.change(caller, rooms.remove, room)
    return render.notice(request, "The room is deleted.")


@router.post("/rooms/admit")
async def admit(
    request: Request, relay: Relay, caller: InTeam, room: Typed, email: Typed
) -> Response:
    await relay.change(caller, rooms.admit, room, email)
    return render.notice(request, f"{email} is in {quote(room)}.")


@router.post("/rooms/dismiss")
async def dismiss(
    request: Request, relay: Relay, caller: InTeam, room: Typed, email: Typed
) -> Response:
    await relay.change(caller, rooms.dismiss, room, email)
    return render.notice(request, f"{email} is out of {quote(room)}.")


@router.post("/rooms/move")
async def move_repo(
    request: Request, relay: Relay, caller: InTeam, repo: Typed, room: Typed
) -> Response:
    await relay.change(caller, repos.move, repo, room)
    return render.notice(request, f"The repository is now in {quote(room)}.")
