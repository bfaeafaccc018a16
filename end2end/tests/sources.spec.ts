import { once } from "node:events";
import { type IncomingHttpHeaders, createServer } from "node:http";
import type { AddressInfo } from "node:net";

import type { Locator, Page } from "@playwright/test";

import { type Api, button, expect, field, test } from "../support";
import { choose } from "../support/studio";

const DEV = "/w/shop/dev";
const SECRET = "c@nary:/#1";

function card(page: Page, name: string): Locator {
  return page.getByRole("region", { name, exact: true });
}

/** Tests the connection, and checks how each step came out. */
async function expectChecks(scope: Locator, outcomes: string[]): Promise<void> {
  await button(scope, "Test connection").click();
  const marks = scope.getByRole("list", { name: "Checks" }).getByRole("img");
  const shown = (): Promise<(string | null)[]> =>
    marks.evaluateAll((all) => all.map((mark) => mark.ariaLabel));
  await expect.poll(shown).toEqual(outcomes);
}

/** Tests the connection, which has to pass every step. */
async function expectSound(scope: Locator): Promise<void> {
  await button(scope, "Test connection").click();
  await expect(scope.getByRole("img", { name: "Succeeded" }).first()).toBeVisible();
  await expect(scope.getByRole("img", { name: "Failed" })).toBeHidden();
}

/** A wrong value is blamed on its field, and the right one mends the connection. */
async function expectFault(
  scope: Locator,
  label: string,
  wrong: string,
  right: string,
): Promise<void> {
  await field(scope, label).fill(wrong);
  await button(scope, "Test connection").click();
  await expect(field(scope, label)).toHaveAttribute("aria-invalid", "true");
  await field(scope, label).fill(right);
  await expectSound(scope);
}

/** A web server that notes the headers of each request. */
async function listen(): Promise<{ url: string; heard: IncomingHttpHeaders[]; stop: () => void }> {
  const heard: IncomingHttpHeaders[] = [];
  const server = createServer((request, response) => {
    heard.push(request.headers);
    response.setHeader("connection", "close").end();
  });
  await once(server.unref().listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, heard, stop: () => server.close() };
}

async function addFiles(api: Api, env: string, url: string, password = ""): Promise<void> {
  const connection = { kind: "httpfile", base_url: url, user: "reader" };
  const request = { name: "logs", connection, credentials: { password } };
  await api.post(`/workspaces/shop/envs/${env}/sources`, request);
}

test.beforeEach(async ({ api, signIn }) => {
  await api.createWorkspace("shop");
  await signIn();
});

test("a MySQL source is tested, each fault beside its field", async ({ page, open, mysql }) => {
  await open(`${DEV}/sources`);
  await page.getByRole("link", { name: "New data source" }).click();
  const dev = card(page, "Development");
  await field(page, "Name").fill("user_behavior_analysis_mysql");
  await field(dev, "Host").fill(`mysql://${mysql.host}`);
  await field(dev, "Port").fill(String(mysql.port));
  await field(dev, "Database").fill("no-such-database");
  await field(dev, "User").fill(mysql.user);
  await field(dev, "Password").fill("not the password");
  await button(page, "Add data source").click();
  await expect(field(dev, "Host")).toHaveAccessibleDescription(/without scheme/);
  await expect(field(dev, "Host")).toBeFocused();

  // With its empty label, this name fails without a DNS query.
  await field(dev, "Host").fill("no..host");
  await expectChecks(dev, ["Failed"]);
  await expect(field(dev, "Host")).toHaveAccessibleDescription(/no\.\.host is not known/);
  await field(dev, "Host").fill(mysql.host);
  await expectChecks(dev, ["Succeeded", "Failed"]);
  await expect(field(dev, "Password")).toHaveAccessibleDescription(/Access is denied/);
  await field(dev, "Password").fill(mysql.password);
  await expectChecks(dev, ["Succeeded", "Succeeded", "Failed"]);
  await expect(field(dev, "Database")).toHaveAccessibleDescription(/no-such-database/);
  await field(dev, "Database").fill(mysql.database);
  await expectChecks(dev, ["Succeeded", "Succeeded", "Succeeded"]);
  await expect(page.getByRole("alert")).toBeHidden();

  await button(page, "Add data source").click();
  await expect(page).toHaveURL(`${DEV}/sources/user_behavior_analysis_mysql`);
  await expect(card(page, "Production")).toContainText(mysql.database);
  await expectChecks(card(page, "Production"), ["Succeeded", "Succeeded", "Succeeded"]);
});

test("a pasted URL makes a PostgreSQL source, and is not kept", async ({
  page,
  open,
  postgres,
}) => {
  await open(`${DEV}/new-source`);
  const dev = card(page, "Development");
  const url = field(dev, "Paste a URL");
  await field(page, "Name").fill("reports");
  await url.fill("oracle://reader@db.invalid/reports");
  await url.press("Enter");
  await expect(url).toHaveAccessibleDescription(/oracle/);

  await url.fill(postgres.url);
  await button(dev, "Fill in").click();
  await expect(page.getByRole("radio", { name: "PostgreSQL" })).toBeChecked();
  await expect(url).toHaveValue("");
  await expect(field(dev, "Port")).toHaveValue(String(postgres.port));
  await expectFault(dev, "Password", "not the password", postgres.password);
  await expectFault(dev, "Database", "no_such_database", postgres.database);

  await button(page, "Add data source").click();
  await expect(page.getByText("PostgreSQL data source")).toBeVisible();
  await expectSound(card(page, "Production"));
  expect(await page.content()).not.toContain(postgres.password);

  await button(dev, "Edit").click();
  const other = field(page.getByRole("dialog"), "Paste a URL");
  await other.fill("mysql://reader@db.invalid/reports");
  await other.press("Enter");
  await expect(other).toHaveAccessibleDescription(/for MySQL, but this data source is PostgreSQL/);
});

test("an S3 source on MinIO is tested, each fault beside its field", async ({
  page,
  open,
  bucket,
}) => {
  await open(`${DEV}/new-source`);
  const dev = card(page, "Development");
  await choose(page, "S3");
  await field(page, "Name").fill("exports");
  await expect(field(dev, "Endpoint")).toBeHidden();
  await choose(dev, "MinIO or other");
  await field(dev, "Bucket").fill(bucket.name);
  await button(page, "Add data source").click();
  await expect(field(dev, "Endpoint")).toHaveAccessibleDescription(/endpoint is missing/);

  await field(dev, "Endpoint").fill(bucket.endpoint);
  await field(dev, "Folder").fill("/daily/");
  await field(dev, "Access key ID").fill(bucket.accessKeyId);
  await expectFault(dev, "Secret access key", "not the key", bucket.secretAccessKey);
  await expectFault(dev, "Bucket", "no-such-bucket", bucket.name);
  await button(page, "Add data source").click();
  await expect(page.getByText("S3 data source")).toBeVisible();
  await expectSound(card(page, "Production"));

  await button(dev, "Edit").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("radio", { name: "MinIO or other" })).toBeChecked();
  await expect(field(dialog, "Secret access key")).toHaveValue("");
  await field(dialog, "Paste a URL").fill(bucket.url);
  await button(dialog, "Fill in").click();
  await expect(field(dialog, "Endpoint")).toHaveValue(bucket.endpoint);
  await expect(field(dialog, "Folder")).toHaveValue("");
  await expectSound(dialog);
  await open(`${DEV}/sources`);
  await expect(page.getByRole("row", { name: /exports/ })).toContainText(
    `s3://${bucket.name}/daily`,
  );
});

test("each environment has its own connection", async ({ page, open, api, files }) => {
  await open(`${DEV}/new-source`);
  await page.getByRole("radio", { name: "HttpFile" }).click();
  await field(page, "Name").fill("user_behavior_analysis_HttpFile");
  await field(page, "Base URL").fill(`${files.url}/dev`);
  await page.getByRole("radio", { name: "Different" }).click();
  const prodUrl = field(card(page, "Production"), "Base URL");
  await prodUrl.fill("file:///logs");
  await button(page, "Add data source").click();
  await expect(prodUrl).toHaveAccessibleDescription(/not a web address/);
  expect(await api.get("/workspaces/shop/sources")).toEqual([]);

  await page.getByRole("radio", { name: "Later" }).click();
  await button(page, "Add data source").click();
  await button(card(page, "Production"), "Add connection").click();
  await field(page, "Base URL").fill(`${files.url}/prod`);
  await button(page, "Save for production").click();
  await expect(card(page, "Production")).toContainText(`${files.url}/prod`);
  await expect(card(page, "Development")).toContainText(`${files.url}/dev`);
});

test("a saved secret is never shown, nor sent to a new address", async ({ page, open, api }) => {
  const [first, second] = [await listen(), await listen()];
  const basic = (password: string): string => `Basic ${btoa(`reader:${password}`)}`;
  await addFiles(api, "dev", first.url, SECRET);
  await open(`${DEV}/sources/logs`);
  await button(card(page, "Development"), "Edit").click();
  const dialog = page.getByRole("dialog");
  await expect(field(dialog, "Password")).toHaveValue("");
  expect(await page.content()).not.toContain(SECRET);
  await button(dialog, "Test connection").click();
  await expect(dialog.getByRole("list", { name: "Checks" })).toBeVisible();
  expect(first.heard[0]?.authorization).toBe(basic(SECRET));

  await field(dialog, "Base URL").fill(second.url);
  for (const action of ["Test connection", "Save for development"]) {
    const reply = page.waitForResponse((response) => response.request().method() !== "GET");
    await button(dialog, action).click();
    expect((await reply).status()).toBe(400);
    await expect(field(dialog, "Password")).toHaveAccessibleDescription(/Enter them again/);
  }
  expect(second.heard).toEqual([]);

  await field(dialog, "Password").fill("another secret");
  await button(dialog, "Save for development").click();
  await expect(dialog).toBeHidden();
  await button(card(page, "Development"), "Test connection").click();
  await expect(page.getByRole("list", { name: "Checks" })).toBeVisible();
  const sent = new Set(second.heard.map((headers) => headers.authorization));
  expect([...sent]).toEqual([basic("another secret")]);
  first.stop();
  second.stop();
});

test("editing or deleting a source first lists its users", async ({ page, open, api, files }) => {
  await addFiles(api, "dev", files.url);
  await addFiles(api, "prod", files.url);
  const job = {
    reader: { kind: "file", store: "http", source: "logs", paths: ["/access.log"] },
    writer: { target: { kind: "warehouse", table: "raw_log", mode: "overwrite" } },
  };
  const nodes = [{ name: "load_log", task: { kind: "sync", job } }];
  await api.post("/workspaces/shop/workflows", { name: "Nightly load", nodes });

  await open(`${DEV}/sources/logs`);
  const dialog = page.getByRole("dialog");
  const affected = dialog.getByRole("list", { name: "Affected" });
  await button(card(page, "Development"), "Edit").click();
  await expect(affected).toContainText(/load_log.*Nightly load/);
  await field(dialog, "Base URL").fill(`${files.url}/moved`);
  await button(dialog, "Save for development").click();
  await expect(card(page, "Development")).toContainText("/moved");

  await button(page, "Delete").click();
  await expect(affected).toContainText(/load_log.*Nightly load/);
  await expect(button(dialog, "Delete data source")).toBeDisabled();
  await field(dialog, "Type logs to confirm").fill("logs");
  await button(dialog, "Delete data source").click();
  await expect(page.getByText("No data sources yet")).toBeVisible();
  expect(await api.get("/workspaces/shop/sources")).toEqual([]);
});

test("a viewer sees a source, and which role each action needs", async ({
  page,
  open,
  api,
  files,
  signIn,
}) => {
  await addFiles(api, "dev", files.url);
  await api.addMember("shop", "viewer", ["viewer"]);
  await signIn("viewer");
  await open(`${DEV}/sources/logs`);
  await expect(card(page, "Development")).toContainText(files.url);
  for (const action of ["Edit", "Delete", "Add connection", "Test connection"]) {
    await expect(button(page, action)).toBeDisabled();
    await expect(button(page, action)).toHaveAccessibleDescription(/needs the admin.* role/);
  }
});
