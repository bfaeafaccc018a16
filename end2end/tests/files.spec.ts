import { gzipSync } from "node:zlib";

import type { Locator, Page } from "@playwright/test";

import { type Api, button, expect, field, hydrated, test } from "../support";

const DEV = "/w/shop/dev";
const ORDERS = "id,customer\n1,north\n2,south\n";

async function upload(page: Page, files: Record<string, string | Buffer>): Promise<void> {
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Choose files").click();
  const chosen = Object.entries(files).map(([name, content]) => ({
    name,
    mimeType: "application/octet-stream",
    buffer: Buffer.from(content),
  }));
  await (await chooser).setFiles(chosen);
}

/** Each file's size, by its name. */
async function saved(api: Api, env = "dev"): Promise<Record<string, number>> {
  const files = await api.get<{ name: string; bytes: number }[]>(
    `/workspaces/shop/envs/${env}/files`,
  );
  return Object.fromEntries(files.map(({ name, bytes }) => [name, bytes]));
}

function link(page: Page, name: string): Locator {
  return page.getByRole("link", { name, exact: true });
}

async function readInSync(api: Api, name: string): Promise<void> {
  await api.createSync("shop", "nightly", {
    reader: { kind: "file", store: "uploads", paths: [name] },
    writer: { target: { kind: "stream" } },
  });
}

test.beforeEach(async ({ api, signIn }) => {
  await api.createWorkspace("shop");
  await signIn();
});

test("files are chosen or dropped, and previewed as they are laid out", async ({
  page,
  open,
  api,
}) => {
  await open(`${DEV}/sources`);
  await link(page, "Files").click();
  await expect(page.getByText("No files in development yet")).toBeVisible();
  const name = "東京 50%25 <b>#1.csv.gz";
  const packed = gzipSync("Sales report\nid;city;price\n1;東京;9.50\n2;<i>Köln</i>;12.25\n");
  await upload(page, { [name]: packed, "orders.csv": ORDERS });
  const dataTransfer = await page.evaluateHandle(() => {
    const held = new DataTransfer();
    held.items.add(new File([], "empty.txt"));
    return held;
  });
  await page.getByText("Drop files here").dispatchEvent("drop", { dataTransfer });
  await expect(page.getByText("3 files")).toBeVisible();
  const sizes = { [name]: packed.length, "orders.csv": ORDERS.length, "empty.txt": 0 };
  expect(await saved(api)).toEqual(sizes);
  expect(await saved(api, "prod")).toEqual({});

  await field(page, "Search files").fill("nothing");
  await button(page, "Clear the search").click();
  await link(page, name).click();
  const preview = page.getByRole("region", { name: "Preview" });
  await expect(preview).toBeVisible();
  await page.reload();
  await hydrated(page);
  await expect(page.getByRole("heading", { name })).toBeVisible();
  await expect(preview).toContainText(
    "CSV, gzip compression, split at semicolons, 1 title line, a header",
  );
  await expect(preview.getByRole("columnheader")).toContainText(["id", "city", "price"]);
  await expect(preview.getByRole("cell")).toHaveText([
    "1",
    "東京",
    "9.50",
    "2",
    "<i>Köln</i>",
    "12.25",
  ]);
});

test("replacing or deleting a file first lists what reads it", async ({ page, open, api }) => {
  await api.saveFile("shop", "orders.csv", ORDERS);
  await readInSync(api, "orders.csv");
  await open(`${DEV}/files`);
  const dialog = page.getByRole("dialog");
  const affected = dialog.getByRole("list", { name: "Affected" });
  await upload(page, { "orders.csv": "id\n" });
  await expect(affected).toContainText(/load.*nightly/);
  await button(dialog, "Cancel").click();
  await expect(page.getByRole("list", { name: "Uploads" })).toBeHidden();
  expect(await saved(api)).toEqual({ "orders.csv": ORDERS.length });

  await upload(page, { "orders.csv": "id\n" });
  await button(dialog, "Replace in development").click();
  await expect(page.getByRole("row", { name: /orders.csv/ })).toContainText("3 B");

  await button(page, "Delete orders.csv").click();
  await expect(affected).toContainText(/load.*nightly/);
  await button(dialog, "Delete from development").click();
  await expect(page.getByText("No files in development yet")).toBeVisible();
  await open(`${DEV}/files/orders.csv`);
  await expect(page.getByRole("alert")).toContainText("no file in development named orders.csv");
});

test("an upload shows its progress, and a cancelled or refused one saves nothing", async ({
  page,
  open,
  api,
  context,
}) => {
  await open(`${DEV}/files`);
  const network = await context.newCDPSession(page);
  const limits = { offline: false, latency: 0, downloadThroughput: -1, uploadThroughput: 50_000 };
  await network.send("Network.enable");
  await network.send("Network.emulateNetworkConditions", limits);
  await upload(page, {
    "large.csv": Buffer.alloc(5e6, "1\n"),
    "what?.csv": ORDERS,
    "orders.csv": ORDERS,
  });
  const uploads = page.getByRole("list", { name: "Uploads" });
  await expect(uploads.getByRole("progressbar")).toHaveAttribute("aria-valuenow", /^[1-9]\d?$/);
  await expect(uploads.getByRole("listitem")).toContainText([
    "of 5.0 MB",
    "Rename the file",
    "Waiting",
  ]);

  await button(page, "Cancel large.csv").click();
  await expect(link(page, "orders.csv")).toBeVisible();
  await button(page, "Dismiss what?.csv").click();
  await expect(uploads).toBeHidden();
  expect(await saved(api)).toEqual({ "orders.csv": ORDERS.length });
});

test("an upload that broke is sent again", async ({ page, open, api, context, browserErrors }) => {
  await open(`${DEV}/files`);
  await context.setOffline(true);
  await upload(page, { "orders.csv": ORDERS });
  await expect(page.getByRole("alert")).toContainText("The server can't be reached");
  await context.setOffline(false);
  await button(page, "Retry").click();
  await expect(link(page, "orders.csv")).toBeVisible();
  expect(await saved(api)).toEqual({ "orders.csv": ORDERS.length });
  expect(
    browserErrors.splice(0).filter((error) => !error.includes("ERR_INTERNET_DISCONNECTED")),
  ).toEqual([]);
});

test("production's files are listed for all, and changed by name", async ({
  page,
  open,
  api,
  signIn,
}) => {
  await api.saveFile("shop", "orders.csv", ORDERS, "prod");
  await api.addMember("shop", "viewer", ["viewer"]);
  await signIn("viewer");
  await open("/w/shop/prod/files");
  for (const action of ["Choose files", "Delete orders.csv"]) {
    await expect(button(page, action)).toBeDisabled();
  }
  await link(page, "orders.csv").click();
  await expect(page.getByRole("region", { name: "Preview" })).toContainText(
    /needs the admin.* role/,
  );

  await signIn();
  await open("/w/shop/prod/files/orders.csv");
  await button(page, "Delete").click();
  await expect(button(page, "Delete from production")).toBeDisabled();
  await field(page, "Type orders.csv to confirm").fill("orders.csv");
  await button(page, "Delete from production").click();
  await expect(page.getByText("No files in production yet")).toBeVisible();
});
