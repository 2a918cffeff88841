"""The relay's stack with no relay in it: a WebSocket that sends back what it gets."""

import sys
from contextlib import suppress

import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect

app = FastAPI()


@app.get("/healthz")
async def healthz() -> bool:
    return True


@app.websocket("/ws")
async def echo(socket: WebSocket) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        while True:
            await socket.send_text(await socket.receive_text())


if __name__ == "__main__":
    host, _, port = sys.argv[-1].partition(":")
    uvicorn.run(app, host=host, port=int(port), log_config=None, ws_per_message_deflate=False)
