// Opens a page in headless Chromium, acts on it, and prints what that returns as JSON.
//
//   playwright-node drive.js PAGE.html 'await page.click("#rows tr"); return texts("#details h3")'
//
// It fails if the page logs anything, throws, or makes a request.

const { execFileSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

async function drive(browser, file, actions) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  const [address, faults] = [pathToFileURL(file).href, []];
  // The machine may be very busy.
  page.setDefaultTimeout(180_000);
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => request.url() === address || faults.push(request.url()));
  await page.goto(address);

  const frames = () =>
    page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
  const helpers = {
    page,
    /** The text of each element that matches, with single spaces. */
    texts: async (selector) =>
      (await page.locator(selector).allInnerTexts()).map((text) =>
        text.replace(/\s+/g, " ").trim(),
      ),
    press: async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    },
    /** The place in a canvas that is a `share` of the way through what it has between two margins. */
    spot: async (selector, [left, right], share, y) => {
      const { width } = await page.locator(selector).boundingBox();
      return { position: { x: left + share * (width - left - right), y } };
    },
    /** The colour that a canvas has at such a place. */
    pixel: async (selector, { position }) => {
      await frames();
      return page.$eval(
        selector,
        (canvas, { x, y }) => {
          const copy = new OffscreenCanvas(1, 1).getContext("2d");
          copy.drawImage(canvas, -Math.floor(x), -y);
          return `rgb(${copy.getImageData(0, 0, 1, 1).data.slice(0, 3).join(", ")})`;
        },
        position,
      );
    },
  };
  const AsyncFunction = drive.constructor;
  const result = await new AsyncFunction(...Object.keys(helpers), actions)(
    ...Object.values(helpers),
  );
  await frames();
  if (faults.length) throw new Error(faults.join("\n"));
  return result;
}

async function main([file, actions]) {
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    // Chromium does not start as root with its sandbox.
    chromiumSandbox: process.getuid() !== 0,
  });
  try {
    console.log(JSON.stringify(await drive(browser, file, actions)));
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
