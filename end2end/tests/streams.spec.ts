import type { Locator, Page } from "@playwright/test";

import { type MysqlDatabase, button, expect, expectToFit, field, test } from "../support";

const STREAM = "/workspaces/shop/envs/dev/streams/shopping";
const SHOP = `
  CREATE TABLE user (
    user_id BIGINT AUTO_INCREMENT PRIMARY KEY, user_name VARCHAR(30), phone_num VARCHAR(20),
    email VARCHAR(100), acct DECIMAL(18,2));
  CREATE TABLE inventory (
    inventory_id BIGINT AUTO_INCREMENT PRIMARY KEY, inventory_name VARCHAR(30),
    price_unit DECIMAL(18,2), inventory_num BIGINT NOT NULL DEFAULT 0);
  CREATE TABLE orders (
    order_id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL,
    inventory_id BIGINT NOT NULL, price_unit DECIMAL(18,2), order_num BIGINT NOT NULL);
  INSERT INTO user VALUES (1, 'test_acct', '18866668888', 'test@test.com', 300.99);
  INSERT INTO inventory VALUES (1, 'Case', 19, 50), (2, 'iPhone X', 5999, 300);
  INSERT INTO orders VALUES (1, 1, 2, 5999, 1)`;

/** Waits for the source's clock to start a new second, and gives that on Shanghai's clock. */
async function nextSecond(mysql: MysqlDatabase): Promise<string> {
  const sql = "SELECT UTC_TIMESTAMP() + INTERVAL 8 HOUR AS now";
  const read = async (): Promise<string> => (await mysql.query<{ now: string }>(sql))[0]?.now ?? "";
  const before = await read();
  await expect.poll(read, { intervals: [20] }).not.toBe(before);
  return read();
}

function table(page: Page, name: string): Locator {
  return page.getByRole("rowgroup", { name, exact: true });
}

function link(scope: Page | Locator, name: string): Locator {
  return scope.getByRole("link", { name, exact: true });
}

async function goToStep(page: Page, name: string): Promise<void> {
  await button(page.getByRole("list", { name: "Steps" }), name).click();
}

test("a shop's tables are followed, and read as of any moment", async ({
  page,
  api,
  mysql,
  signIn,
  open,
}) => {
  await mysql.query(SHOP);
  await api.post("/workspaces", { name: "shop", timezone: "Asia/Shanghai" });
  const { user, password } = await mysql.addReader();
  for (const env of ["dev", "prod"]) {
    const { host, port, database } = mysql;
    await api.post(`/workspaces/shop/envs/${env}/sources`, {
      name: "shopping",
      connection: { kind: "mysql", host, port, database, user },
      credentials: { password },
    });
  }
  await signIn();
  await open("/w/shop/dev/streams");
  const state = page.getByRole("status", { name: "Stream state" });
  const dialog = page.getByRole("dialog");
  const cells = page.getByRole("gridcell");
  const caughtUp = async (): Promise<void> => {
    expect(await api.post(`${STREAM}/wait`)).toMatchObject({ caught_up: true });
  };

  await test.step("the wizard finds what the account lacks, and says how to grant it", async () => {
    await link(page, "New stream").click();
    await field(page, "Data source").selectOption({ label: "shopping (MySQL)" });
    await field(page, "Name").fill("shop ping");
    await button(page, "Next").click();
    await expect(field(page, "Name")).toHaveAccessibleDescription(/can't be a stream's name/);
    await field(page, "Name").fill("shopping");
    await button(page, "Next").click();

    await field(page, "user").check();
    await button(page, "Add a pattern").click();
    await field(page, "Names like").fill("inv*");
    await expect(field(page, "inventory")).toBeChecked();
    await button(page, "Next").click();

    const users = page.getByRole("listitem", { name: `${mysql.database}.user` });
    await field(page, "Name of user in the warehouse").fill("users");
    await expect(users.locator("code")).toHaveText([
      "users",
      "users_base",
      "users_log",
      "users_history",
    ]);
    await button(users, "All columns").click();
    await field(dialog, "phone_num").uncheck();
    await button(dialog, "Done").click();
    await expect(button(users, "1 column left out")).toBeFocused();

    await goToStep(page, "Precheck");
    const statement = page.getByRole("region", { name: "Checks" }).locator("pre");
    await expect(statement).toContainText("GRANT REPLICATION");
    await expect(button(page, "Start in development")).toBeDisabled();
    await mysql.query(await statement.innerText());
    await button(page, "Check again").click();
    await button(page, "Start in development").click();
    await expect(state).toHaveText("Streaming");
    await expect(table(page, "inventory").getByRole("cell").nth(2)).toHaveText("2");
  });

  const times: string[] = [];
  await test.step("a price changes twice", async () => {
    for (const price of [3999, 4999]) {
      times.push(await nextSecond(mysql));
      await mysql.query(`UPDATE inventory SET price_unit = ${price} WHERE inventory_id = 2`);
    }
    times.push(await nextSecond(mysql));
    await caughtUp();
    await expect(table(page, "inventory").getByRole("cell").nth(4)).toHaveText("2");
  });

  await test.step("the table is read as of three times", async () => {
    await link(page, "inventory").click();
    await expect(cells).toHaveCount(8);
    await expect(page.getByRole("button", { name: /^Commit/ })).toHaveCount(0);
    await field(page, "Find by inventory_id").fill("2");
    await expect(cells).toHaveCount(4);
    for (const [at, price] of ["5999.00", "3999.00", "4999.00"].entries()) {
      const time = times[at] ?? "";
      await field(page, "As of").fill(time.replace(" ", "T").replace(/:00$/, ""));
      await expect(page.getByText(`1 row, as of ${time}`)).toBeVisible();
      await expect(cells).toHaveText(["2", "iPhone X", price, "300"]);
    }
  });

  await test.step("a row opens its history, and a version the table of its time", async () => {
    await page.getByRole("grid").press("Enter");
    const history = page.getByRole("complementary", { name: "Row history" });
    const versions = history.getByRole("listitem");
    await expect(versions).toContainText(["Updated", "Updated", "In the snapshot"]);
    await expect(history.locator("del")).toHaveText(["3999.00", "5999.00"]);
    await expect(history.locator("ins")).toHaveText(["4999.00", "3999.00"]);
    await button(versions.nth(1), "Table as of then").click();
    await expect(cells.nth(2)).toHaveText("3999.00");

    await page.setViewportSize({ width: 390, height: 800 });
    await open(page.url());
    await expect(cells.nth(0)).toHaveText("2");
    await expect(versions.nth(1)).toHaveAttribute("aria-current");
    await expectToFit(page);
    await button(history, "Close the history").press("Escape");
    await expect(page.getByRole("grid")).toBeFocused();
    await link(page, "shopping").click();
    await expect(table(page, "users")).toBeVisible();
    await expectToFit(page);
    await page.setViewportSize({ width: 1440, height: 900 });
  });

  await test.step("a table is added while the others run", async () => {
    await link(page, "Add tables").click();
    await field(page, "orders").check();
    await goToStep(page, "Precheck");
    await button(page, "Save in development").click();
    await expect(table(page, "orders")).toContainText("Live");
    await expect(table(page, "orders").getByRole("cell").nth(2)).toHaveText("1");
  });

  await test.step("a change that bypassed the log is found and repaired", async () => {
    await mysql.query("SET sql_log_bin = 0; UPDATE user SET acct = 1.50; SET sql_log_bin = 1");
    await button(page, "Actions for users").click();
    await page.getByRole("menuitem", { name: "Verify" }).click();
    await button(table(page, "users"), "Differs").click();
    await expect(dialog.getByRole("columnheader")).toHaveText([
      "Row",
      "user_id",
      "user_name",
      "email",
      "acct",
    ]);
    await expect(dialog.locator("del, ins")).toHaveText(["300.99", "1.50"]);
    await button(dialog, "Repair in development").click();
    await expect(dialog).toContainText("Repaired");
    await button(dialog, "Verify again").click();
    await expect(dialog).toContainText("Matches");
    await button(dialog, "Close").click();
  });

  await test.step("it is deployed", async () => {
    await button(page, "Deploy").click();
    await expect(dialog.getByRole("list", { name: "Changes" })).toContainText("orders");
    await button(dialog, "Deploy to production").click();
    await expect(dialog).toBeHidden();
    await link(page, "Production").click();
    await expect(link(page, "Edit in development")).toBeVisible();
    await expect(state).toHaveText("Streaming");
  });

  await test.step("without its key a row is previewed, and gets no other row's history", async () => {
    const inProduction = page.url();
    await api.post("/workspaces/shop/envs/prod/streams/shopping/wait");
    await api.addMember("shop", "dana", ["developer"]);
    await api.post("/workspaces/shop/grants", {
      table: "inventory",
      to: { kind: "user", user: "dana" },
      terms: { columns: ["inventory_name"] },
    });
    await api.put("/workspaces/shop/tables/inventory/masks/inventory_id", { method: "null" });
    await signIn("dana");
    const history = page.getByRole("complementary", { name: "Row history" });
    for (const [env, count] of Object.entries({ dev: 8, prod: 2 })) {
      await open(`/w/shop/${env}/catalog/inventory?tab=preview`);
      await expect(cells).toHaveCount(count);
      await cells.first().click();
      await expect(history).toContainText("withheld from you");
    }
    await signIn();
    await open(inProduction);
  });

  await test.step("it is deleted from production by its name", async () => {
    await button(page, "Pause").click();
    await expect(state).toHaveText("Paused");

    await button(page, "More actions").click();
    await page.getByRole("menuitem", { name: "Delete from production" }).click();
    await expect(button(dialog, "Delete from production")).toBeDisabled();
    await field(dialog, "Type shopping to confirm").fill("shopping");
    await button(dialog, "Delete from production").click();
    await expect(page.getByRole("table", { name: "Streams" })).toContainText("Not running");
  });
});
