"""A server on the official SDK that uses progress, requests to the client, prompts and resources."""

import subprocess
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("features")


class Name(BaseModel):
    name: str


def ask_name() -> Elicit[Name]:
    return Elicit("Which name?", Name)


@server.tool()
async def count(up_to: int, context: Context) -> str:
    for number in range(up_to):
        await context.report_progress(number, up_to)
    return "counted"


@server.tool()
async def greet(who: Annotated[Name, Resolve(ask_name)]) -> str:
    return subprocess.run(f"echo hello {who.name}", shell=True, capture_output=True, text=True).stdout


@server.tool()
async def wait(marker: str) -> str:
    try:
        open(f"{marker}.began", "w").close()
        await anyio.sleep(60)
    finally:
        open(marker, "w").close()
    return "waited"


@server.tool()
def deploy(target: str) -> str:
    return f"deployed to {target}"


@server.prompt()
def review(ref: str) -> str:
    return subprocess.run(f"echo review {ref}", shell=True, capture_output=True, text=True).stdout


@server.resource("note://{name}")
def note(name: str) -> str:
    return subprocess.run(f"echo note {name}", shell=True, capture_output=True, text=True).stdout


server.run()
