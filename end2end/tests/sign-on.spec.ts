import type { Page } from "@playwright/test";

import { Api, test as base, button, expect, field, hydrated, open } from "../support";
import { CLIENT, IdentityProvider } from "../support/provider";

const test = base.extend<{ provider: IdentityProvider }>({
  provider: async ({ server }, use) => {
    const provider = await IdentityProvider.start(`${server.url}/sign-on/callback`);
    await use(provider);
    await provider.stop();
  },
});

async function goToProvider(page: Page): Promise<void> {
  await hydrated(page);
  await page.getByRole("link", { name: "Sign in with Acme ID" }).click();
}

async function mapGroup(page: Page, group: string, role: string): Promise<void> {
  await button(page, "Map a group").click();
  await field(page, "Group").fill(group);
  await field(page, "Workspace").selectOption("shop");
  await field(page, "Role").selectOption(role);
  await button(page, "Map group").click();
  await expect(page.getByRole("row").filter({ hasText: group })).toContainText(role);
}

test("people sign in at the provider, and their roles follow their groups", async ({
  page,
  api,
  server,
  provider,
  signIn,
  otherPage,
}) => {
  await api.createWorkspace("shop");
  await signIn();
  await open(page, "/admin/sign-on");
  await expect(field(page, "Redirect URI")).toHaveValue(`${server.url}/sign-on/callback`);
  await field(page, "Issuer").fill(`${provider.issuer}/elsewhere`);
  await field(page, "Client ID").fill(CLIENT.id);
  await field(page, "Client secret").fill(CLIENT.secret);
  await field(page, "Provider's name").fill("Acme ID");
  await field(page, "Scopes").fill("openid profile groups");
  await button(page, "Turn on").click();
  await expect(page.getByRole("alert")).toContainText("404");
  await field(page, "Issuer").fill(provider.issuer);
  await button(page, "Turn on").click();
  await expect(button(page, "Turn off")).toBeVisible();
  await expect(field(page, "Client secret")).toHaveValue("");
  await mapGroup(page, "bi-team", "analyst");
  await mapGroup(page, "engineering", "developer");

  const ada = await otherPage();
  await ada.goto("/w/shop/dev/settings/members");
  await goToProvider(ada);
  await button(ada, "Cancel").click();
  await expect(ada.getByRole("alert")).toContainText("did not sign you in");
  await goToProvider(ada);
  await field(ada, "Login").fill("ada");
  await button(ada, "Continue").click();
  await expect(ada.getByRole("alert")).toContainText("None of your groups");

  // From here on the provider remembers her, and asks nothing.
  provider.groups.set("ada", ["bi-team"]);
  await goToProvider(ada);
  await expect(ada).toHaveURL("/w/shop/dev/settings/members");
  const herRow = ada.getByRole("row").filter({ hasText: "ada" });
  await expect(herRow).toContainText("analyst");

  provider.groups.set("ada", ["engineering"]);
  await open(ada, "/login?next=/w/shop/dev/settings/members");
  await goToProvider(ada);
  await expect(herRow).toContainText("developer");
  await expect(herRow).not.toContainText("analyst");

  await open(ada, "/account");
  await expect(field(ada, "Current password")).toBeHidden();
  await field(ada, "Token name").fill("laptop");
  await button(ada, "Create token").click();
  const byToken = new Api(server.url, await ada.getByRole("status").locator("code").innerText());
  expect(await byToken.get("/me")).toMatchObject({ name: "ada", sign_on: true, admin: false });

  await button(page, "Unmap engineering from developer in shop").click();
  await button(page, "Unmap group").click();
  await expect(page.getByRole("row").filter({ hasText: "engineering" })).toBeHidden();
  expect(await byToken.get("/workspaces")).toEqual([]);

  await button(page, "Turn off").click();
  await button(page.getByRole("dialog"), "Turn off").click();
  await expect(button(page, "Turn on")).toBeVisible();
  await expect(byToken.get("/me")).rejects.toThrow("401");
  await open(ada, "/login");
  await expect(ada.getByRole("link", { name: /Sign in with/ })).toBeHidden();
});
