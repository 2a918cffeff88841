"""Templates, and the responses made from them."""

import secrets
import shlex
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote, unquote

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

import knoot
from knoot.console import activity, branches, forms, visitors
from knoot.console.markdown import markdown
from knoot.core import handles, text
from knoot.core.teamwork.planning import MAX_BODY_CHARS, MAX_TITLE_CHARS
from knoot.core.teamwork.view_text import called
from knoot.relay.errors import Denied
from knoot.relay.tables import now

_PACKAGE = Path(knoot.__file__).parent
# Inside the package in a wheel, and beside `app/` in a checkout.
WEB = _PACKAGE / "web" if (_PACKAGE / "web").is_dir() else _PACKAGE.parents[1] / "web"
WRITTEN_FIELDS = "title", "body", "text", "note"  # given back by a refusal that is a whole page
NOTICE_COOKIE = "knoot_notice"
MAX_NOTICE_CHARS = 320  # which fit in a cookie, whatever they are

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(WEB / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    # Escaping stops markup. This stops controls and direction overrides, in every value.
    finalize=lambda value: text.clean(value) if type(value) is str else value,
)
_templates.globals |= {"version": knoot.__version__}
_templates.globals |= {"longest_title": MAX_TITLE_CHARS, "longest_body": MAX_BODY_CHARS}
_templates.globals["stylesheets"] = [
    "console.css",  # first, since the others build on it
    *sorted({x.name for x in (WEB / "static").glob("*.css")} - {"console.css"}),
]
_templates.filters |= {
    "called": called,
    "count": text.count,
    "duration": text.duration,
    "lines": branches.lines,
    "markdown": markdown,
    "segment": lambda value: quote(value, safe=""),
    "shell_word": shlex.quote,
    "short_id": lambda commit: commit[: text.SHORT_ID],
    "tidy_name": handles.tidy_name,
    "tone": activity.tone,
    "word": text.word,
}


def part(template: str, common: Mapping[str, object], **values: object) -> Markup:
    """The macros see only `common`."""
    common = {"now": now(), "csrf": "", "once": "", **common}
    macros = _templates.get_template("macros.html").make_module(common)
    return Markup(_templates.get_template(f"{template}.html").render(common | values, ui=macros))


def tokens(request: Request) -> dict[str, str]:
    """For forms that are sent before the script has come, or without it. It has its own."""
    visitor: visitors.Visitor | None = getattr(request.state, "visitor", None)
    return {"csrf": visitor.form_token if visitor else "", "once": secrets.token_hex(16)}


def html(request: Request, template: str, **values: object) -> Markup:
    visitor: visitors.Visitor | None = getattr(request.state, "visitor", None)
    common = {
        "here": request.url.path,
        "login": visitor.login if visitor else None,
        "needs": getattr(request.state, "needs", 0),
        "is_open": request.app.state.services.settings.is_open,
        "me": visitor.caller if visitor else None,
        "viewer": visitor.viewer if visitor else "",
    }
    return part(template, common | tokens(request), **values)


def page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    news = unquote(request.cookies.get(NOTICE_COOKIE, ""))
    response = HTMLResponse(html(request, template, news=news, **values), status)
    if news:
        response.delete_cookie(NOTICE_COOKIE, path="/app")
    if visitor := getattr(request.state, "visitor", None):
        visitors.settle_cookies(request, response, visitor)
    return response


def outcome(request: Request, template: str, status: int = 200, **values: object) -> Response:
    """What a form did: a part for the script to put in place, or else a page around it."""
    if is_htmx(request):
        return HTMLResponse(html(request, template, **values), status)
    return page(request, "outcome", status, part=f"{template}.html", **values)


def refusal(request: Request, denial: Denied) -> Response:
    status, sentence = denial.status, str(denial)
    if is_htmx(request):
        response = outcome(request, "parts/notice", status, sentence=sentence, is_error=True)
    else:
        sent = getattr(request.state, "form", {})
        typed = [sent[name] for name in WRITTEN_FIELDS if sent.get(name)]
        response = page(request, "error", status, code=status, sentence=sentence, typed=typed)
    response.headers.update(denial.headers or {})
    return response


def preview(request: Request, shown: forms.Preview) -> Response:
    sent = forms.fields(request)
    values = {"preview": shown, "has_changed": "agreed" in sent}
    if is_htmx(request):
        response = outcome(request, "parts/preview", 200, **values)
    else:
        again = [(name, value) for name, value in sent.multi_items() if name != "agreed"]
        response = page(request, "preview", 200, fields=again, **values)
    response.headers[forms.ANSWER] = "preview"
    return response


def redirect(request: Request, to: str, status_for_htmx: int = 200, notice: str = "") -> Response:
    """`notice` is shown on the next page. It goes by cookie, since a link could say anything."""
    response: Response = RedirectResponse(to, 303)
    if is_htmx(request):
        response = Response(status_code=status_for_htmx, headers={"HX-Redirect": to})
    if notice:
        value = quote(text.clip(notice, MAX_NOTICE_CHARS), safe="")
        visitors.set_cookie(request, response, NOTICE_COOKIE, value, timedelta(minutes=1))
    return response


def is_htmx(request: Request) -> bool:
    return "hx-request" in request.headers
