import { button, expect, expectToFit, field, open, signIn, test } from "../support";
import { sqlNode } from "../support/drafts";

const LOAD = "INSERT OVERWRITE TABLE sales VALUES";

test("rules are deployed, and an operator publishes the batch that one holds", async ({
  page,
  api,
  cli,
  otherPage,
}) => {
  await api.createWorkspace("shop");
  await api.addMember("shop", "operator", ["operator"]);
  await api.commitTable("shop", "CREATE TABLE sales (id BIGINT, amount BIGINT)");
  await api.post("/workspaces/shop/tables/sales/promotion");
  await cli.sql("shop", `${LOAD} (1, 10), (2, 20); INSERT INTO shop.sales VALUES (1, 10)`);
  await signIn(page, "admin");
  await open(page, "/w/shop/dev/catalog/sales?tab=quality");
  const dialog = page.getByRole("dialog");

  await button(page, "Add rule").click();
  await field(dialog, "Kind").selectOption({ label: "Range" });
  await field(dialog, "Column").selectOption({ label: "amount" });
  await field(dialog, "At least").fill("nothing");
  await button(dialog, "Save rule").click();
  await expect(field(dialog, "At least")).toHaveAttribute("aria-invalid", "true");
  await field(dialog, "At least").fill("0");
  await button(dialog, "Save rule").click();
  await expect(dialog).toBeHidden();
  await button(page, "Suggest rules").click();
  await dialog.getByRole("checkbox", { name: "id_unique" }).check();
  await button(dialog, "Add 1 rule").click();
  const rules = page.getByRole("region", { name: "Rules", exact: true });
  await expect(rules.getByRole("listitem")).toHaveText([/amount is at least 0/, /id_unique/]);
  await button(page, "Deploy rules…").click();
  await expect(dialog.getByRole("list", { name: "Changes" })).toContainText("amount_range");
  await button(dialog, "Deploy to production").click();
  await expect(rules).toContainText("Production has v1.");

  const nodes = [
    sqlNode("load", `${LOAD} (1, 10), (2, -777)`),
    sqlNode("next", "SELECT 1", "load"),
  ];
  await api.post("/workspaces/shop/workflows", { name: "daily", nodes });
  await cli.run(["workflow", "deploy", "daily", "--workspace", "shop"]);
  await api.post("/workspaces/shop/envs/prod/workflows/daily/runs");
  await open(page, "/w/shop/prod/catalog/sales?tab=quality");
  await button(page, "Review…").click();
  await expect(dialog.getByRole("table", { name: "Offending rows" })).toContainText("-777");
  const amounts = (): Promise<object[]> =>
    cli.sql("shop", "SELECT amount FROM sales ORDER BY id", "prod");
  expect(await amounts()).toEqual([{ amount: 10 }]);

  const operator = await otherPage();
  await signIn(operator, "operator");
  await open(operator, "/w/shop/prod");
  const held = operator.getByRole("region", { name: "Held batches" });
  await held.getByRole("link", { name: /load$/ }).click();
  const state = operator.getByRole("status", { name: "Run state" });
  await expect(state).toHaveText("Failed");
  await button(held, "Review…").click();
  const review = operator.getByRole("dialog");
  await expect(review).toContainText("1 of 2 rows");
  await expect(review).not.toContainText("-777");
  await button(review, "Publish to production anyway").click();
  await expect(state).toHaveText("Succeeded");
  await expect(held).toBeHidden();
  expect(await amounts()).toEqual([{ amount: 10 }, { amount: -777 }]);

  await expect(cli.sql("shop", `${LOAD} (3, 1), (3, 2)`)).rejects.toThrow("id_unique");
  await page.setViewportSize({ width: 390, height: 800 });
  await open(page, "/w/shop/dev/catalog/sales?tab=quality");
  await expect(page.getByRole("region", { name: "Trends" })).toContainText("id_unique");
  await expectToFit(page);
  await button(page, "Review…").click();
  await button(dialog, "Discard").click();
  await expect(page.getByRole("region", { name: "Held batches" })).toBeHidden();
  expect(await cli.sql("shop", "SELECT count(*) AS n FROM sales")).toEqual([{ n: 2 }]);
});
