// Uses the console in headless Chromium as a person would, and prints what it saw.
const { chromium } = require("playwright-core");
const [executablePath, url, key, picture] = process.argv.slice(2);

async function main() {
  const browser = await chromium.launch({ executablePath, args: ["--no-sandbox"] });
  const page = await browser.newPage({ viewport: { width: 1180, height: 620 } });
  const seen = { requests: [], errors: [] };
  page.on("request", (request) => seen.requests.push(request.url()));
  page.on("pageerror", (error) => seen.errors.push(error.message));
  page.on("dialog", (dialog) => seen.errors.push(dialog.message()));
  const open = (name) => page.getByRole("navigation").getByRole("link", { name }).click();
  const rows = page.locator("tbody tr");
  const press = (name) => page.getByRole("button", { name }).click();
  const markup = () => page.locator("#view img, #view script, #view b").count();

  await page.goto(url);
  if (key) {
    await page.getByLabel("Your key").fill("wrong");
    await press("Sign in");
    seen.refusal = await page.getByRole("alert").innerText();
    await page.getByLabel("Your key").fill(key);
    await press("Sign in");
  }
  await page.locator("#chart rect.blocks").first().waitFor();
  Object.assign(seen, { calls: await rows.allInnerTexts(), chart: await page.locator("#chart").innerText(), address: page.url() });
  seen.markup = await markup();
  if (picture) await page.screenshot({ path: picture });
  await page.getByLabel("Search calls").fill("SHELL-injection touch");
  await rows.nth(1).waitFor({ state: "detached" });
  seen.found = await rows.allInnerTexts();

  await open("Approvals");
  seen.waiting = await page.locator("article pre").innerText();
  seen.markup += await markup();
  await page.waitForTimeout(700);
  await press("Approve this call");
  await page.getByText("No call waits.").waitFor();
  await open("Calls");
  await page.getByLabel("Search calls").fill("approvals/approve");
  await page.getByRole("cell", { name: "approvals/approve" }).waitFor();

  await open("Incidents");
  await page.getByRole("cell", { name: "open" }).waitFor();
  await rows.getByRole("link").click();
  await page.locator("mark").first().waitFor();
  Object.assign(seen, { marked: await page.locator("mark").allInnerTexts(), roles: await page.locator(".word small").allInnerTexts() });
  seen.markup += await markup();
  if (picture) await page.screenshot({ path: picture.replace(".png", "-incident.png") });
  await page.getByLabel("Note").fill("looked into it");
  await press("Close the incident");
  await page.getByText("Closed. looked into it").waitFor();

  await open("Quarantine");
  await press("Release");
  await page.getByText("Nothing is in quarantine.").waitFor();
  await open("Servers");
  await page.getByRole("columnheader", { name: "Runs" }).waitFor();
  seen.servers = await rows.allInnerTexts();
  await press("Sign out");
  seen.afterwards = await page.locator("body").innerText();
  console.log(JSON.stringify(seen));
  await browser.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
