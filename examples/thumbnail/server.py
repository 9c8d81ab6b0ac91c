"""A careless tool around ffmpeg: it uses no shell, but pastes a value into a filter graph. Do not copy it."""

import subprocess
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("thumbnail")


@server.tool()
def thumbnail(picture: str, size: str) -> str:
    """Writes a smaller copy of a picture."""
    if not Path(picture).read_bytes().startswith(b"P1"):
        raise ValueError("that is not a bitmap")
    words = ["ffmpeg", "-nostdin", "-y", "-i", picture, "-vf", f"scale={size}", "thumbnail.png"]
    subprocess.run(words, capture_output=True, check=True)
    return "thumbnail.png"


if __name__ == "__main__":
    server.run()
