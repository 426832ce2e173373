// Opens a report in Chromium, offline, and prints what a reader sees as JSON: `visit.js FILE FILTERS`.
import { execSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [file, filters] = process.argv.slice(2);
const address = pathToFileURL(file).href;
const browser = await chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() });
const page = await browser.newPage({ offline: true });
const trouble = [];
page.on("pageerror", (error) => trouble.push(error.message));
page.on("console", (message) => trouble.push(message.text()));
page.on("request", (request) => request.url() === address || trouble.push(request.url()));
await page.goto(address);

const findings = await page.locator("article").evaluateAll((articles) =>
  articles.map((article) => {
    const box = (selector) => article.querySelector(selector).getBoundingClientRect();
    const cell = (selector) => Math.round((box(selector).x - box("rect.cell").x) / (box("rect.cell + rect").x - box("rect.cell").x));
    return {
      text: article.innerText,
      marks: [...article.querySelectorAll("mark")].map((mark) => mark.innerText),
      cells: { expected: cell("rect.expected"), actual: cell("rect.actual") },
    };
  }),
);
const filtered = [];
for (const [rule, path] of JSON.parse(filters)) {
  await page.getByLabel("Rule").selectOption(rule);
  await page.getByLabel("Path").fill(path);
  filtered.push(await page.locator("article").evaluateAll((all) => all.flatMap((it, index) => (it.checkVisibility() ? [index] : []))));
}
await page.setViewportSize({ width: 400, height: 800 });
await page.reload();
if (await page.evaluate(() => document.documentElement.scrollWidth > window.innerWidth)) {
  trouble.push("the page is wider than a phone");
}
if (await page.evaluate(() => "broken" in window)) {
  trouble.push("the user's text ran as a script");
}
await browser.close();
console.log(JSON.stringify({ findings, filtered, trouble }));
