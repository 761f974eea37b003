// Makes every supported call of Daytona's JavaScript SDK. It needs what tour.py does, and NODE_PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const sdk = createRequire(import.meta.url)("@daytona/sdk");
const { deepEqual: same, match, ok } = assert;

const BINARY = randomBytes(3_000_000);
const AWKWARD_NAMES = ["plain", "with space", "ünï-☃", 'quote"; name="x', "back\\slash", "a\r\nb", "%41+"];

const hutch = (...args) => execFileSync(process.env.HUTCH, args, { encoding: "utf8" });
const exitCodeOf = async (sandbox, command) => (await sandbox.process.executeCommand(command)).exitCode;
const isRunning = async (sandbox, line) => (await exitCodeOf(sandbox, `pgrep -xf '${line}'`)) === 0;

function rejects(promise, kind, mention = "") {
  return assert.rejects(promise, (error) => error instanceof kind && error.message.includes(mention));
}

async function until(condition) {
  while (!(await condition())) await sleep(20);
}

async function sh(sandbox, ...args) {
  const done = await sandbox.process.executeCommand(...args);
  same(done.exitCode, 0, done.result);
  return done.result;
}

async function listed(client, query) {
  const ids = [];
  for await (const found of client.list(query)) ids.push(found.id);
  return ids;
}

async function withKey(apiKey, use) {
  const client = new sdk.Daytona({ apiKey });
  await use(client);
  await client[Symbol.asyncDispose]();
}

async function lifeCycle(daytona, sandbox) {
  same([sandbox.state, sandbox.name, sandbox.labels.team], ["started", "main", "a=b & c"]);
  same([(await daytona.get(sandbox.id)).name, (await daytona.get("main")).id], ["main", sandbox.id]);

  const resources = { cpu: 1, memory: 1, disk: 2 };
  const other = await daytona.create({ image: "host", resources, user: "root", autoStopInterval: 7, ttlMinutes: 9 });
  const { limits, idle } = JSON.parse(hutch("inspect", "--json", other.id));
  same([limits.cpus, limits.memory, limits.disk, limits.ttl, idle], [1, 2 ** 30, 2 ** 31, 540, 420]);
  same(await sh(other, "touch /etc/mine; whoami"), "root\n");
  const earlier = other.autoDestroyAt;
  await other.setTtl(30);
  await other.refreshData();
  ok(other.autoDestroyAt > earlier);

  same(await listed(daytona, { limit: 1 }), [sandbox.id, other.id]);
  same(await listed(daytona, { labels: { team: "a=b & c" } }), [sandbox.id]);
  same(await listed(daytona, { name: "MA" }), [sandbox.id]);
  same(await listed(daytona, { id: other.id.slice(0, 9), snapshots: ["x", "host"] }), [other.id]);

  await other.stop();
  same(await listed(daytona, { states: ["stopped", "error"] }), [other.id]);
  await rejects(other.process.executeCommand("true"), sdk.DaytonaConflictError, "is stopped");
  await other.start();
  same([other.state, await sh(other, "ls /etc/mine")], ["started", "/etc/mine\n"]);

  hutch("snapshot", other.id, "saved");
  await daytona.delete(other, 60, true);
  await rejects(daytona.get(other.id), sdk.DaytonaNotFoundError);
  const copy = await daytona.create({ snapshot: "saved", ephemeral: true, ttlMinutes: 0 });
  same([copy.autoDestroyAt, await sh(copy, "ls /etc/mine")], [null, "/etc/mine\n"]);
  await copy.stop();
  same(await listed(daytona), [sandbox.id]);
}

async function commands(daytona, sandbox) {
  const done = await sandbox.process.executeCommand("echo one; echo two >&2; echo ☃; exit 3");
  same([done.exitCode, done.result], [3, "one\ntwo\n☃\n"]);
  same(await sh(sandbox, 'echo "$PWD $OF_BOX $OWN"', "/tmp", { OWN: "'$x" }), "/tmp from create '$x\n");
  same([await sandbox.getWorkDir(), await sandbox.getUserHomeDir()], ["/workspace", "/home/user"]);
  await rejects(sh(sandbox, "sleep 702", undefined, undefined, 1), sdk.DaytonaProcessExecutionTimeoutError);

  const code = "-1; console.log(process.argv.slice(1).join(), process.env.A); throw Error('boom')";
  const ran = await sandbox.process.codeRun(code, { argv: ["-x", "a b"], env: { A: "1" } });
  same(ran.exitCode, 1);
  match(ran.result, /^-x,a b 1\n.*Error: boom/s);

  const typed = await daytona.create({ language: "typescript", autoPauseInterval: 3 });
  same(typed.autoStopInterval, 3);
  same((await typed.process.codeRun("console.log(6 * 7)")).result, "42\n");
  await sh(typed, "sudo ln -s /bin/echo /usr/local/bin/tsx");
  same((await typed.process.codeRun("let a: number", { argv: ["b"] })).result, "--eval=let a: number -- b\n");
  await typed.delete();
}

async function sessions(daytona, sandbox) {
  const { process: shell } = sandbox;
  const run = (command, runAsync) => shell.executeSessionCommand("a session", { command, runAsync });
  await shell.createSession("a session");
  await rejects(shell.createSession("a session"), sdk.DaytonaConflictError);
  const first = await run("cd /tmp; echo out; echo err >&2; false");
  same([first.exitCode, first.stdout, first.stderr], [1, "out\n", "err\n"]);

  const { cmdId } = await run('echo ?; read -r a; echo "$a $PWD"; echo ☃ >&2; exit 5', true);
  same((await shell.getSessionCommand("a session", cmdId)).exitCode, undefined);
  let [out, err, answered] = ["", ""];
  const onStdout = (piece) => {
    out += piece;
    answered ??= shell.sendSessionCommandInput("a session", cmdId, "yes\n");
  };
  await shell.getSessionCommandLogs("a session", cmdId, onStdout, (piece) => (err += piece));
  await answered;
  same([out, err], ["?\nyes /tmp\n", "☃\n"]);
  const logs = await shell.getSessionCommandLogs("a session", cmdId);
  same([logs.stdout, logs.stderr], [out, err]);
  same((await shell.getSession("a session")).commands.map((one) => one.exitCode), [1, 5]);
  same((await shell.listSessions()).map((one) => one.sessionId), ["a session"]);

  await run("sleep 704", true);
  await until(() => isRunning(sandbox, "sleep 704"));
  await shell.deleteSession("a session");
  ok(!(await isRunning(sandbox, "sleep 704")));
  await rejects(run("true"), sdk.DaytonaProcessNotFoundError);
}

async function files(daytona, sandbox) {
  const { fs } = sandbox;
  await fs.uploadFile(BINARY, "deep/er/blob");
  ok(BINARY.equals(await fs.downloadFile("/workspace/deep/er/blob")));
  await fs.downloadFile("deep/er/blob", "local");
  ok(BINARY.equals(readFileSync("local")));
  await fs.uploadFile("local", "from-disk");
  await fs.uploadFileStream(Readable.from([BINARY]), "streamed");
  ok(BINARY.equals(await buffer(await fs.downloadFileStream("streamed"))));
  await sh(sandbox, "cmp from-disk streamed; touch empty");
  same((await fs.downloadFile("empty")).length, 0);

  const paths = AWKWARD_NAMES.map((name) => `names/${name}`);
  await fs.uploadFiles(paths.map((path) => ({ source: Buffer.from(path), destination: path })));
  const [missing, ...found] = await fs.downloadFiles(["none", ...paths].map((source) => ({ source })));
  same(found.map((file) => String(file.result)), paths);
  same(missing.errorDetails.code, "FILE_NOT_FOUND");

  await fs.createFolder("deep/made", "750");
  const info = await fs.getFileDetails("deep/made");
  same([info.name, info.isDir, info.permissions], ["made", true, "0750"]);
  await fs.moveFiles("deep/er/blob", "deep/made/moved");
  same((await fs.listFiles("deep", { depth: 2 })).map((entry) => entry.name), ["er", "made", "moved"]);
  await fs.deleteFile("deep", true);
  await rejects(fs.listFiles("deep"), sdk.DaytonaFileNotFoundError);
  await rejects(fs.downloadFile("none"), sdk.DaytonaFileNotFoundError);
  await rejects(fs.uploadFile(BINARY, "/etc/no"), sdk.DaytonaFileAccessDeniedError);
}

async function previews(daytona, sandbox) {
  await sh(sandbox, "echo hello >page; python3 -m http.server -b 127.0.0.1 8000 &>/dev/null &");
  await sh(sandbox, "until curl -s localhost:8000; do sleep .02; done");
  const { url, token } = await sandbox.getPreviewLink(8000);
  const { host, port } = new URL(url);
  same(port, new URL(process.env.DAYTONA_API_URL).port, url);
  const headers = { host, "x-daytona-preview-token": token };
  const response = await new Promise((resolve) => get(`http://127.0.0.1:${port}/page`, { headers }, resolve));
  same(await text(response), "hello\n");
}

async function network(daytona) {
  const cases = [
    [{ domainAllowList: "site.example" }, [true, false]],
    [{ networkBlockAll: true }, [false, false]],
  ];
  for (const [params, expected] of cases) {
    const sandbox = await daytona.create(params);
    const reaches = async (name) => (await exitCodeOf(sandbox, `curl -sf http://${name}.example/`)) === 0;
    same([await reaches("site"), await reaches("other")], expected);
    await sandbox.delete();
  }
  await rejects(daytona.create({ domainAllowList: "third.example" }), sdk.DaytonaForbiddenError, "third.example");
}

async function badInput(daytona, sandbox) {
  await rejects(daytona.create({ public: true }), sdk.DaytonaUnprocessableEntityError, "public");
  await rejects(sandbox.git.status("."), sdk.DaytonaUnprocessableEntityError, "/git/status");
  await rejects(daytona.create({ snapshot: "no-such" }), sdk.DaytonaNotFoundError, "no-such");
  await rejects(sh(sandbox, "#".repeat(2 ** 20)), sdk.DaytonaError, "at most 1 MiB");

  await withKey("hutch_" + "0".repeat(64), (nobody) => rejects(nobody.create(), sdk.DaytonaAuthenticationError));
  await withKey(process.env.STRANGERS_KEY, (other) => rejects(other.get(sandbox.id), sdk.DaytonaNotFoundError));
  const { id, key } = JSON.parse(hutch("key", "create", "--json"));
  await withKey(key, async (colleague) => {
    const shared = await colleague.get(sandbox.id);
    same(await sh(shared, "echo in"), "in\n");
    hutch("key", "revoke", id);
    await rejects(sh(shared, "true"), sdk.DaytonaAuthenticationError);
  });

  const dead = await daytona.create();
  hutch("renew", dead.id, "--ttl", "1ms");
  await until(() => JSON.parse(hutch("inspect", "--json", dead.id)).state === "ended");
  await rejects(sh(dead, "true"), sdk.DaytonaNotFoundError, "has ended");
  await rejects(dead.fs.downloadFile("/etc/hostname"), sdk.DaytonaNotFoundError);
  await dead.delete();
  same(await sh(sandbox, "echo unharmed"), "unharmed\n");
}

await withKey(undefined, async (daytona) => {
  const sandbox = await daytona.create({
    name: "main",
    language: "javascript",
    labels: { team: "a=b & c" },
    envVars: { OF_BOX: "from create" },
  });
  for (const check of [lifeCycle, commands, sessions, files, previews, network, badInput]) {
    await check(daytona, sandbox);
  }
  await sandbox.delete();
});
console.log("javascript");
