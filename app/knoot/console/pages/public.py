"""What anyone may see: the landing page, the relay's status, and the static files."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from knoot.console import render
from knoot.core.wire import LOCAL_TEAM
from knoot.relay.dependencies import Relay
from knoot.relay.errors import Denied, Unavailable
from knoot.relay.memory import rows
from knoot.relay.tables import Team, now

router = APIRouter()

_READ = ["GET", "HEAD"]  # uptime monitors ask with HEAD
_BEING_SEALED = "Being sealed: this relay can read older entries until a member's daemon has run"
_HTMX = Path(render.__file__).with_name("vendor") / "htmx/dist"  # fetched by the package's build
_FILES = {
    **{path.name: path for path in (render.WEB / "static").iterdir()},
    "htmx.js": _HTMX / "htmx.min.js",
}


@router.api_route("/", methods=_READ)
async def landing(request: Request) -> Response:
    return render.page(request, "landing")


@router.api_route("/status", methods=_READ)
async def status(request: Request, relay: Relay) -> Response:
    """It is public, so it says nothing of any team."""
    try:
        await relay.database.query(lambda db: db.get_one(Team, LOCAL_TEAM))
        is_working, has_clear = True, await relay.database.query(rows.any_in_the_clear)
    except Unavailable:
        is_working = has_clear = False
    memory = "Readable by this relay"
    if relay.settings.key_provider == "mls":
        memory = _BEING_SEALED if has_clear else "Sealed end to end: this relay cannot read it"
    uptime = (now() - relay.started).total_seconds()
    code = 200 if is_working else 503
    return render.page(request, "status", code, is_working=is_working, uptime=uptime, memory=memory)


@router.api_route("/static/{name}", methods=_READ)
async def static(name: str) -> Response:
    if name not in _FILES:
        raise Denied(404, "There is no such file.")
    return FileResponse(_FILES[name], headers={"Cache-Control": "max-age=300"})
