"""Drives tests/servers/features.py with the official Python client of either era, and prints what it got."""

import json
import os
import sys

import anyio
import mcp
from mcp import types

mode, answer, *command = sys.argv[1:]
server = mcp.StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
seen = {"progress": 0, "questions": []}


async def elicit(_, params):
    seen["questions"].append(params.message)
    return types.ElicitResult(action="accept", content={"name": answer, "approve": answer != "no"})


async def progress(*_):
    seen["progress"] += 1


async def use(client):
    seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
    seen["count"] = (await client.call_tool("count", {"up_to": 3}, progress_callback=progress)).content[0].text
    seen["greet"] = (await client.call_tool("greet", {})).content[0].text
    seen["deploy"] = (await client.call_tool("deploy", {"target": "production"})).content[0].text
    seen["prompt"] = (await client.get_prompt("review", {"ref": "main"})).messages[0].content.text
    seen["resource"] = (await client.read_resource("note://today")).contents[0].text


async def main():
    if mode == "v1":
        async with (
            mcp.stdio_client(server) as streams,
            mcp.ClientSession(*streams, elicitation_callback=elicit) as client,
        ):
            await client.initialize()
            await use(client)
    else:
        async with mcp.Client(server, mode=mode, elicitation_callback=elicit) as client:
            await use(client)
    print(json.dumps(seen))


anyio.run(main)
