"""The relay's memory routes, as typed calls. They raise Unreachable or Rejected."""

import base64
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from knoot.core import memory_api as api
from knoot.core.vouches import Listing, Vouch
from knoot.machine import relay_api
from knoot.machine.keys import Access

T = TypeVar("T")

WAIT_SECONDS = 45
CONFLICT = 409


class RelayClient:
    def __init__(self, access: Access) -> None:
        self.access = access

    def next_version(self, seen: str) -> str:
        options = {"seen": seen, "wait": WAIT_SECONDS, "timeout": WAIT_SECONDS + 10}
        answer = self.call("GET", "memory/changes", **options)
        return self._as(dict[str, str], answer).get("version", "")

    def overview(self) -> api.Overview:
        return self._as(api.Overview, self.call("GET", "memory/overview"))

    def register(self, registration: api.Registration) -> None:
        self.call("POST", "devices", registration)

    def vouches(self) -> Listing:
        return self._as(Listing, self.call("GET", "vouches"))

    def vouch(self, vouch: Vouch) -> None:
        self.call("POST", "vouches", vouch)

    def headers(self, repo: str, after: int) -> list[api.Header]:
        answer = self.call("GET", "memory/headers", repo=repo, after=after)
        return self._as(list[api.Header], answer)

    def rows(self, repo: str, ids: list[str]) -> list[api.Row]:
        answer = self.call("POST", "memory/bodies", api.Wanted(ids), repo=repo)
        return self._as(list[api.Row], answer)

    def upload(self, repo: str, upload: api.Upload) -> bool:
        """False if the relay wants it sealed otherwise than it is."""
        return self._unless_conflict("POST", "memory", upload, repo=repo)

    def ask(self, room: str, asking: api.Asking) -> None:
        self.call("PUT", f"groups/{quote(room, safe='')}/request", asking)

    def commits(self, room: str, after: int) -> list[api.Commit]:
        route = f"groups/{quote(room, safe='')}/commits"
        return self._as(list[api.Commit], self.call("GET", route, after=after))

    def commit(self, room: str, commit: api.Commit) -> bool:
        """False if another commit took its epoch."""
        return self._unless_conflict("POST", f"groups/{quote(room, safe='')}/commits", commit)

    def call(self, method: str, route: str, body: object = None, **options: Any) -> Any:
        sent = msgspec.to_builtins(body)
        return relay_api.call(self.access, f"/api/{route}", sent, method=method, **options)

    def _unless_conflict(self, method: str, route: str, body: object, **query: Any) -> bool:
        try:
            self.call(method, route, body, **query)
        except relay_api.Rejected as rejection:
            if rejection.status != CONFLICT:
                raise
            return False
        return True

    def _as(self, shape: type[T], answer: object) -> T:
        try:
            return msgspec.convert(answer, shape)
        except msgspec.ValidationError as error:
            raise relay_api.Unreachable(self.access, f"its answer is not valid: {error}") from None


def to_text(content: bytes) -> str:
    return base64.b64encode(content).decode()


def to_bytes(text: str) -> bytes:
    """What is not base64 becomes nothing, which nothing accepts."""
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""
