// drive.mjs NODE_MODULES AREA...: E2B's JavaScript SDKs, unchanged, against what the environment
// names. The areas are those of drive.py.
import assert from "node:assert/strict";
import http from "node:http";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(`${process.argv[2]}/`);
const e2b = require("e2b");
const Interpreter = require("@e2b/code-interpreter").Sandbox;
const { Sandbox } = e2b;
const same = assert.deepEqual;

const ODD = 'a b&c%20+"é';
const BYTES = Buffer.alloc(2_300_000, Buffer.from(Array.from({ length: 251 }, (_, n) => n)));

const fails = (promise, kind, mention = "") =>
  assert.rejects(promise, (error) => {
    assert.ok(error instanceof kind && error.message.includes(mention), error);
    return true;
  });
const output = async (sandbox, command, options) =>
  (await sandbox.commands.run(command, options)).stdout.trim();
const names = (entries) => entries.map((entry) => entry.name);

// Whoever runs this program has the deadline.
async function until(check) {
  while (!(await check())) await sleep(20);
}

async function all(paginator) {
  const items = [];
  while (paginator.hasNext) items.push(...(await paginator.nextItems()));
  return items;
}

const listed = async (query, order) =>
  (await all(Sandbox.list({ query, order, limit: 1 }))).map((info) => info.sandboxId);

// Not every resolver knows that all names under localhost are this machine.
const visit = (host, headers) =>
  new Promise((resolve) => {
    const where = { host: "127.0.0.1", port: host.split(":")[1], path: "/page" };
    http.get({ ...where, headers: { host, ...headers } }, async (response) =>
      resolve([response.statusCode, Buffer.concat(await response.toArray()).toString()]),
    );
  });

async function life() {
  const first = await Sandbox.create({ metadata: { [ODD]: ODD }, envs: { A: ODD }, timeoutMs: 1e5 });
  const second = await Sandbox.create("base", { idempotencyKey: "once" });
  same((await Sandbox.create("base", { idempotencyKey: "once" })).sandboxId, second.sandboxId);
  const ids = [first.sandboxId, second.sandboxId];
  const [info, later] = [await first.getInfo(), await Sandbox.getInfo(ids[1])];
  same([info.templateId, info.state, info.metadata], ["base", "running", { [ODD]: ODD }]);
  assert.ok(await first.isRunning());
  same([await listed(), await listed({}, "asc")], [ids.toReversed(), ids]);
  same(await listed({ metadata: info.metadata }), [ids[0]]);
  same(await listed({ startedAfter: later.startedAt, template: "base" }), [ids[1]]);

  await first.setTimeout(1e6);
  const end = (await first.getInfo()).endAt;
  assert.ok(end - info.endAt >= 9e5);
  same(await output(await Sandbox.connect(ids[0]), 'echo "$A"'), ODD);
  same((await first.getInfo()).endAt, end);
  const sample = (await first.getMetrics({ start: new Date(info.startedAt - 1000) })).at(-1);
  assert.ok(sample.memUsed > 0 && sample.memUsed < sample.memTotal);

  const reader = await first.commands.run("read a; echo $a", { background: true, stdin: true });
  same([await first.pause(), await first.pause(), await first.isRunning()], [true, false, false]);
  same(await listed({ state: ["paused"] }), [ids[0]]);
  await first.connect();
  await first.commands.sendStdin(reader.pid, "still here\n");
  same((await reader.wait()).stdout, "still here\n");

  await first.files.write("kept", "before");
  const { snapshotId } = await first.createSnapshot({ name: "golden" });
  await first.files.write("kept", "after");
  same(await all(first.listSnapshots()), [{ snapshotId, names: ["golden"] }]);
  same(await (await Sandbox.create(snapshotId)).files.read("kept"), "before");
  assert.ok(await e2b.Template.exists("golden"));
  same([await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot("x")], [true, false]);
  const forks = await first.fork({ count: 2 });
  await forks[0].files.write("kept", "changed");
  same([await first.files.read("kept"), await forks[1].files.read("kept")], ["after", "after"]);

  const waiting = await second.commands.run("sleep 1000", { background: true });
  const ended = fails(waiting.wait(), e2b.SandboxNotRunningError);
  same([await second.kill(), await second.kill(), await second.isRunning()], [true, false, false]);
  await ended;
  await fails(second.commands.run("true"), e2b.SandboxNotRunningError);
  await fails(second.files.read("kept"), e2b.SandboxNotRunningError);
  await fails(second.files.list("/"), e2b.SandboxNotRunningError);
  await fails(second.getInfo(), e2b.SandboxNotFoundError);
  await fails(second.connect(), e2b.SandboxNotFoundError);
}

async function deadlines() {
  const waker = await Sandbox.create({ lifecycle: { onTimeout: "pause", autoResume: true } });
  const mortal = await Sandbox.create();
  await waker.files.write("kept", "yes");
  for (const each of [waker, mortal]) await each.setTimeout(1000);
  await until(async () => !(await listed({ state: ["running"] })).length);
  same([await mortal.kill(), await waker.files.read("kept")], [false, "yes"]);
}

async function commands() {
  const sandbox = await Sandbox.create({ envs: { A: "box" } });
  const { commands, pty } = sandbox;
  same(await output(sandbox, "echo $(whoami) $PWD $(sudo whoami)"), "user /home/user root");
  const options = { user: "root", cwd: "/tmp", envs: { B: "own" } };
  same(await output(sandbox, "echo $(whoami) $PWD $A $B", options), "root /tmp box own");
  const heard = [];
  const hear = (text) => void heard.push(text);
  await commands.run("echo é; echo err >&2", { onStdout: hear, onStderr: hear });
  same(heard.sort(), ["err\n", "é\n"]);
  same((await output(sandbox, "head -c 9000000 /dev/zero")).length, 9e6);
  await fails(commands.run("exit 3"), e2b.CommandExitError, "exit status 3");
  await fails(commands.run("true", { cwd: "/missing" }), e2b.InvalidArgumentError);
  await fails(commands.run("sleep 1000", { timeoutMs: 300 }), e2b.TimeoutError);
  await until(async () => !(await commands.list()).length);

  const left = await commands.run("cat", { background: true, stdin: true });
  await left.disconnect();
  same((await commands.list())[0].args.at(-1), "cat");
  let echoed = "";
  const cat = await commands.connect(left.pid, { onStdout: (text) => void (echoed += text) });
  await commands.sendStdin(cat.pid, "one\n");
  const input = commands.streamInput(cat.pid);
  await input.send("two\n");
  await until(() => echoed === "one\ntwo\n");
  await input.close();
  await commands.closeStdin(cat.pid);
  same((await cat.wait()).exitCode, 0);
  const counter = await commands.run("wc -c", { background: true, stdin: true });
  await Promise.all([1, 2, 3].map(() => commands.sendStdin(counter.pid, BYTES)));
  await commands.closeStdin(counter.pid);
  same(Number((await counter.wait()).stdout), 3 * BYTES.length);
  const doomed = await commands.run("sleep 1000", { background: true });
  same([await doomed.kill(), await commands.kill(doomed.pid)], [true, false]);
  await fails(doomed.wait(), e2b.CommandExitError, "signal: killed");

  let shown = "";
  const onData = (bytes) => void (shown += Buffer.from(bytes));
  const made = await pty.create({ rows: 30, cols: 90, onData });
  await made.disconnect();
  const terminal = await pty.connect(made.pid, { onData });
  await pty.resize(made.pid, { rows: 40, cols: 100 });
  await pty.sendInput(made.pid, Buffer.from("echo $A $(stty size)\n"));
  const keys = pty.streamInput(made.pid);
  await keys.send("exit\n");
  await keys.close();
  await terminal.wait();
  assert.match(shown, /box 40 100/);
  assert.ok(await pty.kill((await pty.create({ rows: 30, cols: 90, onData })).pid));

  await sandbox.git.init("repo");
  await sandbox.files.write("repo/new", "");
  same((await sandbox.git.status("repo")).untrackedCount, 1);
}

async function files() {
  const sandbox = await Sandbox.create();
  const fs = sandbox.files;
  same((await fs.write(`deep/${ODD}`, "é")).path, `/home/user/deep/${ODD}`);
  same(await fs.read(`deep/${ODD}`), "é");
  const blob = new Blob([BYTES]);
  for (const [data, options] of [[blob], [blob, { gzip: true }], [blob.stream()]]) {
    await fs.remove("big");
    await fs.write("big", data, options);
    assert.ok(BYTES.equals(await fs.read("big", { format: "bytes" })));
  }
  same((await fs.read("big", { format: "blob" })).size, BYTES.length);
  const stream = await fs.read("big", { format: "stream" });
  assert.ok(BYTES.equals(Buffer.from(await new Response(stream).arrayBuffer())));
  await fs.writeFiles(["", "x"].map((data, n) => ({ path: `deep/er/${n}`, data })));
  same([await fs.read("deep/er/0"), await fs.read("deep/er/1")], ["", "x"]);
  await fs.write("noted", "1", { metadata: { kind: "note" } });
  const { type, size, owner, permissions, metadata } = await fs.getInfo("noted");
  same([type, size, owner, permissions], ["file", 1, "user", "-rw-r--r--"]);
  same(metadata, { kind: "note" });
  same([await fs.makeDir("deep/z"), await fs.makeDir("deep/z")], [true, false]);
  same(names(await fs.list("deep", { depth: 2 })), [ODD, "er", "0", "1", "z"]);
  same((await fs.rename("noted", "moved/on")).path, "/home/user/moved/on");
  await fs.remove("deep");
  same([await fs.exists("moved/on"), await fs.exists("deep")], [true, false]);
  await fails(fs.read("noted"), e2b.FileNotFoundError);
  await fails(fs.list("noted"), e2b.FileNotFoundError);

  const body = new FormData();
  body.append("file", new Blob(["signed"]), "from-a-form");
  assert.ok((await fetch(await sandbox.uploadUrl(), { method: "POST", body })).ok);
  const url = await sandbox.downloadUrl("from-a-form", { useSignatureExpiration: 100 });
  same(await (await fetch(url)).text(), "signed");
  same((await fetch(url.replace("from-a-form", "big"))).status, 401);

  const events = [];
  const watch = await fs.watchDir("moved", (event) => void events.push(event), {
    recursive: true,
    includeEntry: true,
  });
  await fs.write("moved/on", "again");
  await until(() => events.length);
  same([events[0].type, events[0].name, events[0].entry.size], ["write", "on", 5]);
  await watch.stop();
}

async function network() {
  const reach = (sandbox) =>
    output(sandbox, "for h in a b c; do curl -s https://$h.test/ || echo -n -; done");
  const rules = { "a.test": [{ transform: { headers: { "X-Added": "a secret value" } } }] };
  same(await reach(await Sandbox.create({ allowInternetAccess: false })), "---");
  const sandbox = await Sandbox.create({
    network: { allowOut: ["a.test"], denyOut: [e2b.ALL_TRAFFIC], rules },
  });
  same(await reach(sandbox), "14--");
  await fails(sandbox.updateNetwork({ allowOut: ["c.test"] }), e2b.SandboxError, "c.test");
  await sandbox.updateNetwork({});
  same(await reach(sandbox), "00-");

  const closed = await Sandbox.create({ network: { allowPublicTraffic: false } });
  for (const each of [sandbox, closed])
    await each.commands.run(`echo -n hello >page; python3 -m http.server 8000 &>/dev/null &
      until curl -s localhost:8000; do sleep 0.05; done`);
  same(await visit(sandbox.getHost(8000)), [200, "hello"]);
  same((await visit(closed.getHost(8000)))[0], 401);
  const token = { "E2B-Traffic-Access-Token": closed.trafficAccessToken };
  same(await visit(closed.getHost(8000), token), [200, "hello"]);
}

async function code() {
  const sandbox = await Interpreter.create();
  const heard = [];
  const hear = (item) => void heard.push(item);
  await sandbox.runCode("x = 20; print('é', end='')", { onStdout: hear });
  same(heard[0].line, "é");
  const sum = await sandbox.runCode("import os; x + int(os.environ['N'])", { envs: { N: "22" } });
  same([sum.text, sum.executionCount], ["42", 2]);
  same((await sandbox.runCode("1 / 0", { onError: hear })).error.name, "ZeroDivisionError");
  const rich = "class Rich:\n  def _repr_png_(self): return b'picture'\nRich()";
  await sandbox.runCode(rich, { onResult: hear });
  same([heard[1].name, atob(heard[2].png)], ["ZeroDivisionError", "picture"]);
  await fails(sandbox.runCode("while True: pass", { timeoutMs: 300 }), e2b.TimeoutError);
  same((await sandbox.runCode("x")).text, "20");
  same((await sandbox.runCode("echo -n $PWD", { language: "bash" })).logs.stdout, ["/home/user"]);

  const context = await sandbox.createCodeContext({ language: "javascript", cwd: "/tmp" });
  same((await sandbox.runCode("let y = process.cwd(); y", { context })).text, "/tmp");
  same((await sandbox.listCodeContexts()).at(-1), context);
  await sandbox.restartCodeContext(context);
  same((await sandbox.runCode("y", { context })).error.name, "ReferenceError");
  await sandbox.removeCodeContext(context);
  await fails(sandbox.runCode("1", { context }), e2b.NotFoundError);

  await fails(
    sandbox.runCode("print(1); import time; time.sleep(999)", { onStdout: () => sandbox.kill() }),
    e2b.TimeoutError,
  );
}

async function refusals() {
  await fails(Sandbox.create("no-such-template"), e2b.SandboxError, "no-such-template");
  await fails(Sandbox.create({ mcp: { fetch: {} } }), e2b.SandboxError, "mcp");
  await fails(Sandbox.create({ envs: { A: "x".repeat(2 << 20) } }), e2b.SandboxError, "1 MiB");
  await fails(e2b.Secret.create("name", "value"), Error, "does not support E2B's POST /secrets");
  for (const apiKey of [`e2b_${"0".repeat(40)}`, process.env.REVOKED_KEY])
    await fails(Sandbox.create({ apiKey }), e2b.AuthenticationError);
  const sandbox = await Sandbox.create();
  const stranger = { apiKey: process.env.STRANGERS_KEY };
  await fails(Sandbox.connect(sandbox.sandboxId, stranger), e2b.SandboxNotFoundError);
  same(await Sandbox.kill(sandbox.sandboxId, stranger), false);
  same(await output(sandbox, "echo unharmed"), "unharmed");
}

const areas = { life, deadlines, commands, files, network, code, refusals };
for (const area of process.argv.slice(3)) {
  await areas[area]();
  for (const id of await listed()) assert.ok(await Sandbox.kill(id));
  console.log(area);
}
// After a refused runCode, the SDK leaves a timer of a minute running.
process.exit(0);
