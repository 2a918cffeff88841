"""A scripted model server for the agent CLIs, which speaks the APIs of three vendors.

It plays one step per model request and records every request, so a test can
check what really reached the model's context.
"""

from __future__ import annotations

import json
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

# Codex's terminal UI and its ACP adapter ask for a title with tools on offer.
_TITLE_PROMPTS = ("single-line task title", "generate a very short title")


@dataclass(frozen=True)
class Say:
    """Answer with text, which ends the turn."""

    text: str = "done"


@dataclass(frozen=True)
class Call:
    """Call a tool. A string input is for a freeform tool (apply_patch, exec)."""

    name: str
    input: Json | str
    namespace: str | None = None


@dataclass(frozen=True)
class Request:
    """One recorded model request."""

    path: str
    headers: dict[str, str]
    body: Json

    def strings(self) -> list[str]:
        """Every string in the request body."""
        return list(_strings(self.body))

    def __contains__(self, text: str) -> bool:
        return any(text in value for value in _strings(self.body))


Reply = Say | Call | list[Call]
Step = Reply | Callable[[Request], Reply]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _anthropic(parts: list[Say | Call], model: str) -> Iterator[Json]:
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, part in enumerate(parts):
        block: Json
        if isinstance(part, Say):
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": part.text}
        else:
            block = {"type": "tool_use", "id": _id("toolu"), "name": part.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part.input)}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(parts[-1], Say) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(parts: list[Say | Call]) -> Iterator[Json]:
    response_id, items = _id("resp"), []
    yield {"type": "response.created", "response": {"id": response_id}}
    for part in parts:
        item: Json
        if isinstance(part, Say):
            content = [{"type": "output_text", "text": part.text}]
            item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
        else:
            item = {"call_id": _id("call"), "name": part.name}
            if part.namespace:
                item["namespace"] = part.namespace
            if isinstance(part.input, str):
                item |= {"type": "custom_tool_call", "input": part.input}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(part.input)}
        items.append(item)
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    response = {"id": response_id, "output": items, "usage": usage}
    yield {"type": "response.completed", "response": response}


def _gemini(parts: list[Say | Call]) -> Iterator[Json]:
    content = [
        {"text": p.text}
        if isinstance(p, Say)
        else {"functionCall": {"name": p.name, "args": p.input}}
        for p in parts
    ]
    yield {"candidates": [{"content": {"role": "model", "parts": content}, "finishReason": "STOP"}]}


def _is_side_request(request: Request) -> bool:
    """True for requests outside the conversation, which must not use up a step."""
    items = request.body.get("input", [])
    has_tools = request.body.get("tools") or any(item.get("tools") for item in items)
    return not has_tools or any(prompt in request for prompt in _TITLE_PROMPTS)


class MockModel:
    """Serves `script` on 127.0.0.1; once it runs out, every answer is `Say()`."""

    def __init__(self, script: Iterable[Step] = ()) -> None:
        self.script: deque[Step] = deque(script)
        self.requests: list[Request] = []
        self.side_requests: list[Request] = []
        self._lock = threading.Lock()
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                events = mock._answer(Request(self.path, headers, body))
                if events is None:
                    self.send_error(404)
                    return
                with suppress(ConnectionError):  # the agent was interrupted
                    self.send_response(200)
                    self.send_header("Content-Type", "text/event-stream")
                    self.end_headers()
                    for event in events:
                        name = f"event: {event['type']}\n" if "type" in event else ""
                        self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

            def do_GET(self) -> None:
                self.send_error(404)

            def log_message(self, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> MockModel:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: Request) -> Iterator[Json] | None:
        path = request.path.partition("?")[0]
        if path.endswith("/messages"):
            return _anthropic(self._next(request), request.body["model"])
        if path.endswith("/responses"):
            return _responses(self._next(request))
        if path.endswith(":streamGenerateContent"):
            return _gemini(self._next(request))
        return None

    def _next(self, request: Request) -> list[Say | Call]:
        with self._lock:
            if _is_side_request(request):
                self.side_requests.append(request)
                return [Say("summary")]
            self.requests.append(request)
            step = self.script.popleft() if self.script else Say()
        reply = step(request) if callable(step) else step
        return list(reply) if isinstance(reply, list) else [reply]
