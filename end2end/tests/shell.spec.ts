import { button, expect, expectToFit, field, test } from "../support";

const PAGES = [
  ...["/", "/account", "/admin/users", "/admin/usage", "/admin/audit"],
  ...["/admin/sign-on", "/admin/outbound"],
  ...[
    "",
    "/streams",
    "/new-stream",
    "/runs",
    "/grid",
    "/backfills",
    "/sources",
    "/new-source",
    "/files",
    "/deployments",
    "/settings",
    "/settings/members",
    "/settings/usage",
    "/settings/audit",
  ].map((page) => `/w/shop/dev${page}`),
];

test.use({ timezoneId: "Asia/Shanghai" });
test.beforeEach(({ signIn }) => signIn());

test("a workspace is created, described and deleted", async ({ page, open, api }) => {
  await open("/");
  await button(page, "New workspace").click();
  await field(page, "Name").fill("shop_dev");
  await button(page, "Create workspace").click();
  await expect(field(page, "Name")).toHaveAccessibleDescription(/doesn't end in _dev/);
  await field(page, "Name").fill("shop");
  await button(page, "Create workspace").click();
  await expect(page.getByText("0 of 4 done")).toBeVisible();

  const description = "</textarea></script><b>Orders</b> &amp; 注文";
  await page.getByRole("link", { name: "Settings" }).click();
  await expect(field(page, "Time zone")).toHaveValue("Asia/Shanghai");
  await field(page, "Description").fill(description);
  await button(page, "Save").click();
  await expect(page.getByText("Saved the settings")).toBeVisible();
  await open("/w/shop/dev/settings");
  await expect(field(page, "Description")).toHaveValue(description);

  await api.commitTable("shop", "CREATE TABLE orders (id BIGINT)");
  await button(page, "Delete workspace").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("list", { name: "Affected" })).toContainText("orders");
  await expect(button(dialog, "Delete workspace")).toBeDisabled();
  await field(page, "Type shop to confirm").fill("shop");
  await button(dialog, "Delete workspace").click();
  await expect(page.getByText("You have no workspace yet")).toBeVisible();
  expect(await api.get("/workspaces")).toEqual([]);
});

test("the top bar switches environment, workspace and theme", async ({ page, open, api }) => {
  await api.createWorkspace("shop");
  await api.createWorkspace("finance");
  await open("/w/shop/dev/sources");
  await page.getByRole("link", { name: "Production" }).click();
  await expect(page).toHaveURL("/w/shop/prod/sources");
  await expect(page).toHaveTitle("[PROD] Data sources · shop · Headrace");
  await expect(page.locator("link[rel=icon]")).toHaveAttribute("href", /production/);

  await button(page, "Workspace: shop").click();
  await expect(field(page, "Find a workspace")).toBeFocused();
  await page.keyboard.type("fin");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "finance" })).toBeVisible();
  await expect(page.getByText("Nothing runs in production today")).toBeVisible();
  await page.goBack();
  await page.goBack();
  await expect(page).toHaveTitle("Data sources · shop · Headrace");
  await expect(page.locator("link[rel=icon]")).not.toHaveAttribute("href", /production/);

  await button(page, "Account: admin").click();
  await page.getByRole("menuitemradio", { name: "Dark" }).click();
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
  expect(await (await page.request.get("/")).text()).toContain('data-theme="dark"');
});

test("pages arrive with their data, a policy and no caching", async ({ page, api }) => {
  await api.createWorkspace("shop");
  await api.addMember("shop", "colleague", ["viewer"]);
  const reply = await page.request.get("/w/shop/dev/settings/members");
  expect(await reply.text()).toMatch(/<td>.*>colleague</);
  expect(reply.headers()["cache-control"]).toBe("no-store");
  expect(reply.headers()["content-security-policy"]).toMatch(
    /script-src 'self' 'nonce-[\w-]+' 'wasm-unsafe-eval';/,
  );
  expect((await page.request.get("/no/such/page")).status()).toBe(404);
});

test("a lost connection shows, and mends itself", async ({
  page,
  open,
  api,
  server,
  browserErrors,
}) => {
  await api.createWorkspace("shop");
  const nodes = [{ name: "start", task: { kind: "zero-load" } }];
  await api.post("/workspaces/shop/workflows", { name: "Nightly load", nodes });
  await open("/w/shop/dev");
  await server.stop();
  await expect(page.getByText("The connection is lost")).toBeVisible();
  await server.start();
  await expect(page.getByText("The connection is lost")).toBeHidden();
  await api.post("/workspaces/shop/envs/dev/workflows/Nightly%20load/runs");
  await expect(page.getByRole("row", { name: "Nightly load" })).toContainText("Succeeded");
  expect(browserErrors.splice(0).filter((error) => !error.includes("net::ERR_"))).toEqual([]);
});

test("a name in the URL stays text in the title", async ({ page, open, api }) => {
  await api.createWorkspace("shop");
  const name = "</title><b>&lt;";
  const path = `/w/shop/dev/sources/${encodeURIComponent(name)}`;
  expect(await (await page.request.get(path)).text()).not.toContain("<b>");
  await open(path);
  await expect(page).toHaveTitle(`${name} · Data sources · shop · Headrace`);
});

test("the keyboard skips to the page, and gets back from a dialog", async ({ page, open }) => {
  await open("/admin/users");
  for (const key of ["Tab", "Enter", "Tab"]) await page.keyboard.press(key);
  await expect(button(page, "New user")).toBeFocused();
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("menuitem", { name: "Reset password" })).toBeFocused();
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("dialog", { name: "API tokens of admin" })).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(button(page, "Actions for admin")).toBeFocused();
});

test("the sample workspace opens on its workflow", async ({ page, open }) => {
  await open("/");
  await button(page, "Create sample workspace").click();
  await expect(page).toHaveTitle("User profile analysis · Studio · sample · Headrace");
  await page.getByRole("link", { name: "all workspaces" }).click();
  await expect(page.getByRole("link", { name: "sample" })).toBeVisible();
  await expect(button(page, "Create sample workspace")).toBeHidden();
});

test("every page fits a phone", async ({ page, open, api }) => {
  await api.createWorkspace("shop");
  await page.setViewportSize({ width: 390, height: 800 });
  for (const path of PAGES) {
    await open(path);
    await expectToFit(page);
  }
  await button(page, "Navigation").click();
  await page.getByRole("link", { name: "Data sources" }).click();
  await expect(page.getByRole("heading", { name: "Data sources" })).toBeVisible();
  await expect(page.getByRole("navigation", { name: "Main" })).toBeHidden();
});
