import type { Locator, Page } from "@playwright/test";

import {
  ADMIN_PASSWORD,
  Api,
  button,
  expect,
  field,
  hydrated,
  open,
  passwordOf,
  signIn,
  test,
} from "../support";

const NEW_PASSWORD = "another long password";

function row(page: Page, name: string): Locator {
  return page.getByRole("row").filter({ has: page.getByText(name, { exact: true }) });
}

async function submitSignIn(page: Page, user: string, password: string): Promise<void> {
  await hydrated(page);
  await field(page, "User name").fill(user);
  await field(page, "Password").fill(password);
  await button(page, "Sign in").click();
}

async function choosePassword(page: Page, password: string, again = password): Promise<void> {
  await field(page, "New password").fill(password);
  await field(page, "Repeat password").fill(again);
}

/** Presses a dialog's button, and waits for the dialog to close. */
async function confirm(page: Page, name: string): Promise<void> {
  await button(page.getByRole("dialog"), name).click();
  await expect(page.getByRole("dialog")).toBeHidden();
}

async function actOn(page: Page, user: string, action: string): Promise<void> {
  await button(page, `Actions for ${user}`).click();
  await page.getByRole("menuitem", { name: action }).click();
}

async function createToken(page: Page, name: string): Promise<string> {
  await field(page, "Token name").fill(name);
  await button(page, "Create token").click();
  return page.getByRole("status").locator("code").innerText();
}

async function expectSignedOutOnNextClick(page: Page): Promise<void> {
  await page.getByRole("link", { name: "Account" }).click();
  await expect(page).toHaveURL(/\/login/);
}

test.describe("a new installation", () => {
  test.use({ serverOptions: { needsSetup: true } });

  test("gets its admin from the set-up link, once", async ({ page, open, server }) => {
    await open("/");
    await expect(page.getByText("Headrace has no admin yet")).toBeVisible();

    await open("/setup?code=guessed");
    await choosePassword(page, NEW_PASSWORD);
    await button(page, "Create admin").click();
    await expect(page.getByRole("alert")).toContainText("link");

    await open(await server.setupLink());
    await choosePassword(page, NEW_PASSWORD, "a slip of the finger");
    await button(page, "Create admin").click();
    await expect(field(page, "Repeat password")).toHaveAccessibleDescription(/differ/);
    await choosePassword(page, NEW_PASSWORD);
    await button(page, "Create admin").click();
    await expect(page.getByText("You have no workspace yet")).toBeVisible();
    await Api.logIn(server.url, "admin", NEW_PASSWORD);

    await open(await server.setupLink());
    await expect(page.getByRole("heading", { name: "Headrace is set up" })).toBeVisible();
  });
});

test("signing in leads to the page asked for, and nowhere else", async ({ page, open, api }) => {
  await api.createWorkspace("shop");
  const refused = await page.request.get("/w/shop/dev/sources", { maxRedirects: 0 });
  expect([refused.status(), await refused.text()]).toEqual([303, ""]);

  await open("/w/shop/dev/sources");
  await submitSignIn(page, "admin", "not the password");
  await expect(field(page, "Password")).toHaveAccessibleDescription(/wrong/);
  await expect(field(page, "Password")).toBeFocused();
  await submitSignIn(page, "admin", ADMIN_PASSWORD);
  await expect(page.getByRole("heading", { name: "Data sources" })).toBeVisible();

  await button(page, "Account: admin").click();
  await page.getByRole("menuitem", { name: "Sign out" }).click();
  await expect(page).toHaveURL("/login");
  expect((await page.request.get("/api/me")).status()).toBe(401);

  await open("/login?next=//127.0.0.1/elsewhere");
  await submitSignIn(page, "admin", ADMIN_PASSWORD);
  await expect(page).toHaveURL("/");
});

test("a form sent before the console has loaded is kept, then sent", async ({ page }) => {
  let release = (): void => undefined;
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route("**/*.wasm", (route) => released.then(() => route.continue()));
  const loading = page.waitForRequest("**/*.wasm");
  await page.goto("/login", { waitUntil: "commit" });
  await loading;
  await field(page, "User name").fill("admin");
  await field(page, "Password").fill(ADMIN_PASSWORD);
  await field(page, "Password").press("Enter");
  await expect(page).toHaveURL("/login");
  release();
  await expect(page.getByRole("heading", { name: "Workspaces" })).toBeVisible();
});

test("an admin creates a user and gives them roles", async ({ page, api, otherPage }) => {
  await api.createWorkspace("shop");
  await api.createWorkspace("finance");
  await signIn(page, "admin");
  await open(page, "/admin/users");
  await button(page, "New user").click();
  await field(page, "User name").fill("colleague");
  await choosePassword(page, "short");
  await button(page, "Create user").click();
  await expect(field(page, "New password")).toHaveAccessibleDescription(/needs at least 8/);
  await choosePassword(page, passwordOf("colleague"));
  await confirm(page, "Create user");
  await expect(row(page, "colleague")).toContainText("Active");

  await open(page, "/w/shop/dev/settings/members");
  await button(page, "Add member").click();
  await field(page, "User name").fill("colleague");
  await field(page, "developer").check();
  await field(page, "analyst").check();
  await confirm(page, "Add member");
  await expect(row(page, "colleague").locator(".badge")).toHaveText(["developer", "analyst"]);

  const theirs = await otherPage();
  await signIn(theirs, "colleague");
  await open(theirs, "/w/shop/dev/settings/members");
  await expect(button(theirs, "Add member")).toBeDisabled();
  await expect(button(theirs, "Add member")).toHaveAccessibleDescription(/needs the admin role/);
  await open(theirs, "/admin/users");
  await expect(theirs.getByRole("alert")).toContainText("admin");
  await expect(theirs.getByRole("table")).toBeHidden();
  expect((await theirs.request.get("/w/finance/dev")).status()).toBe(404);

  await button(page, "Change the roles of colleague").click();
  await field(page, "developer").uncheck();
  await confirm(page, "Save roles");
  const seen = await theirs.request.get("/api/workspaces/shop");
  expect(await seen.json()).toMatchObject({ roles: ["analyst"] });

  await button(page, "Remove colleague").click();
  await confirm(page, "Remove member");
  await open(theirs, "/w/shop/dev");
  await expect(theirs.getByRole("alert")).toContainText("There is no workspace");

  await page.getByRole("link", { name: "Audit log" }).click();
  await expect(row(page, "colleague").filter({ hasText: "member." })).toHaveCount(3);
});

test("a reset or disabling ends all access", async ({ page, api, server, otherPage }) => {
  await api.addUser("colleague");
  const theirs = await otherPage();
  await signIn(theirs, "colleague");
  await open(theirs, "/");
  const oldToken = await Api.logIn(server.url, "colleague");

  await signIn(page, "admin");
  await open(page, "/admin/users");
  await actOn(page, "colleague", "Reset password");
  await choosePassword(page, NEW_PASSWORD);
  await confirm(page, "Reset password");
  await expect(oldToken.get("/me")).rejects.toThrow("401");
  await expect(Api.logIn(server.url, "colleague")).rejects.toThrow("401");
  await expectSignedOutOnNextClick(theirs);

  await open(theirs, "/login");
  await submitSignIn(theirs, "colleague", NEW_PASSWORD);
  await expect(theirs.getByText("You have no workspace yet")).toBeVisible();
  const token = await Api.logIn(server.url, "colleague", NEW_PASSWORD);
  await actOn(page, "colleague", "Disable");
  await confirm(page, "Disable");
  await expect(row(page, "colleague")).toContainText("Disabled");
  await expect(token.get("/me")).rejects.toThrow("401");
  await expectSignedOutOnNextClick(theirs);

  await actOn(page, "colleague", "Enable");
  await confirm(page, "Enable");
  await expect(token.get("/me")).rejects.toThrow("401");
  await actOn(page, "admin", "Remove admin");
  await button(page.getByRole("dialog"), "Remove admin").click();
  await expect(page.getByRole("alert")).toContainText("the last admin");
  await page.keyboard.press("Escape");
  await actOn(page, "colleague", "Make admin");
  await confirm(page, "Make admin");
  const promoted = await Api.logIn(server.url, "colleague", NEW_PASSWORD);
  expect(await promoted.get("/users")).toHaveLength(2);
});

test("a service account acts through its tokens", async ({ page, open, signIn, server }) => {
  await signIn();
  await open("/admin/users");
  await button(page, "New user").click();
  await page.getByRole("radio", { name: "Service account" }).click();
  await expect(field(page, "New password")).toBeHidden();
  await field(page, "User name").fill("loader");
  await confirm(page, "Create user");

  await actOn(page, "loader", "API tokens");
  const loader = new Api(server.url, await createToken(page, "nightly"));
  expect(await loader.get("/me")).toMatchObject({ name: "loader", kind: "service" });
  await button(row(page, "nightly"), "Revoke").click();
  await button(page, "Revoke token").click();
  await expect(page.getByText("No tokens yet")).toBeVisible();
  await expect(loader.get("/me")).rejects.toThrow("401");
});

test("users change their password and manage tokens", async ({ page, api, server, otherPage }) => {
  await api.addUser("colleague");
  const elsewhere = await otherPage();
  await signIn(elsewhere, "colleague");
  await signIn(page, "colleague");
  await open(page, "/account");

  await field(page, "Current password").fill("not the password");
  await choosePassword(page, NEW_PASSWORD);
  await button(page, "Change password").click();
  await expect(field(page, "Current password")).toHaveAccessibleDescription(/wrong/);
  await field(page, "Current password").fill(passwordOf("colleague"));
  await button(page, "Change password").click();
  await expect(page.getByText("Changed your password")).toBeVisible();
  expect((await elsewhere.request.get("/api/me")).status()).toBe(401);
  await signIn(elsewhere, "colleague", NEW_PASSWORD);

  const script = new Api(server.url, await createToken(page, "laptop"));
  expect(await script.get("/me")).toMatchObject({ name: "colleague" });
  await open(page, "/account");
  expect(await page.content()).not.toContain(script.token);
  await button(row(page, "laptop"), "Revoke").click();
  await confirm(page, "Revoke token");
  await expect(script.get("/me")).rejects.toThrow("401");
});

test("a locked-out admin recovers offline", async ({ page, open, server, cli }) => {
  await server.stop();
  await cli.run(["recover", "--data", server.dataDir, "--password-stdin"], NEW_PASSWORD);
  await server.start();
  await open("/admin/audit");
  await submitSignIn(page, "admin", NEW_PASSWORD);
  await expect(page.getByRole("cell", { name: "user.recover" })).toBeVisible();
  await expect(Api.logIn(server.url, "admin")).rejects.toThrow("401");
});
