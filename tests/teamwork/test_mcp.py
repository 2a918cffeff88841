"""`knoot mcp`, through the official client."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.support.cable import Cable
from tests.support.world import SCRIPTS, eventually

pytestmark = pytest.mark.slow


@asynccontextmanager
async def connected(repo, **variables):
    server = StdioServerParameters(
        command=str(SCRIPTS / "knoot"),
        args=["mcp"],
        cwd=repo.root,
        env=repo.machine.env | variables,
    )
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()

        async def call(tool, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error == fails, result
            return result.content[0].text

        yield client, call


@pytest.mark.journey
def test_each_tool_acts_for_its_session(team, repo, ash, far):
    ash.edit("src/auth.js")
    far.prompt()
    far.knoot("introduce", "Knows the database")

    async def use():
        async with connected(repo, CLAUDE_CODE_SESSION_ID=ash.id) as (client, call):
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert list(tools) == ["who", "send_message", "reply", "release", "tasks", "memory"]
            advice = tools["send_message"].description
            assert all(
                x in advice for x in ('cy: "Knows the database"', "self-contained", "own view")
            )
            assert "ash" not in advice

            assert "Knows the database" in await call("who", description="Does auth")
            assert await call("release") == "Released src/auth.js."
            await call(
                "tasks", action="add", tasks=[{"title": "A"}, {"title": "B", "after": ["1"]}]
            )
            assert "waits for 1" in await call("tasks", True, action="claim", id="2")
            assert "Claimed task 1" in await call("tasks", action="claim")
            await call("memory", action="remember", name="db", text="It is SQLite")
            assert "SQLite" in await call("memory", text="sqlite")
            assert "messages" in await call("send_message", True, to="cy")

            hello = [{"to": "cy", "text": "For your information"}]
            assert "Posted" in await call("send_message", messages=hello, expectReply=False)
            assert "For your information" in eventually(lambda: far.step().context)
            far.knoot("ask", "ash", "Ready?", "--no-wait")
            await call("reply", text="Yes")

            asking = asyncio.create_task(call("send_message", messages=hello))
            await asyncio.to_thread(eventually, lambda: len(team.events("ask_opened")) == 2)
            asking.cancel()
            await asyncio.to_thread(eventually, lambda: len(team.events("ask_finished")) == 2)

    asyncio.run(use())
    assert [x["outcome"] for x in team.events("ask_finished")] == ["complete", "cancelled"]
    assert team.events("task_claimed")[0]["by"]["handle"] == "ash"
    assert list(repo.held()) == ["ash", "cy"]


def test_a_call_that_is_cancelled_while_its_ask_is_on_the_way_cancels_the_ask(world, team, ash):
    world.callback((cable := Cable(team.relay.port)).close)
    cy = team.clone("cy", url=cable.url).session("cy")
    ash.prompt()
    cy.prompt()

    async def use():
        async with connected(cy.repo, CLAUDE_CODE_SESSION_ID=cy.id) as (client, call):
            await call("who")
            with cable.delaying_answers():
                question = [{"to": "ash", "text": "Ready?"}]
                asking = asyncio.create_task(call("send_message", messages=question))
                await asyncio.to_thread(eventually, lambda: team.events("ask_opened"))
                asking.cancel()
                await asyncio.wait([asking])
                await client.send_ping()  # so the server has read the cancellation
            return await asyncio.to_thread(eventually, lambda: team.events("ask_finished"))

    assert [x["outcome"] for x in asyncio.run(use())] == ["cancelled"]


def test_a_client_without_hooks_is_a_session_and_never_the_person(team, repo):
    async def use():
        async with connected(repo) as (_, call):
            await call("send_message", messages=[{"text": "Hello"}])
            assert len(repo.held()) == 1

    asyncio.run(use())
    assert not team.events("posted")[0]["by"]["id"].startswith("away")
    eventually(lambda: repo.held() == {})


def test_outside_a_repository_it_starts_and_says_what_is_wrong(world):
    async def use():
        async with connected(world.repository(world.machine())) as (client, call):
            assert (await client.list_tools()).tools
            assert "knoot init" in await call("who", True)

    asyncio.run(use())
