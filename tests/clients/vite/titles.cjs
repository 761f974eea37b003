// Opens each URL. Prints [address, title, page loads] once hot reload is connected, and again when
// the title has become "changed".
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

async function watch(context, url) {
  const page = await context.newPage();
  let loads = 0;
  page.on("load", () => loads++);
  const connected = page.waitForEvent("console", (line) => line.text().includes("connected."));
  await page.goto(url);
  await connected;
  const tell = async () => console.log(JSON.stringify([page.url(), await page.title(), loads]));
  await tell();
  await page.waitForFunction("document.title === 'changed'");
  await tell();
}

async function main() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *.localhost"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const context = await browser.newContext();
    context.setDefaultTimeout(120_000);
    await Promise.all(process.argv.slice(2).map((url) => watch(context, url)));
  } finally {
    await browser.close();
  }
}

main();
