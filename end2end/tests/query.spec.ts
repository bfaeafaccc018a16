import type { Locator, Page, Route } from "@playwright/test";

import { expect, hydrated, test } from "../support";

const QUERY = "/w/shop/dev/query";

function editor(page: Page): Locator {
  return page.getByRole("textbox", { name: "SQL" });
}

function result(page: Page, number: number): Locator {
  return page.getByRole("region", { name: `Result ${number}`, exact: true });
}

async function run(page: Page, sql: string): Promise<void> {
  await editor(page).fill(sql);
  await page.getByRole("button", { name: /^Run/ }).click();
}

/** A query for the numbers from 0 up to a power of ten, as `n`. */
function numbers(digits: number): string {
  const places = Array.from({ length: digits }, (_, place) => place);
  const digit = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))";
  const sum = places.map((place) => `t${place}.d * ${10 ** place}`).join(" + ");
  const tables = places.map((place) => `${digit} t${place} (d)`).join(" CROSS JOIN ");
  return `SELECT ${sum} AS n FROM ${tables}`;
}

test.beforeEach(async ({ api, signIn }) => {
  await api.createWorkspace("shop");
  await signIn();
});

test("each statement has its result, and short ones are seen at a glance", async ({
  page,
  open,
}) => {
  await open(QUERY);
  await run(
    page,
    `CREATE TABLE visits (uid STRING) PARTITIONED BY (dt STRING);
     INSERT INTO visits PARTITION (dt='20230620') VALUES ('a'), ('b'), ('c')`,
  );
  await expect(result(page, 1)).toContainText("Created shop_dev.visits");
  await expect(result(page, 2)).toContainText("3 rows");
  await expect(page.getByRole("complementary", { name: "Tables" })).toContainText("visits");

  await page.getByLabel("Business date").fill("2023-06-20");
  await run(
    page,
    `// 読み取り; it's a comment
     select count(*) from visits where dt='\${bizdate}';
     select count(*) from visits where dt="20230621";`,
  );
  await expect(page.getByRole("gridcell")).toHaveText(["3", "0"]);
  await expect(result(page, 2)).toBeInViewport({ ratio: 1 });
  await expect(page.locator(".sql-comment")).toHaveText("// 読み取り; it's a comment");

  await page.reload();
  await hydrated(page);
  await expect(editor(page)).toContainText('dt="20230621"');
  await expect(page.getByLabel("Business date")).toHaveValue("2023-06-20");
  await expect(page.getByRole("gridcell")).toHaveText(["3", "0"]);
});

test("a failure follows the earlier results, and is underlined where it is", async ({
  page,
  open,
}) => {
  await open(QUERY);
  await run(page, "SELECT 1;\nSELECT 2; SELECT * FROM nowhere;\nSELECT 3;");
  await expect(page.getByRole("alert")).toContainText(/Line 2.*nowhere/);
  await expect(page.getByRole("gridcell")).toHaveText(["1", "2"]);
  const underline = page.locator(".cm-lintRange-error");
  await expect(underline).toHaveText("nowhere");

  await editor(page).press("ControlOrMeta+End");
  await page.keyboard.insertText(" SELECT * FROM missing");
  await expect(underline).toBeHidden();
  for (let word = 0; word < 4; word++) await page.keyboard.press("Control+Shift+ArrowLeft");
  await expect(page.getByRole("button", { name: "Run selection" })).toBeVisible();
  await page.keyboard.press("ControlOrMeta+Enter");
  await expect(page.getByRole("alert")).toContainText(/Line 3.*missing/);
  await expect(underline).toHaveText("missing");
  await expect(page.getByRole("gridcell")).toHaveCount(0);
});

test("values are shown and copied exactly, as text", async ({ page, open, context }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const script = "<script>x()</script>";
  await open(QUERY);
  await run(
    page,
    `SELECT '${script}' AS \`<i>\`, 9007199254740993, NULL, '', 'NULL', 'a\\nb${"c".repeat(900)}d'`,
  );
  const cells = page.getByRole("gridcell");
  await expect(cells).toHaveText([script, "9007199254740993", "NULL", "empty", "NULL", /^a↵bc+…$/]);
  await expect(page.getByRole("columnheader").first()).toContainText("<i>");
  await expect(cells.nth(1)).toHaveCSS("text-align", "right");
  await expect(page.locator("[data-absent]")).toHaveText(["NULL", "empty"]);

  await cells.first().click();
  await cells.nth(3).click({ modifiers: ["Shift"] });
  await page.keyboard.press("ControlOrMeta+c");
  const clipboard = (): Promise<string> => page.evaluate(() => navigator.clipboard.readText());
  await expect.poll(clipboard).toBe(`${script}\t9007199254740993\t\t""`);

  await page.keyboard.press("End");
  await page.keyboard.press("Enter");
  expect(await page.getByRole("dialog").locator("pre").textContent()).toBe(
    `a\nb${"c".repeat(900)}d`,
  );
  await page.keyboard.press("Escape");
  await expect(page.getByRole("grid")).toBeFocused();
});

test("scrolling fetches rows until the grid says where it stops", async ({ page, open }) => {
  await open(QUERY);
  await run(page, `${numbers(6)} ORDER BY n LIMIT 300000`);
  await expect(result(page, 1)).toContainText("300,000 rows");
  await expect(result(page, 1)).toContainText("more as you scroll");
  const grid = page.getByRole("grid");
  const scrollToEnd = async (): Promise<string | null> => {
    await grid.evaluate((element) => element.scrollTo(0, element.scrollHeight));
    return grid.getByRole("gridcell").last().textContent();
  };
  await expect.poll(scrollToEnd, { intervals: [50], timeout: 200_000 }).toBe("249999");
  await expect(result(page, 1)).toContainText("The grid stops at row 250,000");
  await expect(grid.getByRole("columnheader")).toBeInViewport();
  expect(await grid.getByRole("row").count()).toBeLessThan(100);
});

test("only the columns in view are drawn", async ({ page, open }) => {
  const columns = Array.from({ length: 1200 }, (_, index) => `${index + 1} AS c${index + 1}`);
  await open(QUERY);
  await run(page, `SELECT ${columns.join(", ")}`);
  await page.getByRole("grid").press("End");
  await expect(page.getByRole("gridcell", { name: "1200" })).toBeInViewport();
  await expect(page.getByRole("columnheader").last()).toContainText("c1200");
  expect(await page.getByRole("gridcell").count()).toBeLessThan(30);
});

test("a running query can be stopped, even after a reload", async ({ page, open }) => {
  await open(QUERY);
  await run(page, `SELECT 1; SELECT max(md5(CAST(n AS STRING))) FROM (${numbers(9)}) many`);
  await expect(result(page, 1)).toBeVisible();
  await page.reload();
  await hydrated(page);
  await page.getByRole("button", { name: "Stop" }).click();
  await expect(page.getByText("Statements that had finished keep their effect")).toBeVisible();
  await run(page, "SELECT 42");
  await expect(page.getByRole("gridcell")).toHaveText(["42"]);
});

test("names are completed, and Tab leaves the editor", async ({ page, open, api }) => {
  await api.commitTable("shop", "CREATE TABLE visits (zodiac STRING)");
  await open(QUERY);
  await editor(page).pressSequentially("select * from vis");
  await page.getByRole("option", { name: "visits" }).click();
  await editor(page).pressSequentially(" where zod");
  await page.getByRole("option", { name: "zodiac" }).click();
  await expect(editor(page)).toHaveText("select * from visits where zodiac");
  await page.keyboard.press("Tab");
  await expect(editor(page)).not.toBeFocused();
});

test("a link's SQL is not run, and doesn't cost the draft", async ({ page, open, api }) => {
  await open(QUERY);
  await editor(page).fill("SELECT 'my draft'");
  const sql = "CREATE TABLE linked (a STRING COMMENT '100%25 + </pre> &')";
  await open(`${QUERY}?sql=${encodeURIComponent(sql)}`);
  await expect(editor(page)).toHaveText(sql);
  await expect(page).toHaveURL(QUERY);
  await expect(page.getByText("Results appear here")).toBeVisible();
  await page.getByRole("button", { name: "Restore draft" }).click();
  await expect(editor(page)).toHaveText("SELECT 'my draft'");
  expect(await api.get("/workspaces/shop/tables")).toEqual([]);
});

test("an analyst is led to production, and sees nobody else's draft", async ({
  page,
  open,
  api,
  signIn,
}) => {
  await api.addMember("shop", "analyst", ["analyst"]);
  await open("/w/shop/prod/query");
  await editor(page).fill("SELECT 'the admin wrote this'");
  await signIn("analyst");
  await open(QUERY);
  await expect(page.getByText("needs the admin or developer role")).toBeVisible();
  await page.getByRole("link", { name: "Query production" }).click();
  await expect(editor(page)).not.toContainText("the admin wrote this");
  await run(page, "SELECT 7; CREATE TABLE t (a STRING)");
  await expect(page.getByRole("gridcell")).toHaveText(["7"]);
  await expect(page.getByRole("alert")).toContainText("role");
});

test("the page can be left while its editor and rows are loading", async ({ page, open }) => {
  await open(QUERY);
  await run(page, "SELECT 1");
  await expect(page.getByRole("gridcell")).toHaveText(["1"]);

  const held: Route[] = [];
  await page.route(/editor[^/]*\.js$|\/rows\?/, (route) => void held.push(route));
  await page.reload({ waitUntil: "commit" });
  await expect.poll(() => held.length, { timeout: 120_000 }).toBe(2);
  await page.getByRole("link", { name: "Catalog" }).click();
  await expect(page.getByText("No tables yet")).toBeVisible();
  await Promise.all(held.map((route) => route.continue()));
  await page.unrouteAll();

  await page.goBack();
  await expect(editor(page)).toHaveText("SELECT 1");
  await expect(page.getByRole("gridcell")).toHaveText(["1"]);
});
