// A round trip by the official TypeScript SDK's client. The arguments start the server.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "round-trip", version: "1" });
await client.connect(new StdioClientTransport({ command, args }));

function callTool(tool: string, fields: Record<string, unknown>) {
  return client.callTool({ name: `courier_${tool}`, arguments: fields });
}

async function call(tool: string, fields: Record<string, unknown>) {
  const { isError, content } = await callTool(tool, fields);
  assert(!isError && content[0].type === "text", JSON.stringify(content));
  return JSON.parse(content[0].text);
}

await client.ping();
assert((await client.listTools()).tools.some((tool) => tool.name === "courier_send_message"));
const sent = await call("send_message", { alias: "client", body: "登录 🦀" });
const task = { message_id: sent.id, caller_session_id: "client" };
assert.equal((await call("receive_messages", task))[0].body, "登录 🦀");
await call("acknowledge_message", task);
await call("return_result", { ...task, body: "done" });
assert.equal((await call("wait_for_receipt", { message_id: sent.id })).result, "done");
assert((await callTool("get_agent_status", { alias: "client" })).structuredContent);
assert((await callTool("send_message", {})).isError);
await client.close();
console.log("TypeScript SDK: ok");
