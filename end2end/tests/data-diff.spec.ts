import { button, expect, expectToFit, hydrated, test } from "../support";

const DDL =
  "CREATE TABLE totals (id BIGINT, city STRING, amount BIGINT) PARTITIONED BY (dt STRING)";
const INSERT = "INSERT OVERWRITE TABLE totals PARTITION (dt='20270101') VALUES";
const DRAFT = `${INSERT} (1, 'Oslo', 10), (2, 'Rome', 25), (4, '<b>Bern</b>', NULL)`;

test("a deployment's review leads to the rows that differ", async ({
  page,
  api,
  cli,
  signIn,
  open,
}) => {
  await api.createWorkspace("shop");
  await api.commitTable("shop", DDL);
  await api.post("/workspaces/shop/tables/totals/promotion");
  await cli.sql("shop", `${INSERT} (1, 'Oslo', 10), (2, 'Rome', 20), (3, 'Riga', 30)`, "prod");
  await cli.sql("shop", `${DRAFT}; ALTER TABLE totals CHANGE COLUMN amount total BIGINT`);
  const nodes = [{ name: "totals", task: { kind: "sql", code: DRAFT } }];
  await api.post("/workspaces/shop/workflows", { name: "daily", nodes });
  await api.post("/workspaces/shop/workflows/daily/versions");
  await signIn();
  await open("/w/shop/dev/deployments");
  await button(page, "Deploy v1…").click();
  const link = page
    .getByRole("region", { name: "Data diff" })
    .getByRole("link", { name: "totals" });
  await open((await link.getAttribute("href")) ?? "");

  const figures = page.locator(".diff-figures dd");
  await expect(figures).toHaveText(["3", "3", "1", "0", "2", "2"]);
  await expect(page.getByRole("region", { name: "Changes to the definition" })).toContainText(
    "Rename column amount to total",
  );

  await button(page, "Key and options…").click();
  await page.getByRole("checkbox", { name: "id", exact: true }).check();
  await button(page, "Compare").click();
  await expect(figures).toHaveText(["3", "3", "1", "1", "1", "1"]);
  await page.reload();
  await hydrated(page);
  const rows = page.getByRole("table", { name: "Rows that differ" });
  await expect(rows.locator("del")).toHaveText("20");
  await expect(rows.locator("ins")).toHaveText("25");
  await page.getByRole("radio", { name: "Added" }).click();
  await expect(rows.getByRole("cell")).toHaveText(["4", "<b>Bern</b>", "NULL"]);
  await page.setViewportSize({ width: 390, height: 800 });
  await expectToFit(page);
});
