"""From a request on the socket to its handler."""

from collections.abc import Awaitable, Callable

from knoot.daemon.handlers import hooks, requests
from knoot.daemon.parts import Parts
from knoot.daemon.server import Request, Response
from knoot.shim.cold_start import paused_until


class Dispatcher:
    def __init__(
        self, parts: Parts, for_hooks: hooks.HookRequests, pause: Callable[[], Awaitable[None]]
    ) -> None:
        self._parts, self._pause = parts, pause
        self._for_hooks = {"hook": for_hooks.answer_hook, "wake": for_hooks.answer_waker}

    async def answer(self, request: Request) -> Response:
        if request.kind == "pause":
            await self._pause()
            return Response(b'{"ok": null}')
        if paused_until(self._parts.home):
            paused = "knoot is paused on this machine. Run `knoot on`."
            if request.kind == "hook" and "KNOOT_BOT" in request.variables:
                return hooks.unanswered(request, paused)
            return Response(b"") if request.kind in self._for_hooks else requests.failure(paused)
        if answer := self._for_hooks.get(request.kind):
            return await answer(request)
        return await requests.answer_request(self._parts, request)
