// Usage: node browse.cjs CHROMIUM DIR. Uses DIR/page.html as a reviewer would,
// has Mermaid draw DIR/plan.mmd, and leaves screenshots in DIR.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { chromium } = require("playwright-core");
const [executablePath, dir] = process.argv.slice(2);

(async () => {
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true });
    page.on("pageerror", error => assert.fail(error));
    page.on("dialog", () => assert.fail("a name ran as a script"));
    page.on("request", request => assert.match(request.url(), /^file:/));
    await page.goto(`file://${dir}/page.html`);

    const selected = async () => {
      const name = await page.locator("aside section:visible h2").textContent();
      assert.equal(await page.locator(".step[aria-current] title").textContent(), name);
      return name;
    };
    await page.keyboard.press("Tab");
    const first = await selected();
    await page.keyboard.press("ArrowDown");
    assert.notEqual(await selected(), first);
    await page.locator(".step").last().click();
    const link = page.locator("aside button:visible").first();
    const linked = await link.textContent();
    await link.press("Enter");
    assert.equal(await selected(), linked);

    const cards = await page.$$eval(".step", steps => steps.map(step => ({
      box: step.querySelector(".card").getBoundingClientRect().toJSON(),
      right: Math.max(...[...step.querySelectorAll("text")].map(text => text.getBoundingClientRect().right)),
    })));
    cards.forEach(({ box: a, right }, i) => {
      assert.ok(right <= a.right && a.width > 180, `step ${i} is not readable`);
      assert.ok(cards.slice(0, i).every(({ box: b }) => a.left >= b.right || b.left >= a.right || a.top >= b.bottom || b.top >= a.bottom), `step ${i} covers another`);
    });

    const backgrounds = new Set();
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      backgrounds.add(await page.$eval("body", body => getComputedStyle(body).backgroundColor));
      await page.screenshot({ path: `${dir}/${colorScheme}.png`, fullPage: true });
    }
    assert.equal(backgrounds.size, 2);

    await page.emulateMedia({ colorScheme: "light" });
    await page.goto("about:blank");
    await page.addScriptTag({ path: require.resolve("mermaid/dist/mermaid.min.js") });
    await page.evaluate(async text => document.body.innerHTML = (await mermaid.render("plan", text)).svg, fs.readFileSync(`${dir}/plan.mmd`, "utf8"));
    await page.screenshot({ path: `${dir}/mermaid.png`, fullPage: true });
    console.log(await page.locator("svg").textContent());
  } finally {
    await browser.close();
  }
})();
