// desktop.mjs NODE_MODULES: E2B's desktop SDK, unchanged. It prints the sandbox's id and its
// stream's URL, and stops that stream when stdin ends.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const { Sandbox } = createRequire(`${process.argv[2]}/`)("@e2b/desktop");
const same = assert.deepEqual;

// Whoever runs this program has the deadline.
async function until(check) {
  while (!(await check().catch(() => false))) await sleep(50);
}

const desktop = await Sandbox.create({ resolution: [1000, 700], timeoutMs: 3_000_000 });
same(await desktop.getScreenSize(), { width: 1000, height: 700 });
const png = Buffer.from(await desktop.screenshot());
same([png.toString("latin1", 1, 4), png.readUInt32BE(16)], ["PNG", 1000]);

async function windowOf(application) {
  await until(() => desktop.getApplicationWindows(application));
  const [window] = await desktop.getApplicationWindows(application);
  await until(async () => (await desktop.getCurrentWindowId()) === window);
  return window;
}

await desktop.files.write("note.txt", "");
await desktop.open("note.txt");
const editor = await windowOf("mousepad");
await until(async () => (await desktop.getWindowTitle(editor)).includes("note.txt"));
await desktop.write("it's $HOME", { chunkSize: 25, delayInMs: 10 });
await desktop.press(["ctrl", "s"]);
await until(async () => (await desktop.files.read("note.txt")) === "it's $HOME");
await desktop.launch("xfce4-terminal");
await windowOf("xfce4-terminal");

const watcher = "xev -geometry 1000x700+0+0 -event button >/tmp/buttons";
await desktop.commands.run(watcher, { background: true, timeoutMs: 0 });
const title = async () => desktop.getWindowTitle(await desktop.getCurrentWindowId());
await until(async () => (await title()) === "Event Tester");
await desktop.leftClick(300, 300);
await desktop.middleClick(310, 300);
await desktop.rightClick(320, 300);
await desktop.doubleClick(330, 300);
await desktop.scroll("up", 2);
await desktop.drag([340, 300], [400, 350]);
same(await desktop.getCursorPosition(), { x: 400, y: 350 });
await desktop.wait(10);
const presses = /ButtonPress[^]*?button (\d)/g;
const pressed = async () => [...(await desktop.files.read("/tmp/buttons")).matchAll(presses)];
await until(async () => (await pressed()).length === 8);
same((await pressed()).map((match) => match[1]).join(""), "12311441");

await desktop.stream.start({ requireAuth: true });
const url = desktop.stream.getUrl({ authKey: desktop.stream.getAuthKey() });
console.log(JSON.stringify({ id: desktop.sandboxId, url }));
await process.stdin.toArray();
await desktop.stream.stop();
// Not x11vnc's end: it can deadlock in its own handler of SIGTERM.
await until(async () => !(await desktop.commands.run("netstat -tln")).stdout.includes(":6080 "));
await desktop.kill();
process.exit(0);
