"""The relay's own log: a line for each record, with named fields and no secrets."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from knoot.core.text import one_line
from knoot.relay import metrics

log = logging.getLogger(__name__)

# Keys and the secrets of links and cookies, and the password in any URL.
_SECRET = r"(?:knt_)?[0-9a-f]{48}|(?<=:)[^\s/:@]+(?=@)"
_SHORTEST_SECRET = 6  # hiding a shorter one wherever it occurs would garble the log
_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_METHODS = "GET", "HEAD", "POST", "PUT", "DELETE"
_UNLOGGED = "/healthz", "/readyz", "/metrics", "/static/{name}", "/api/memory/changes"


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Iterable[str]) -> None:
        super().__init__()
        self._as_json = as_json
        known = [re.escape(secret) for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._secret = re.compile("|".join([*known, _SECRET]))

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), self._hide(record.getMessage())
        fields = {
            name: value if isinstance(value, int | float) else self._hide(str(value))
            for name, value in vars(record).items()
            if name not in _NOT_FIELDS
        }
        trace = self._hide(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            head = {"time": moment, "level": level, "logger": record.name, "message": message}
            return json.dumps(head | fields | ({"exception": trace} if trace else {}))
        pairs = (f"{name}={json.dumps(value)}" for name, value in fields.items())
        line = " ".join([moment, level.upper(), one_line(message), *pairs])
        return f"{line}\n{trace}".strip()

    def _hide(self, text: str) -> str:
        return self._secret.sub("[hidden]", text)


def is_json(log_format: str | None) -> bool:
    return log_format == "json" if log_format else not sys.stderr.isatty()


def set_up(log_format: str | None, secrets: Iterable[str]) -> None:
    (handler := logging.StreamHandler()).setFormatter(Formatter(is_json(log_format), secrets))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("knoot").setLevel(logging.INFO)


def recording_requests(app: ASGIApp) -> ASGIApp:
    """By route and never by URL, since links carry their secret in the path."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        began, status = time.monotonic(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, send_noting_status)
        finally:
            _record(scope, status, time.monotonic() - began)

    return serve


def _record(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    matched = scope.get("fastapi", {}).get("effective_route_context") or scope.get("route")
    route = getattr(matched, "path", "unknown")
    metrics.REQUESTS.labels(method, route, status).inc()
    if route not in _UNLOGGED or status >= 400:
        client = scope["client"][0] if scope.get("client") else ""
        fields = {"method": method, "route": route, "status": status, "client": client}
        log.info("request", extra=fields | {"ms": round(seconds * 1000, 1)})
