"""The limits on the commands and MCP tools that a bot's agent runs."""

from typing import Any

import msgspec
from msgspec.structs import replace

from knoot.core.redact import mask_secrets
from knoot.daemon.bots.hosts import Hosts
from knoot.daemon.server import Request
from knoot.machine.home import Problem

_LOOKING = ("who", "status", "board", "collect")
_FOR_GUESTS = ("say", "inquire", "reply", "cancel_ask", "add_tasks", "conclude", "recall")
_WRITTEN = ("text", "title", "note", "description")


def vetted(hosts: Hosts, request: Request) -> Request:
    """With its secrets masked. Raises Problem if it is beyond the rights of the bot's turn."""
    if request.kind in _LOOKING:
        return request
    hosted, body = (
        hosts.current(request.variables["KNOOT_BOT"]),
        msgspec.json.decode(request.body),
    )
    if hosted is None or hosted.job is None:
        raise Problem("This bot is not in a turn, so it can do nothing.")
    if request.kind in ("inbox", "wait"):
        raise Problem("A bot has no inbox. End your turn, and you will be woken for what comes.")
    command = body.get("command", {})
    is_own_task = command.get("type") != "conclude" or command.get("task") == hosted.job.about
    if hosted.job.guests and not (
        (command.get("type") or body.get("action")) in _FOR_GUESTS and is_own_task
    ):
        raise Problem("This turn is a guest's, so it cannot do that. Say so in your reply.")
    if command.get("type") == "claim_task":
        raise Problem("A bot is given one task at a time. End your turn to get the next.")
    masked = _masked(body) if request.kind in ("act", "msg") else body
    return replace(request, body=msgspec.json.encode(masked))


def _masked(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _masked(part, key) for key, part in value.items()}
    if isinstance(value, list):
        return [_masked(part) for part in value]
    return mask_secrets(value) if isinstance(value, str) and name in _WRITTEN else value
