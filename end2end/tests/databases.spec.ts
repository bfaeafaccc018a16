import type { Locator, Page } from "@playwright/test";

import { type Api, MysqlDatabase, button, expect, expectToFit, field, test } from "../support";
import { choose, configure, expectSaved, nextStep, runState } from "../support/studio";

const SHOP = `
  SET sql_mode = '';
  CREATE TABLE customers (
    id BIGINT PRIMARY KEY, name VARCHAR(30) COMMENT 'As on the invoice', updated_at DATETIME
  ) COMMENT 'Who buys';
  CREATE TABLE order_items (id INT PRIMARY KEY, price DECIMAL(18,2));
  CREATE TABLE \`order items\` (id INT PRIMARY KEY, note TEXT);
  CREATE TABLE coupons (code VARCHAR(8) PRIMARY KEY, until DATE);
  CREATE TABLE sessions (token CHAR(32));
  INSERT INTO customers VALUES (1, 'Ada', '2027-01-01 09:00'), (2, '李雷', '2027-01-02 09:00');
  INSERT INTO order_items VALUES (1, 19.99), (2, NULL), (3, 5999);
  INSERT INTO \`order items\` VALUES (7, 'from the old shop');
  INSERT INTO coupons VALUES ('SPRING', '0000-00-00')`;

/** Each shard has the keys 1 and 2. */
function shard(table: string): string {
  return `CREATE TABLE ${table} (id INT PRIMARY KEY, item VARCHAR(20));
    INSERT INTO ${table} VALUES (1, 'first of ${table}'), (2, 'second of ${table}');`;
}

/** Registers a database with an account that sees no other, and may follow its log. */
async function addSource(api: Api, name: string, mysql: MysqlDatabase): Promise<void> {
  const { user, password } = await mysql.addReader();
  await mysql.query(`GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO '${user}'`);
  const { host, port, database } = mysql;
  await api.post("/workspaces/shop/envs/dev/sources", {
    name,
    connection: { kind: "mysql", host, port, database, user },
    credentials: { password },
  });
}

async function answer(page: Page, ...answers: string[]): Promise<void> {
  for (const name of answers) {
    const radio = page.getByRole("radio", { name, exact: true });
    await radio.check();
    await expect(radio).toBeChecked();
  }
}

function table(page: Page, name: string): Locator {
  return page.getByRole("rowgroup", { name, exact: true });
}

function landed(page: Page): Locator {
  return page.getByRole("status", { name: "Tables landed" });
}

test.beforeEach(async ({ api, signIn }) => {
  await api.createWorkspace("shop");
  await signIn();
});

test("a whole database is reviewed, synced and kept up", async ({
  page,
  api,
  cli,
  mysql,
  open,
}) => {
  await mysql.query(SHOP);
  await addSource(api, "store", mysql);
  const main = page.getByRole("main");
  const plan = page.getByRole("region", { name: "Plan" });
  const planned = (name: string): Locator => plan.getByRole("listitem").filter({ hasText: name });
  const expectSame = async (columns: string, source: string): Promise<void> => {
    const rows = await mysql.query(`SELECT ${columns} FROM ${source} ORDER BY 1`);
    expect(await cli.sql("shop", `SELECT ${columns} FROM ods_${source} ORDER BY 1`)).toEqual(rows);
  };

  await test.step("three answers lead to the tables and their rules", async () => {
    await open("/w/shop/dev/streams");
    await page.getByRole("link", { name: "New sync" }).click();
    await answer(page, "In batches", "A whole database", "All, then changes");
    await expect(page.getByRole("status", { name: "What this sets up" })).toContainText(
      "later runs merge in what changed",
    );
    await expectToFit(page);
    await nextStep(main, "Source");
    await button(page, "Next").click();
    await expect(field(page, "Data source")).toHaveAccessibleDescription(/needs a data source/);
    await field(page, "Data source").selectOption({ label: "store (MySQL)" });
    await expectToFit(page);
    await nextStep(main, "Tables");
    await field(page, "sessions").uncheck();
    await expectToFit(page);
    await nextStep(main, "Rules");
    await field(page, "Table names").fill("ods_{table}");
    await field(page, "Lifecycle in days").fill("90");
    await expect(page.getByRole("region", { name: "Names" })).toContainText("ods_customers");
    await expectToFit(page);
  });

  await test.step("two tables that want one name are refused until one is renamed", async () => {
    await nextStep(main, "Review");
    await planned("order items").click();
    await expect(plan.getByRole("alert")).toContainText("would share the warehouse table");
    await expect(button(page, "Create and run")).toBeDisabled();
    await expectToFit(page);
    await field(plan, "Name in the warehouse").fill("ods_old_items");
    await button(plan, "Apply").click();
    await expect(plan.getByRole("heading").first()).toHaveText(/^4 tables.* 4 to create$/);
  });

  await test.step("the DDL has the comments, and outlasts a reload", async () => {
    await open(page.url());
    await planned("ods_customers").click();
    const ddl = plan.getByRole("textbox", { name: "DDL" });
    await expect(ddl).toContainText("As on the invoice");
    await expect(ddl).toContainText("Who buys");
    await expect(ddl).toContainText("LIFECYCLE 90");
    await expect(plan).toContainText("found by updated_at, and merged by id");
    await expectToFit(page);
    expect(await api.get("/workspaces/shop/tables")).toEqual([]);
  });

  await test.step("one table fails, and only that one is run again", async () => {
    await button(page, "Create and run").click();
    await expect(runState(page)).toHaveText("Failed");
    await expect(landed(page)).toContainText("3 of 4 tables landed");
    await expect(table(page, "ods_coupons").getByRole("alert")).toContainText("until");
    await expectToFit(page);
    await expectSame("id, name", "customers");

    await mysql.query(
      "UPDATE coupons SET until = '2027-03-01'; DELETE FROM order_items WHERE id = 3",
    );
    await button(page, "Rerun failed tables").click();
    await expect(runState(page)).toHaveText("Succeeded");
    await expect(landed(page)).toContainText("4 of 4 tables landed");
    await expect(landed(page)).toContainText("7 rows");
    await expect(table(page, "ods_coupons")).toContainText("attempt 2");
    await expectToFit(page);
    await expectSame("code, until", "coupons");
    expect(await cli.sql("shop", "SELECT count(*) AS n FROM ods_order_items")).toEqual([{ n: 3 }]);
  });

  await test.step("Studio shows a new table and a new column, and a run takes them", async () => {
    await mysql.query(`
      CREATE TABLE reviews (id INT PRIMARY KEY, stars INT); INSERT INTO reviews VALUES (1, 5);
      ALTER TABLE coupons ADD percent INT DEFAULT 10;
      UPDATE customers SET name = 'Ada L.', updated_at = '2027-01-03 09:00' WHERE id = 1`);
    await page.getByRole("link", { name: "Open in Studio" }).click();
    const editor = await configure(page, "load");
    await button(editor, "Rules").click();
    await expect(field(editor, "Table names")).toHaveValue("ods_{table}");
    await field(editor, "Lifecycle in days").fill("");
    await nextStep(editor, "Review");
    await expect(planned("ods_reviews")).toContainText("New");
    await planned("ods_coupons").click();
    await expect(plan.getByRole("status")).toContainText("percent");
    await expectToFit(page);
    await choose(editor, "JSON");
    await expect(editor.getByRole("textbox", { name: "JSON" })).not.toContainText("lifecycle");
    await button(editor, "Done").click();
    await expectSaved(page);
    await expectToFit(page);

    await open(`/w/shop/dev/runs/${await api.startRun("shop", "sync_store")}`);
    await expect(landed(page)).toContainText("5 of 5 tables landed");
    await expectSame("id, name", "customers");
    await expectSame("code, percent", "coupons");
    await expectSame("id, stars", "reviews");
  });
});

test("shards are merged in a batch and in real time", async ({
  page,
  api,
  cli,
  mysql,
  postgres,
  open,
}) => {
  const west = await MysqlDatabase.create();
  try {
    await mysql.query(`${shard("orders_00")} ${shard("orders_01")} ${shard("orders_02")}
      ALTER TABLE orders_02 MODIFY item BLOB; CREATE TABLE users (id INT PRIMARY KEY)`);
    await west.query(shard("orders_03"));
    await addSource(api, "east", mysql);
    await addSource(api, "west", west);
    await cli.addSource("shop", "reports", postgres.url);
    const main = page.getByRole("main");
    const group = page.getByRole("region", { name: "Group 1" });
    const found = page.getByRole("status", { name: "Shards found" });
    const columns = "shard_source, shard_table, id, item";
    const atSource = async (tables: string[]): Promise<unknown[]> => {
      const rowsOf = (name: string): Promise<unknown[]> => {
        const [source, database] = name === "orders_03" ? ["west", west] : ["east", mysql];
        const origin = `'${source}' AS shard_source, '${name}' AS shard_table`;
        return database.query(`SELECT ${origin}, id, item FROM ${name} ORDER BY id`);
      };
      return (await Promise.all(tables.map(rowsOf))).flat();
    };
    const merged = (name: string): Promise<unknown[]> =>
      cli.sql("shop", `SELECT ${columns} FROM ${name} ORDER BY shard_table, id`);

    await test.step("a group is proposed, and a shard of another shape is named", async () => {
      await open("/w/shop/dev/new-sync");
      await answer(page, "Shards of a table", "All that are there");
      await nextStep(main, "Source");
      await field(page, "Data source").selectOption({ label: "east (MySQL)" });
      await nextStep(main, "Tables");
      await page.getByRole("group", { name: "Also search" }).getByLabel("west").check();
      const proposal = page.getByRole("listitem", { name: "orders" });
      await expect(proposal).toContainText("4 shards in 2 databases");
      await expect(proposal).toContainText("1 of another shape");
      await expectToFit(page);
      await button(proposal, "Add").click();
      await expect(found.getByRole("status")).toContainText("orders_02");
      await expectToFit(page);
      await field(group, "Tables").first().fill("orders_[00-01]");
      await expect(found).toContainText("3 shards in 2 databases");
      await expect(found.getByRole("status")).toHaveCount(0);
    });

    await test.step("equal keys in three shards stay three rows", async () => {
      await button(page.getByRole("list", { name: "Steps" }), "Review").click();
      await expect(page.getByRole("textbox", { name: "DDL" })).toContainText("shard_table");
      await button(page, "Create and run").click();
      await expect(runState(page)).toHaveText("Succeeded");
      expect(await merged("orders")).toEqual(
        await atSource(["orders_00", "orders_01", "orders_03"]),
      );
    });

    await test.step("a stream follows them, and delivers them to PostgreSQL", async () => {
      await mysql.query("DROP TABLE orders_02");
      await open("/w/shop/dev/new-sync");
      await answer(page, "In real time", "Shards of a table", "All, then changes");
      await button(page, "Next").click();
      await expect(page.getByRole("heading", { name: "New stream" })).toBeVisible();
      await field(page, "Data source").selectOption({ label: "east (MySQL)" });
      await nextStep(main, "Tables");
      await button(page.getByRole("listitem", { name: "orders" }), "Add").click();
      await field(group, "Table in the warehouse").fill("live_orders");
      await nextStep(main, "Mapping");
      await expectToFit(page);
      await nextStep(main, "Deliveries");
      await button(page, "Add a delivery").click();
      await field(page, "Deliver to").selectOption("reports");
      await field(page, "Prefix of their names").fill("shop_");
      await expectToFit(page);
      await button(page.getByRole("list", { name: "Steps" }), "Precheck").click();
      await button(page, "Start in development").click();
      await expect(table(page, "live_orders")).toContainText("Live");
      await expect(page.getByRole("listitem", { name: "reports" })).toContainText("Delivering");

      await mysql.query(`${shard("orders_04")} DELETE FROM orders_01 WHERE id = 1`);
      const wait = await api.post("/workspaces/shop/envs/dev/streams/east/wait");
      expect(wait).toMatchObject({ caught_up: true });
      const rows = await atSource(["orders_00", "orders_01", "orders_04"]);
      expect(await merged("live_orders")).toEqual(rows);
      const delivered = `SELECT ${columns} FROM shop_live_orders ORDER BY shard_table, id`;
      expect(await postgres.query(delivered)).toEqual(rows);
      await expectToFit(page);
    });
  } finally {
    await west.drop();
  }
});

test("the other answers lead to Studio and to a stream", async ({ page, api, mysql, open }) => {
  await mysql.query(shard("orders_00") + shard("orders_01"));
  await addSource(api, "east", mysql);
  const main = page.getByRole("main");

  // What is suggested notices deletes: a full copy in batches, and the log in real time.
  await open("/w/shop/dev/new-sync");
  await expect(page.getByRole("radio", { name: "All that are there" })).toBeChecked();
  await answer(page, "In real time");
  await expect(page.getByRole("radio", { name: "All, then changes" })).toBeChecked();
  await answer(page, "A whole database", "Only changes");
  await button(page, "Next").click();
  await field(page, "Data source").selectOption({ label: "east (MySQL)" });
  await nextStep(main, "Tables");
  await expect(field(page, "orders_01")).toBeChecked();
  await expect(button(page, "Show the shards")).toBeVisible();
  await expectToFit(page);
  await button(page.getByRole("list", { name: "Steps" }), "Settings").click();
  await expect(field(page, "Changes only")).toBeChecked();

  await open("/w/shop/dev/new-sync?rows=changes");
  await nextStep(main, "Workflow");
  await field(page, "How often").selectOption({ label: "Every hour" });
  await button(page, "Continue in Studio").click();
  const wizard = page.getByRole("dialog", { name: "Configure load" });
  await field(wizard, "Read from").selectOption({ label: "east" });
  await choose(wizard, "Shards");
  await field(wizard, "Groups that were found").selectOption({ label: "orders_[*]" });
  await expect(wizard.getByRole("region", { name: "Preview" })).toContainText("shard_table");
  await expectToFit(page);
  await expectSaved(page);
  expect(await api.get("/workspaces/shop/workflows/sync")).toMatchObject({
    settings: { schedule: { cycle: "hour" } },
    nodes: [
      {
        task: {
          job: {
            reader: { shards: [{ tables: "orders_[*]" }] },
            increment: { first_run: "changes-only" },
            writer: { target: { mode: "merge" } },
          },
        },
      },
    ],
  });
});
