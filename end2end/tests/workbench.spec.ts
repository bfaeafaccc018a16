import { readFile } from "node:fs/promises";

import type { Locator, Page } from "@playwright/test";

import { Api, button, expect, field, hydrated, test } from "../support";
import { QUERY, clipboard, editor, numbers, result, run } from "../support/query";

const SAVED = "/workspaces/shop/saved-queries";

interface Entry {
  id: string;
  path: string;
  revision: number;
}

function tab(page: Page, name: string): Locator {
  return page.getByRole("tab", { name });
}

async function choose(page: Page, menu: string, item: string): Promise<void> {
  await button(page, menu).click();
  await page.getByRole("menuitem", { name: item }).click();
}

test.beforeEach(async ({ api, signIn, context }) => {
  await api.createWorkspace("shop");
  await signIn();
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
});

test("tabs keep their text and results until sign-out", async ({ page, open }) => {
  const cells = page.getByRole("gridcell");
  await open(QUERY);
  await run(page, "SELECT 'first'");
  await expect(cells).toHaveText(["first"]);
  await button(page, "New tab").click();
  await expect(cells).toHaveCount(0);
  await editor(page).fill("SELECT 1; -- ;\nSELECT 'a;b'; SELECT 3");
  for (let step = 0; step < 12; step++) await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("ControlOrMeta+Shift+Enter");
  await expect(cells).toHaveText(["a;b"]);
  await expect(result(page, 1)).toContainText("Line 2");

  await page.reload();
  await hydrated(page);
  await expect(cells).toHaveText(["a;b"]);
  await tab(page, "Query 2").press("ArrowLeft");
  await expect(cells).toHaveText(["first"]);
  await expect(tab(page, "Query 1")).toBeFocused();
  await page.keyboard.press("Delete");
  await expect(cells).toHaveText(["a;b"]);
  await button(page, "Reopen closed tab").click();
  await expect(editor(page)).toHaveText("SELECT 'first'");

  await button(page, "New tab").click();
  await tab(page, "History").click();
  await field(page, "Search history").fill("A;B");
  const past = page.getByRole("list", { name: "History" }).getByRole("button");
  await expect(past).toHaveText([/SELECT 'a;b'.*1 row/]);
  await past.click();
  await expect(editor(page)).toHaveText("SELECT 'a;b';");
  await expect(cells).toHaveText(["a;b"]);

  await choose(page, "Account: admin", "Sign out");
  await page.waitForURL("/login");
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("SELECT");
});

test("a parameter stays a value, and mistakes are underlined as typed", async ({ page, open }) => {
  const [underline, value] = [page.locator(".cm-lintRange-error"), "1' OR '1'='1"];
  await open(QUERY);
  await editor(page).fill("SELECT '😀${id}' AS v, oops");
  await expect(underline).toHaveText("${id}");
  await field(page, "id").fill(value);
  await expect(underline).toHaveText("oops");
  await expect(page.getByText("Results appear here")).toBeVisible();

  await run(page, "SELECT '${id}', count(*) FROM (SELECT '1' AS id) t WHERE id = '${id}'");
  await expect(page.getByRole("gridcell")).toHaveText([value, "0"]);
  await run(page, "SELECT ${id}");
  await expect(page.getByRole("alert")).toContainText("not a name or a number");
});

test("a query is saved, moved, shared and deleted", async ({ page, open, api, server }) => {
  await api.addMember("shop", "analyst", ["analyst"]);
  const analyst = await Api.logIn(server.url, "analyst");
  const dialog = page.getByRole("dialog");
  await open(QUERY);
  await editor(page).fill("SELECT 1");
  await page.keyboard.press("ControlOrMeta+s");
  await field(dialog, "Name").fill("<b>revenue");
  await field(dialog, "Folder").fill("finance/daily");
  await button(dialog, "Save").click();
  await tab(page, "Saved").click();
  await choose(page, "Actions for daily", "Rename or move");
  await field(dialog, "Name").fill("weekly");
  await button(dialog, "Apply").click();
  await expect(button(page, "weekly")).toBeVisible();

  await editor(page).fill("SELECT 2");
  await expect(tab(page, "<b>revenue")).toHaveAccessibleName(/not saved/);
  await button(page, "Save").click();
  await expect(tab(page, "<b>revenue")).toHaveAccessibleName("<b>revenue");
  expect(await analyst.get(SAVED)).toEqual([]);
  await choose(page, "Actions for <b>revenue", "Share");
  await expect(button(page, "<b>revenue shared")).toBeVisible();
  const [{ id, path, revision }] = await analyst.get<[Entry]>(SAVED);
  expect(path).toBe("finance/weekly/<b>revenue");
  await choose(page, "Actions for <b>revenue", "Copy link");
  await expect.poll(() => clipboard(page)).toBe(`${server.url}${QUERY}?saved=${id}`);

  await api.put(`${SAVED}/${id}`, { revision, sql: "SELECT 'elsewhere'" });
  await editor(page).fill("SELECT 'here'");
  await page.keyboard.press("ControlOrMeta+s");
  await expect(dialog).toContainText("SELECT 'elsewhere'");
  await button(dialog, "Replace it").click();
  await expect.poll(() => analyst.get(`${SAVED}/${id}`)).toMatchObject({ sql: "SELECT 'here'" });

  await expect(tab(page, "<b>revenue")).toHaveAccessibleName("<b>revenue");
  await choose(page, "Actions for <b>revenue", "Delete");
  await button(dialog, "Delete query").click();
  await expect(page.getByText("Nothing is saved yet")).toBeVisible();
  await expect(editor(page)).toHaveText("SELECT 'here'");
});

test("a chart shows exact values, and says what it leaves out", async ({ page, open }) => {
  const [plot, tip] = [page.getByRole("application"), page.locator(".chart-tip")];
  await open(QUERY);
  await run(
    page,
    `SELECT * FROM (VALUES ('20270102', 'eu', 5), ('20270102', '<i>', -3),
       ('20270101', 'eu', 9007199254740993), ('20270101', '<i>', NULL)) t (dt, site, pv)`,
  );
  await page.getByRole("radio", { name: "Chart" }).click();
  await expect(page.getByRole("radio", { name: "Line" })).toBeChecked();
  await plot.press("Home");
  await expect(tip).toHaveText("20270101eu9007199254740993<i>NULL");
  await page.getByRole("radio", { name: "Bar" }).click();
  await button(page.getByRole("list", { name: "Legend" }), "eu").click();
  await plot.hover({ position: { x: 200, y: 100 } });
  await expect(tip).toHaveText("20270102<i>-3");
  await expect(plot.locator("text").first()).toHaveText(/^-3/);

  await page.getByRole("radio", { name: "Pie" }).click();
  await field(page, "Slices").selectOption("site");
  await page.reload();
  await hydrated(page);
  await expect(plot.locator(".chart-slice")).toHaveCount(1);
  await expect(result(page, 1)).toContainText("Left out as negative, zero or NULL: 1 value.");

  await run(page, `${numbers(5)} WHERE t4.d < 2`);
  await expect(result(page, 1)).toContainText("Only the first 10,000 of 20,000 rows are charted");
});

test("a whole result is copied or exported, or the refusal is shown", async ({ page, open }) => {
  await open(QUERY);
  await run(page, `SELECT n, '=1+1' AS f FROM (${numbers(4)}) t WHERE n < 2500 ORDER BY n`);
  const lines = (separator: string): string[] => [
    `n${separator}f`,
    ...Array.from({ length: 2500 }, (_, n) => `${n}${separator}'=1+1`),
  ];
  await page.getByRole("grid").press("ControlOrMeta+a");
  await page.keyboard.press("ControlOrMeta+c");
  await expect.poll(() => clipboard(page)).toBe(lines("\t").join("\n"));

  const exported = async (item: string, name: string): Promise<string> => {
    const [file] = await Promise.all([page.waitForEvent("download"), choose(page, "Export", item)]);
    expect(file.suggestedFilename()).toBe(name);
    return readFile(await file.path(), "utf8");
  };
  expect((await exported("CSV", "Query 1.csv")).trim().split(/\r?\n/)).toEqual(lines(","));
  expect(await exported("Excel", "Query 1.xlsx")).toMatch(/^PK/);
  expect(await exported("Parquet", "Query 1.parquet")).toMatch(/^PAR1/);

  await run(page, "SELECT repeat('x', 40000) AS long_text, array(1, 2) AS list");
  await page.getByRole("gridcell", { name: /^\[1, ?2\]$/ }).dblclick();
  const value = page.getByRole("group", { name: "Value" }).locator("pre");
  await expect(value).toHaveJSProperty("textContent", "[\n  1,\n  2\n]");
  await choose(page, "Export", "Excel");
  await expect(page.getByRole("alert")).toContainText("32,767");
});
