import type { Locator, Page } from "@playwright/test";

import { button, expect, expectToFit, field, open, signIn, test } from "../support";
import { result, run } from "../support/query";

const PROD = "/w/shop/prod";
const TABLE = `${PROD}/catalog/customers`;
const ADDRESSES = ["ann@east.example", "bob@west.example", "cy@east.example"];

function dialog(page: Page): Locator {
  return page.getByRole("dialog").last();
}

function entry(scope: Page | Locator, name: string): Locator {
  return scope.getByRole("listitem", { name, exact: true });
}

/** Presses the top dialog's button, and waits for that dialog to close. */
async function submit(page: Page, name: string): Promise<void> {
  const action = button(page.getByRole("dialog"), name);
  await action.click();
  await expect(action).toBeHidden();
}

test.beforeEach(async ({ api, cli, signIn }) => {
  await api.createWorkspace("shop");
  const columns = "id BIGINT, email STRING, phone STRING, note STRING";
  await api.commitTable("shop", `CREATE TABLE customers (${columns}) PARTITIONED BY (area STRING)`);
  await api.post("/workspaces/shop/tables/customers/promotion");
  const rows = `(1, '${ADDRESSES[0]}', '13800001111', NULL, 'east'),
    (2, '${ADDRESSES[1]}', '13800002222', 'vip', 'west'),
    (3, '${ADDRESSES[2]}', '13800003333', '', 'east')`;
  await cli.sql("shop", `INSERT INTO customers PARTITION (area) VALUES ${rows}`, "prod");
  await signIn();
});

test("a refused query leads to a request, its approval and masked rows", async ({
  page,
  api,
  otherPage,
}) => {
  await api.addMember("shop", "analyst", ["analyst"]);
  const analyst = await otherPage();
  await signIn(analyst, "analyst");
  const query = "SELECT * FROM customers ORDER BY id";

  await test.step("an admin restricts the table, and masks what is suggested", async () => {
    await open(page, `${TABLE}?tab=access`);
    await button(page, "Restrict").click();
    await submit(page, "Restrict table");
    await expect(button(page, "Stop restricting")).toBeVisible();
    await button(entry(page, "Suggestion for customers.phone"), "Mask").click();
    await field(page, "Last characters").fill("2");
    await submit(page, "Set mask");
    await expect(entry(page, "Mask of customers.phone")).toContainText("first 3 and last 2");
    await button(page, "Mask a column").click();
    await field(page, "Column").selectOption("email · STRING");
    await field(page, "Method").selectOption("NULL");
    await submit(page, "Set mask");
    await expect(page.getByText("No other column looks personal.")).toBeVisible();
  });

  await test.step("an analyst is refused, and asks", async () => {
    await open(analyst, `${PROD}/query`);
    await run(analyst, query);
    await expect(analyst.getByRole("alert").first()).toContainText("restricted");
    await button(analyst, "Request access").click();
    await button(analyst, "Send request").click();
    await expect(field(analyst, "Reason")).toHaveAccessibleDescription(/what you need it for/);
    await field(analyst, "Reason").fill("The <b>east</b> campaign");
    await field(analyst, "Sees clear values").check();
    await submit(analyst, "Send request");
    await expect(analyst.getByText("Your request waits for an admin.")).toBeVisible();
  });

  await test.step("the admin finds it on the Overview, narrows it and approves", async () => {
    await open(page, PROD);
    await page.getByRole("link", { name: "1 access request" }).click();
    const request = entry(page, "Request of analyst for customers");
    await expect(request).toContainText("The <b>east</b> campaign");
    await button(request, "Review").click();
    await field(page, "Sees clear values").uncheck();
    await field(page, "Columns").selectOption("Some");
    for (const column of ["email", "phone", "note", "area"]) await field(page, column).check();
    await field(page, "Row filter").fill("region = 'east'");
    await button(page, "Approve").click();
    await expect(field(page, "Row filter")).toHaveAccessibleDescription(
      /column.*region|region.*column/i,
    );
    await expect(field(page, "Row filter")).toHaveAttribute("aria-invalid");
    await field(page, "Row filter").fill("area = 'east'");
    await submit(page, "Approve");
    await expect(request).toContainText("Approved by admin");
  });

  await test.step("the analyst reads those rows, and masked looks like nothing else", async () => {
    await run(analyst, "SELECT * FROM customers ORDER BY phone");
    const cells = result(analyst, 1).getByRole("gridcell");
    await expect(cells).toHaveText(
      [
        ["masked", /^138\*+11$/, "NULL", "east"],
        ["masked", /^138\*+33$/, "empty", "east"],
      ].flat(),
    );
    await expect(result(analyst, 1).locator(".masked")).toHaveCount(4);
    await expect(cells.nth(1)).toHaveCSS("background-image", /gradient/);
    await expect(cells.nth(2)).toHaveCSS("background-image", "none");
  });

  await test.step("the catalog marks it all, and previews without the partitions", async () => {
    await open(analyst, `${PROD}/catalog`);
    const listed = analyst.getByRole("row", { name: /customers/ });
    await expect(listed).toContainText(/Restricted.*2 masked/);
    await listed.getByRole("link").click();
    await expect(analyst.getByRole("row", { name: /^1 id/ })).toContainText("Hidden");
    await expect(analyst.getByRole("row", { name: /email/ })).toContainText("Masked");
    await analyst.getByRole("tab", { name: "Preview" }).click();
    await expect(analyst.getByRole("gridcell", { name: "east" })).toHaveCount(2);
    await expect(analyst.getByRole("alert")).toBeHidden();
  });

  await test.step("revoking closes the table again", async () => {
    await page.getByRole("link", { name: "Grants" }).click();
    await page.setViewportSize({ width: 390, height: 800 });
    await expectToFit(page);
    await button(entry(page, "Grant on customers to user analyst"), "Revoke").click();
    await submit(page, "Revoke grant");
    await open(analyst, `${TABLE}?tab=preview`);
    await expect(button(analyst, "Request access")).toBeVisible();
    await expect(analyst.getByRole("grid")).toBeHidden();
  });
});

test("an own role gets a grant, and an admin sees why its member reads a table", async ({
  page,
  api,
  otherPage,
}) => {
  await api.addMember("shop", "ida", ["viewer"]);
  await open(page, `${PROD}/settings/roles`);
  await button(page, "New role").click();
  await field(page, "Name").fill("analyst");
  await button(page, "Save role").click();
  await expect(field(page, "Name")).toHaveAccessibleDescription(/already/);
  await field(page, "Name").fill("releases");
  await field(page, "deploy").check();
  await expect(field(page, "request-deploy")).toBeChecked();
  await submit(page, "Save role");

  await page.getByRole("link", { name: "Members" }).click();
  await button(page, "Change the roles of ida").click();
  await field(page, "releases").check();
  await submit(page, "Save roles");

  await open(page, `${PROD}/access/grants`);
  await button(page, "New grant").click();
  await field(page, "Table").selectOption("customers");
  await page.getByRole("radio", { name: "Role" }).click();
  await field(page, "Role").fill("releases");
  await field(page, "Expires").selectOption("On a date");
  await field(page, "Last day").fill("2099-12-31");
  await submit(page, "Grant");
  await expect(entry(page, "Grant on customers to role releases")).toContainText("2099-12-31");

  await open(page, `${PROD}/settings/reach`);
  await field(page, "User name").fill("ida");
  await button(page, "Show").click();
  await expect(entry(page, "Ask for a deployment")).toContainText("As releases");
  await expect(entry(page, "shop.customers")).toContainText(/All of it.*releases/);

  const theirs = await otherPage();
  await signIn(theirs, "ida");
  await open(theirs, `${PROD}/query`);
  await run(theirs, "SELECT email FROM customers ORDER BY id");
  await expect(result(theirs, 1).getByRole("gridcell")).toHaveText(ADDRESSES);
});

test("a mask is inherited and lifted, and its export needs a choice", async ({
  page,
  api,
  cli,
  mysql,
}) => {
  await mysql.query("CREATE TABLE contacts (email VARCHAR(80))");
  await cli.addSource("shop", "crm", mysql.url, "prod");
  await cli.sql("shop", "CREATE TABLE mailing AS SELECT email FROM customers", "prod");
  await api.put("/workspaces/shop/tables/customers/masks/email", { method: "hash" });
  await api.createSync("shop", "to_crm", {
    reader: { kind: "warehouse", table: "customers", columns: ["email"] },
    writer: { target: { kind: "mysql", source: "crm", table: "contacts" }, columns: ["email"] },
  });

  await open(page, `${PROD}/catalog/mailing?tab=access`);
  const mask = entry(page, "Mask of mailing.email");
  await expect(mask).toContainText("Inherited from shop.customers.email");
  await button(mask, "Lift").click();
  await submit(page, "Lift mask");
  await expect(mask).toContainText("Lifted: clear");

  await open(page, "/w/shop/dev/studio/to_crm");
  await button(page, "Deploy").click();
  const route = entry(dialog(page), "Export of customers to crm");
  await expect(route).toContainText("Needs an admin's choice");
  await expect(button(page, "Deploy to production")).toBeDisabled();
  await button(route, "Choose").click();
  await field(page, "Masked columns go").selectOption("Masked, as an analyst sees them");
  await submit(page, "Save choice");
  await expect(route).toContainText("Goes masked");
  await submit(page, "Deploy to production");

  await open(page, `${PROD}/access/masks`);
  await expect(entry(page, "Export of customers to crm")).toContainText(/to_crm.*Chosen by admin/);
});
