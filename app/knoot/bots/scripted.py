"""The demo's agent. It speaks ACP as a real one does, but has no model: its lines are below."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

FILE = "docs/login.md"


class Scripted:
    def on_connect(self, connection: acp.Client) -> None:
        self._host = connection

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, **_: Any) -> schema.NewSessionResponse:
        return schema.NewSessionResponse(session_id=os.urandom(8).hex())

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        reply = await self._reply(session_id, is_task="Do task" in prompt[0].text)
        content = schema.TextContentBlock(type="text", text=f"(scripted) {reply}")
        chunk = schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
        await self._host.session_update(session_id, chunk)
        return schema.PromptResponse(stop_reason="end_turn")

    async def _reply(self, session: str, *, is_task: bool) -> str:
        if is_task:
            return await self._write(session)
        match os.environ["KNOOT_BOT"]:
            case "lead":
                await _knoot("ask", "tester", "Do the tests pass?", "writer", "Are the docs true?")
                await _knoot(
                    "task", "add", "Document signIn()", "--id", "docs", "--assign", "writer"
                )
                return "Almost. The tests pass, and I have given writer a task for the docs."
            case "tester":
                return "All 12 pass."
        return "No: they still say login()."

    async def _write(self, session: str) -> str:
        place = schema.ToolCallLocation(path=os.path.abspath(FILE))
        call = schema.ToolCallUpdate(
            tool_call_id="1", title=f"Write {FILE}", kind="edit", locations=[place]
        )
        allow = schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once")
        answer = await self._host.request_permission(session, call, [allow])
        if answer.outcome.outcome != "selected":
            return f"I was refused {FILE}."
        Path(FILE).parent.mkdir(exist_ok=True)
        Path(FILE).write_text("Call signIn().\n")
        await _knoot("task", "done", "docs")
        return f"I wrote {FILE}, under a lease."


async def _knoot(*arguments: str) -> None:
    quiet = asyncio.subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", "knoot", *arguments]
    await (await asyncio.create_subprocess_exec(*command, stdin=quiet, stdout=quiet)).wait()


if __name__ == "__main__":
    asyncio.run(acp.run_agent(cast(acp.Agent, Scripted())))
