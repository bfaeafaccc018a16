import { readFile } from "node:fs/promises";

import { button, expect, expectToFit, field, test } from "../support";

test.beforeEach(async ({ api, cli, signIn }) => {
  await api.createWorkspace("shop");
  const script = "CREATE TABLE orders AS SELECT 'private' AS note; SELECT note FROM orders";
  await cli.run(["sql", script]);
  await signIn();
});

test("the audit log is searched and exported", async ({ page, open }) => {
  await open("/w/shop/dev/settings/audit");
  const rows = page.locator("tbody tr");
  await expect(rows.filter({ hasText: "query.run" })).toContainText("SELECT ? AS note");

  await field(page, "Action").fill("table.read");
  await field(page, "Object").fill("Orders");
  await button(page, "Search").click();
  await expect(rows).toHaveText([/admin.*table\.read.*orders/]);
  await expect(page).toHaveURL(/action=table\.read&object=Orders/);

  const saved = page.waitForEvent("download");
  await page.getByRole("link", { name: "Export CSV" }).click();
  const lines = (await readFile(await (await saved).path(), "utf8")).trim().split("\n");
  expect(lines.slice(1)).toEqual([expect.stringContaining(",admin,shop,dev,table.read,orders,")]);

  await field(page, "Words").fill("private");
  await field(page, "Words").press("Enter");
  await button(page, "Clear the filters").click();
  await expect(field(page, "Action")).toHaveValue("");
  await expect(rows.first()).toContainText("audit.export");
});

test("usage is charted, and a quota warns and refuses", async ({ page, open, cli }) => {
  await open("/admin/usage");
  await expect(page.getByRole("group", { name: "Rows written" })).toContainText(/written\s*1/);
  await expect(page.getByRole("application", { name: /chart of/ })).toHaveCount(4);
  await page.getByRole("radio", { name: "7 days" }).click();
  await button(page, "Show as a table").click();
  await expect(page.getByRole("group", { name: "Days" }).locator("tbody tr")).toHaveCount(7);

  await page.getByRole("button", { name: "Quota of shop" }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("textbox").fill("plenty");
  await button(page, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("is not a size");
  await dialog.getByRole("textbox").fill("0.1 kB");
  await button(page, "Save").click();
  await expect(page.getByRole("row", { name: /^shop/ })).toContainText("Nearly full");
  await expect(cli.run(["sql", "INSERT INTO orders VALUES ('more')"])).rejects.toThrow("quota");

  await page.getByRole("link", { name: "shop", exact: true }).click();
  await expect(page.getByRole("region", { name: "Storage" })).toContainText("of 100 B");
  await expect(page.getByRole("row", { name: /^Queries and exports/ })).toBeVisible();
  await expectToFit(page);
  await page.getByRole("link", { name: "Overview" }).click();
  await expect(page.getByText("of its storage quota of 100 B")).toBeVisible();
});
