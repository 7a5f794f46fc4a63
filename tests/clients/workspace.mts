// The workspace over HTTP: the conformance scenarios that suit any server, then the official SDK's
// client with the reference servers proxied. The argument is the binary; HOME must be a throw-away.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, request, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const SCENARIOS = [
  "server-initialize",
  "ping",
  "tools-list",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];
// Two releases of the suite are installed, and either may own the command's name.
const SUITE = join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const [folder, project] = ["settings", "project"].map((name) => join(homedir(), name));

async function run(program: string, ...args: string[]) {
  return (await promisify(execFile)(program, args, { cwd: homedir() })).stdout.trim();
}

function courier(...args: string[]) {
  return run(process.argv[2], "--apps", join(folder, "apps.toml"), ...args);
}

async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), "close");
  return port;
}

async function serveEverything(port: number) {
  const server = spawn("mcp-server-everything", ["streamableHttp"], {
    env: { ...process.env, PORT: `${port}` },
    stdio: ["ignore", "ignore", "pipe"],
  });
  process.on("exit", () => server.kill());
  for await (const said of server.stderr.iterator({ destroyOnReturn: false })) {
    if (`${said}`.includes("listening")) return server;
  }
  throw new Error("the everything server did not start");
}

// The suite cannot send a token, so a forwarder adds it. It swaps its own address for the worker's,
// and passes any other Host or Origin on as it came.
async function conform(url: URL, authorization: string) {
  const forwarder = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization };
    for (const name of ["host", "origin"] as const) {
      if (headers[name]) headers[name] = headers[name].replace(own, url.host);
    }
    const onward = request(url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  const own = `127.0.0.1:${await listen(forwarder)}`;
  for (const scenario of SCENARIOS) {
    const report = await run("node", SUITE, "server", "--url", `http://${own}/mcp`, "--scenario", scenario);
    assert.match(report, / 0 failed/);
    console.log(`Conformance, ${scenario}: ${report.match(/Passed: .*/)}`);
  }
  forwarder.close().closeAllConnections();
}

async function connect(url: URL, headers: Record<string, string>) {
  const client = new Client({ name: "workspace", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers } }));
  return client;
}

const port = await freePort();
let everything = await serveEverything(port);
const mcpServers = {
  everything: { command: "mcp-server-everything" },
  remote: { url: `http://127.0.0.1:${port}/mcp` },
  files: { command: "mcp-server-filesystem", args: [project] },
};
function configure(mode: string) {
  const settings = `http = true\naddress = "127.0.0.1:0"\nproject = "${project}"\nmode = "${mode}"`;
  writeFileSync(join(folder, "apps.toml"), `[workspace]\n${settings}\n`);
}
[folder, project].forEach((path) => mkdirSync(path));
writeFileSync(join(folder, "mcp_servers.json"), JSON.stringify({ mcpServers }));
writeFileSync(join(project, "AGENTS.md"), "Indent with tabs.");
configure("read-only");
const url = new URL(JSON.parse(await courier("workspace", "--json")).url);
const authorization = `Bearer ${await courier("workspace", "--token")}`;

await assert.rejects(connect(url, {}));
const client = await connect(url, { authorization });
assert.match(client.getInstructions() ?? "", /Indent with tabs/);

async function call(name: string, fields: Record<string, unknown>, fails = false) {
  const { isError, content } = await client.callTool({ name, arguments: fields });
  assert.equal(isError ?? false, fails, JSON.stringify(content));
  return content.map((block) => (block.type === "text" ? block.text : `<${block.type}>`)).join("");
}

const note = { path: join(project, "note.txt"), content: "登录 🦀" };
for (const server of ["everything", "remote"]) {
  assert.match(await call(`${server}__get-sum`, { a: 2, b: 40 }), /42/);
  assert.match(await call(`${server}__get-tiny-image`, {}), /<image>/);
}
assert.match(await call("files__write_file", note, true), /read-only/);
configure("workspace-write");
await call("files__write_file", note);
assert.equal(await call("read_file", { path: "note.txt" }), note.content);
await call("shell", { command: "printf '!' >>note.txt" });
assert.equal(await call("files__read_text_file", { path: note.path }), `${note.content}!`);
assert.equal(readFileSync(note.path, "utf8"), `${note.content}!`);

const names = async () => (await client.listTools()).tools.map((tool) => tool.name);
assert((await names()).includes("everything__echo"));
for (const server of ["everything", "remote"]) {
  assert(!(await names()).includes(`${server}__simulate-research-query`), "it runs only as a task");
  assert.match(client.getInstructions() ?? "", new RegExp(`What the server ${server} says`));
}
await conform(url, authorization);
await call("mcp_servers", { action: "disable", name: "everything" });
assert(!(await names()).includes("everything__echo"));

// The new process knows nothing of the proxy's session.
everything.kill();
await once(everything, "exit");
everything = await serveEverything(port);
assert.match(await call("remote__echo", { message: "again" }), /again/);

await courier("join", "coder");
const { id } = JSON.parse(await call("courier_send_message", { alias: "coder", body: "Do it." }));
await courier("inbox", "--as", "coder");
await courier("ack", id, "--as", "coder");
await courier("reply", id, "done", "--as", "coder");
assert.equal(JSON.parse(await call("courier_wait_for_receipt", { message_id: id })).result, "done");
await client.close();
everything.kill();
console.log("TypeScript SDK over HTTP, with proxied servers: ok");
