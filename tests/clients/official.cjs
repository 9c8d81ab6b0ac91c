// Drives tests/servers/features.py with the official TypeScript client of either era, and prints what it got.
const [mode, answer, command, ...args] = process.argv.slice(2);
const old = mode === "v1";
const { Client } = require(old ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = require(old ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio");
const { StreamableHTTPClientTransport } = require(old ? "@modelcontextprotocol/sdk/client/streamableHttp.js" : "@modelcontextprotocol/client");

async function main() {
  const versionNegotiation = { mode: mode === "legacy" ? "legacy" : { pin: mode } };
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: {} } }, versionNegotiation });
  const elicit = old ? require("@modelcontextprotocol/sdk/types.js").ElicitRequestSchema : "elicitation/create";
  client.setRequestHandler(elicit, async () => ({ action: "accept", content: { name: answer, approve: true } }));
  const requestInit = { headers: { authorization: `Bearer ${process.env.KEY}` } };
  const transport = command.startsWith("http:")
    ? new StreamableHTTPClientTransport(new URL(command), { requestInit })
    : new StdioClientTransport({ command, args, env: process.env });
  await client.connect(transport);
  const call = async (name, given) => (await client.callTool({ name, arguments: given })).content[0].text;
  const seen = {
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    greet: await call("greet", {}),
    deploy: await call("deploy", { target: "production" }),
    prompt: (await client.getPrompt({ name: "review", arguments: { ref: "main" } })).messages[0].content.text,
    resource: (await client.readResource({ uri: "note://today" })).contents[0].text,
  };
  console.log(JSON.stringify(seen));
  await client.close();
}

main();
