"""A round trip by the official Python SDK's client. The arguments start the server."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters, stdio_client

CALLER = {"caller_session_id": "client"}


async def call(client, tool, **arguments):
    result = await client.call_tool(f"courier_{tool}", arguments)
    assert not result.is_error, result
    return json.loads(result.content[0].text)


async def round_trip(client):
    tools = (await client.list_tools()).tools
    assert "courier_send_message" in [tool.name for tool in tools]
    sent = await call(client, "send_message", alias="client", body="登录 🦀")
    task = {"message_id": sent["id"]}
    [fetched] = await call(client, "receive_messages", **task, **CALLER)
    assert fetched["body"] == "登录 🦀"
    await call(client, "acknowledge_message", **task, **CALLER)
    await call(client, "return_result", body="done", **task, **CALLER)
    assert (await call(client, "wait_for_receipt", **task))["result"] == "done"
    status = await client.call_tool("courier_get_agent_status", {"alias": "client"})
    assert status.structured_content, status
    assert (await client.call_tool("courier_send_message", {})).is_error


async def main(command, *args):
    server = StdioServerParameters(command=command, args=list(args))
    for mode in ["auto", "legacy", "2026-07-28"]:
        async with Client(stdio_client(server), mode=mode) as client:
            await round_trip(client)
        print(f"Python SDK, mode {mode}: ok")


asyncio.run(main(*sys.argv[1:]))
