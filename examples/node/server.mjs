// A log search server on the command builder.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { path, run } from "argwall";
import { z } from "zod";

const server = new McpServer({ name: "log-search", version: "1" });

server.registerTool("search_logs", { inputSchema: { pattern: z.string(), directory: z.string() } }, async ({ pattern, directory }) => {
  const done = await run({ timeout: 30_000 })`grep -r ${pattern} ${path(directory, { within: "." })}`;
  return { content: [{ type: "text", text: done.stdout || "No matches." }] };
});

await server.connect(new StdioServerTransport());
