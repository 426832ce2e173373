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
      cells: article.querySelector("figure.memory") && { expected: cell("rect.expected"), actual: cell("rect.actual") },
    };
  }),
);
// For each picture of a buffer: the share of its area that each mark covers, and how many colours its blocks have.
const buffers = await page.locator("figure.buffer").evaluateAll((figures) =>
  figures.map((figure) => {
    const rectangles = (selector) => [...figure.querySelectorAll(selector)];
    const area = (selector) => rectangles(selector).reduce((sum, it) => sum + it.getBoundingClientRect().width * it.getBoundingClientRect().height, 0);
    const share = (mark) => area(`rect.${mark}`) / area("rect.cell, rect.touched");
    return {
      text: figure.innerText,
      colours: new Set(rectangles("rect.touched").map((it) => getComputedStyle(it).fill)).size,
      missed: share("missed"),
      overrun: share("overrun"),
      raced: share("raced"),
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
console.log(JSON.stringify({ findings, buffers, filtered, trouble }));
