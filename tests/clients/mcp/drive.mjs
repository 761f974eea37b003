// Every tool through the official JavaScript clients:
// drive.mjs NODE_MODULES HUTCH URL ENDPOINT TOKEN
// It prints the protocol version of each connection that passed.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const [modules, hutch, url, endpoint, token] = process.argv.slice(2);
const load = createRequire(`${modules}/`);
const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const v1 = {
  ...load("@modelcontextprotocol/sdk/client/index.js"),
  ...load("@modelcontextprotocol/sdk/client/stdio.js"),
  ...load("@modelcontextprotocol/sdk/client/streamableHttp.js"),
  call: (client, params, options) => client.callTool(params, undefined, options),
};
const v2 = {
  ...load("@modelcontextprotocol/client"),
  ...load("@modelcontextprotocol/client/stdio"),
  call: (client, params, options) => client.callTool(params, options),
};

async function checkTools(client, call) {
  const use = async (name, args) => {
    const result = await call(name, args);
    assert.equal(result.isError, false, result.content[0].text);
    return result.content[0].text;
  };
  assert.equal(client.getServerVersion().name, "hutch");
  assert.match(client.getInstructions(), /sandbox/);
  assert.equal((await client.listTools()).tools.length, 10);
  await use("write", { path: "d/é.txt", content: "one ☃\n" });
  await use("snapshot", { name: "first" });
  await use("edit", { path: "d/é.txt", old_text: "one", new_text: "two" });
  const [, box] = (await use("fork", {})).match(/fork (\w{12})/);
  await use("restore", { snapshot: "first" });
  assert.equal(await use("read", { path: "d/é.txt" }), "     1\tone ☃\n");
  assert.equal(await use("run", { command: "cat d/*", box }), "two ☃\n");
  assert.equal(await use("list", { path: "d" }), "é.txt\t8 bytes\n");
  await use("discard", { box });
  await use("discard", { snapshot: "first" });
  await use("run_code", { code: `picture=${PNG}`, language: "bash" });
  await use("run_code", { code: "base64 -d <<<$picture >p.png", language: "bash" });
  const [, image] = (await call("read", { path: "p.png" })).content;
  assert.deepEqual(image, { type: "image", mimeType: "image/png", data: PNG });
  assert.equal((await call("read", { path: "missing" })).isError, true);
  await assert.rejects(call("allow", {}), { code: -32602 });
}

async function checkProgressAndCancellation(call) {
  const until = async (command) => {
    while ((await call("run", { command })).isError) await sleep(20);
  };
  const stop = new AbortController();
  let waiting;
  await new Promise((onprogress) => {
    waiting = call("run", { command: "sleep 86400" }, { onprogress, signal: stop.signal });
  });
  await until("pgrep -xf 'sleep 86400'");
  stop.abort();
  await assert.rejects(waiting);
  await until("! pgrep -xf 'sleep 86400'");
}

async function check(name, sdk, transport, options) {
  const client = new sdk.Client({ name: "test", version: "1" }, options);
  const errors = [];
  let version;
  const setVersion = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (agreed) => {
    version = agreed;
    setVersion?.(agreed);
  };
  client.onerror = (error) => errors.push(error);
  await client.connect(transport);
  const call = (tool, args, more) => sdk.call(client, { name: tool, arguments: args }, more);
  await checkTools(client, call);
  await checkProgressAndCancellation(call);
  assert.deepEqual(errors, []);
  console.log(name, version);
  await client.close();
}

const headers = { Authorization: `Bearer ${token}` };
for (const [name, sdk, options, address] of [
  ["sdk", v1, {}, [new URL(endpoint), { requestInit: { headers } }]],
  ["client", v2, {}, [new URL(url)]],
  ["client", v2, { versionNegotiation: { mode: "auto" } }, [new URL(url)]],
]) {
  const program = { command: hutch, args: ["mcp"], env: process.env };
  await check(`${name} stdio`, sdk, new sdk.StdioClientTransport(program), options);
  await check(`${name} http`, sdk, new sdk.StreamableHTTPClientTransport(...address), options);
}
