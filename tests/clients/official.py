"""Drives tests/servers/features.py, by command or URL, with the official Python client of either era, and prints what it got."""

import json
import os
import sys

import anyio
import mcp
from mcp import types
from mcp.client import streamable_http

mode, answer, *command = sys.argv[1:]
server = mcp.StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
headers = {"authorization": f"Bearer {os.environ.get('KEY')}"}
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


def transport():
    if not command[0].startswith("http:"):
        return mcp.stdio_client(server)
    return streamable_http.streamable_http_client(
        command[0], http_client=streamable_http.create_mcp_http_client(headers)
    )


async def main():
    if mode == "v1":
        async with (
            transport() as streams,
            mcp.ClientSession(*streams[:2], elicitation_callback=elicit) as client,
        ):
            await client.initialize()
            await use(client)
    else:
        async with mcp.Client(transport(), mode=mode, elicitation_callback=elicit) as client:
            await use(client)
    print(json.dumps(seen))


anyio.run(main)
