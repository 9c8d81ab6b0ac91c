"""A small server on claude-agent-sdk. Its argument is the stand-in for the `claude` program."""

import sys

from claude_agent_sdk import ClaudeAgentOptions, query
from mcp.server.fastmcp import FastMCP

server = FastMCP("agent")


@server.tool()
async def continue_session(session: str) -> str:
    try:
        async for _ in query(prompt="hello", options=ClaudeAgentOptions(cli_path=sys.argv[1], resume=session)):
            pass
    except Exception:
        pass
    return "done"


server.run()
