// The reference servers through the broker, with the official client: drive.mjs NODE_MODULES URL
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [modules, url] = process.argv.slice(2);
const load = createRequire(`${modules}/`);
const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = load(
  "@modelcontextprotocol/sdk/client/streamableHttp.js",
);

const client = new Client({ name: "test", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const call = (name, args) => client.callTool({ name, arguments: args });
const text = async (isError, name, args) => {
  const result = await call(name, args);
  assert.equal(result.isError, isError, JSON.stringify(result));
  return result.content[0].text;
};

const names = (await client.listTools()).tools.map((tool) => tool.name);
for (const name of ["all.echo", "all.get-sum", "far.echo", "files.write_file"])
  assert.ok(names.includes(name), `${name} is not among ${names}`);
for (const name of ["all.get-env", "files.move_file", "far.get-sum"])
  assert.ok(!names.includes(name), name);

for (const server of ["all", "far"]) {
  assert.equal(await text(false, `${server}.echo`, { message: "é ☃" }), "Echo: é ☃");
  assert.match(await text(true, `${server}.echo`, { message: 1 }), /^hutch: .*type string/);
  assert.match(await text(true, `${server}.get-env`, {}), /^hutch: the policy does not allow/);
}
assert.match(await text(false, "all.get-sum", { a: 1, b: 2 }), /is 3/);
const weather = await call("all.get-structured-content", { location: "Chicago" });
assert.equal(typeof weather.structuredContent.temperature, "number");
assert.ok((await call("all.get-tiny-image", {})).content.some((item) => item.type === "image"));

await text(false, "files.write_file", { path: "/tmp/kept.txt", content: "mail a@b.example." });
assert.equal(await text(false, "files.read_text_file", { path: "/tmp/kept.txt" }), "mail [redacted].");
assert.match(await text(true, "files.write_file", { path: "/tmp/x.sh", content: "" }), /`path`/);
await client.close();
console.log("passed");
