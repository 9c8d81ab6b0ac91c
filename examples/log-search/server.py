"""A log search tool with the classic flaw: both parameters go into a shell command. Do not copy it."""

import subprocess

from mcp.server.mcpserver import MCPServer

server = MCPServer("log-search")


@server.tool()
def search_logs(pattern: str, directory: str) -> str:
    """Searches the log files in a directory."""
    done = subprocess.run(f"grep -r '{pattern}' {directory}", shell=True, capture_output=True, text=True)
    return done.stdout or "No matches."


if __name__ == "__main__":
    server.run()
