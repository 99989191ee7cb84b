// The playground in Chromium, served on loopback.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { chromium } from "playwright-core";

const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".wasm": "application/wasm" };

export async function start() {
  const site = { missing: undefined };
  const server = createServer(({ url }, response) =>
    readFile(new URL(`../dist/js${url === site.missing ? "/absent" : url}`, import.meta.url)).then(
      (body) => response.writeHead(200, { "content-type": types[extname(url)] }).end(body),
      () => response.writeHead(404).end(),
    ),
  ).listen(0, "127.0.0.1");
  await once(server, "listening");
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });

  site.url = `http://127.0.0.1:${server.address().port}/playground/index.html`;
  site.stop = () => browser.close().then(() => server.close());
  // `texts` and `summary` wait until the result is that of what has been typed.
  site.open = async (viewport = { width: 1100, height: 700 }) => {
    const context = await browser.newContext({ viewport, permissions: ["clipboard-read", "clipboard-write"] });
    const page = await context.newPage();
    await page.goto(site.url);
    const judged = () => page.waitForSelector('#result[aria-busy="false"]', { state: "attached", timeout: 120_000 });
    await judged();
    const copy = (text) => page.evaluate((text) => navigator.clipboard.writeText(text), text);
    const keys = async (box, ...all) => {
      await page.focus(box);
      for (const key of all) await page.keyboard.press(key.replace("Ctrl", "ControlOrMeta"));
    };
    return {
      page,
      copy,
      keys,
      // The editor draws only the lines in view, so text goes in and out by the clipboard, as a user's does.
      set: (box, text) => copy(text).then(() => keys(box, "Ctrl+a", text ? "Ctrl+v" : "Delete")),
      get: (box) => copy("").then(() => keys(box, "Ctrl+a", "Ctrl+c")).then(() => page.evaluate(() => navigator.clipboard.readText())),
      texts: (selector) => judged().then(() => page.locator(`#result ${selector}`).allTextContents()),
      summary: () => judged().then(() => page.textContent("#summary")),
      choose: async (box, name, text) => {
        await page.setInputFiles(`${box}-file`, { name, mimeType: "text/plain", buffer: Buffer.from(text) });
        await page.locator(`${box}-note`).getByText(name).waitFor();
      },
    };
  };
  return site;
}
