"""A log search server on the command builder."""

import argwall
from mcp.server.mcpserver import MCPServer

server = MCPServer("log-search")


@server.tool()
async def search_logs(pattern: str, directory: str) -> str:
    """Searches the log files in a directory of the workspace."""
    where = argwall.path(directory, within=".")
    done = await argwall.arun("grep -r {pattern} {where}", pattern=pattern, where=where, timeout=30)
    return done.stdout or "No matches."


if __name__ == "__main__":
    server.run()
