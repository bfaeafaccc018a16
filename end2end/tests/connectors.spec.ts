// The forms that a connector's settings make, tried with a REST API.
import { button, expect, field, test } from "../support";
import { configure, runState } from "../support/studio";

const TOKEN = "canary-token";

test("a connector's forms register it, preview it and load it", async ({
  page,
  open,
  api,
  cli,
  files,
  signIn,
}) => {
  const items = (...ids: number[]): object[] => ids.map((id) => ({ id, name: `item ${id}` }));
  files.put("/v1/items", JSON.stringify({ data: items(1, 2), tags: [{}], next: "/v1/more" }));
  files.put("/v1/more", JSON.stringify({ data: items(3), tags: [{}], next: null }));
  await api.createWorkspace("shop");
  await signIn();

  await open("/w/shop/dev/new-source");
  const dev = page.getByRole("region", { name: "Development", exact: true });
  await field(page, "Name").fill("store");
  await field(dev, "Paste a URL").fill(`rest+${files.url.replace("//", `//:${TOKEN}@`)}/v1`);
  await button(dev, "Fill in").click();
  await expect(page.getByRole("radio", { name: "REST API" })).toBeChecked();
  await expect(field(dev, "Token")).toHaveValue(TOKEN);
  await field(dev, "Login").selectOption("OAuth2 client credentials");
  await expect(field(dev, "Token")).toBeHidden();
  await button(dev, "Test connection").click();
  await expect(field(dev, "Token URL")).toHaveAccessibleDescription(/is missing/);
  await field(dev, "Login").selectOption("A token or an API key");
  await field(dev, "Token").fill(TOKEN);
  await button(page, "Add data source").click();
  await expect(page.getByText("REST API data source")).toBeVisible();
  expect(await page.content()).not.toContain(TOKEN);

  await button(dev, "Edit").click();
  const dialog = page.getByRole("dialog");
  await expect(field(dialog, "Token")).toHaveAttribute("placeholder", "Unchanged");
  await field(dialog, "Base URL").fill(`${files.url}/v2`);
  await expect(dialog).toContainText("enter its secrets again");

  const job = {
    reader: { kind: "mysql" },
    writer: { target: { kind: "warehouse", table: "items", mode: "overwrite" } },
  };
  await cli.sql("shop", "CREATE TABLE items (name STRING, id BIGINT)");
  await api.createSync("shop", "Load", job);
  await open("/w/shop/dev/studio/Load");
  const wizard = await configure(page, "load");
  await field(wizard, "Read from").selectOption("store");
  await field(wizard, "Path").fill("/items");
  await field(wizard, "Path to the records").fill("data");
  const cells = wizard.getByRole("region", { name: "Preview" }).getByRole("cell");
  await expect(cells.nth(1)).toHaveText("item 1");
  await button(wizard, "Check").click();
  await expect(wizard.getByRole("region", { name: "Checks" })).toContainText("would be written");
  await button(wizard, "Done").click();
  await button(page, "Run").click();
  await expect(runState(page)).toHaveText("Succeeded");
  expect(await cli.sql("shop", "SELECT id, name FROM items ORDER BY id")).toEqual(items(1, 2, 3));
});
