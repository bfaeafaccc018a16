import type { Locator } from "@playwright/test";

import { button, expect, expectToFit, field, test } from "../support";

const TABLES = `
  CREATE TABLE people (id BIGINT, phone STRING);
  CREATE TABLE towns (id BIGINT, town STRING);
  CREATE VIEW tidy AS SELECT id, trim(phone) AS phone FROM people;
  CREATE TABLE contacts AS SELECT phone, town FROM tidy JOIN towns ON tidy.id = towns.id;
  CREATE TABLE report (code STRING)`;

test("a column's path is lit, the graph is walked, and a commit names what it breaks", async ({
  page,
  api,
  cli,
  signIn,
  open,
}) => {
  await api.createWorkspace("shop");
  await cli.sql("shop", TABLES);
  const code = "INSERT OVERWRITE TABLE report SELECT substr(phone, 1, 3) FROM contacts";
  const nodes = [{ name: "codes", task: { kind: "sql", code } }];
  await api.post("/workspaces/shop/workflows", { name: "Daily", nodes });
  await signIn();
  await open("/w/shop/dev/catalog/contacts");
  await page.getByRole("tab", { name: "Lineage" }).click();

  const graph = page.getByRole("group", { name: "Lineage graph" });
  const card = (name: string): Locator => graph.locator(`[data-node="shop_dev.${name}"]`);
  await expect(graph.locator("[data-node]")).toHaveCount(5);
  await expect(graph.locator('[data-edge="shop_dev.contacts>shop_dev.report"]')).toHaveClass(
    /inferred/,
  );

  await field(page, "Column").selectOption("phone");
  await expect(card("towns")).toHaveClass(/dimmed/);
  await expect(card("report")).toContainText("code");
  await expect(graph.locator(".edge.lit")).toHaveCount(3);
  await expect(page.getByRole("table", { name: "Column lineage" }).locator("tbody tr")).toHaveText([
    /people\.phone.*tidy\.phone\s*Computed/,
    /tidy\.phone.*contacts\.phone\s*Copied/,
    /contacts\.phone.*report\.code\s*Computed/,
  ]);

  await field(page, "Upstream").selectOption("1 step");
  await expect(card("people")).toHaveCount(0);
  await open(page.url());
  await expect(graph.locator("[data-node]")).toHaveCount(4);
  await expect(card("towns")).toHaveClass(/dimmed/);

  await button(graph, "Show as a list").click();
  await expect(graph.getByRole("row", { name: /report/ })).toContainText("node Daily/codes");
  await page.setViewportSize({ width: 390, height: 844 });
  await expectToFit(page);
  await page.setViewportSize({ width: 1440, height: 900 });
  await button(graph, "Show as a list").click();

  await card("contacts").getByRole("button").focus();
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Space");
  await expect(page.getByRole("region", { name: "What fills shop_dev.report" })).toContainText(
    "no write recorded yet",
  );
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("report");
  await expect(card("people")).toBeVisible();

  await open("/w/shop/dev/catalog/contacts");
  await field(page, "Name of column 1").fill("tel");
  await button(page, "Commit to development").click();
  const impact = page.getByRole("dialog").getByRole("region", { name: "What it would break" });
  await expect(impact).toContainText("node Daily/codes");
  await expect(impact).toContainText("shop_dev.contacts.phone, which is renamed to tel");
  await expect(impact.getByRole("list", { name: "Affected columns" })).toHaveText(
    "shop_dev.report.code",
  );
});
