// DataWorks' data synchronisation tutorial, with its own names, from signing in to the last query.
import type { Locator, Page } from "@playwright/test";

import { ADMIN_PASSWORD, type MysqlDatabase, expect, test as base } from "../support";
import {
  actOn,
  addNode,
  button,
  card,
  choose,
  chosenSources,
  configure,
  field,
  log,
  nextStep,
  runState,
} from "../support/studio";

const WORKSPACE = "workshop2024_01";
const WORKFLOW = "User profile analysis_MaxCompute";
const DATABASE = "shopping-db";
const MYSQL_SOURCE = "user_behavior_analysis_mysql";
const FILE_SOURCE = "user_behavior_analysis_HttpFile";
const START = "workshop_start_odps";
const USER_TABLE = "ods_user_info_d_odps";
const LOG_TABLE = "ods_raw_log_d_odps";

const LOG_DDL = `CREATE TABLE IF NOT EXISTS ${LOG_TABLE}
(
 col STRING
)
PARTITIONED BY
(
 dt STRING
)
LIFECYCLE 7;`;

const USER_DDL = `CREATE TABLE IF NOT EXISTS ${USER_TABLE} (
 uid STRING COMMENT 'ユーザー ID',
 gender STRING COMMENT '性別',
 age_range STRING COMMENT '年齢層',
 zodiac STRING COMMENT '星座'
)
PARTITIONED BY (
 dt STRING
)
LIFECYCLE 7;`;

const USERS = Array.from({ length: 20_028 }, (_, index) => ({
  uid: `u${String(index).padStart(5, "0")}`,
  gender: index % 2 ? "男" : "女",
  age_range: index % 7 === 1 ? null : `${20 + (index % 4) * 10}代`,
  zodiac: index % 5 === 2 ? "" : `星座${index % 12}`,
}));

const REQUESTS = Array.from(
  { length: 5_703 },
  (_, index) =>
    `192.0.2.${index % 255}##@@u${String(index).padStart(5, "0")}##@@"GET /feed?p=${index},1"##@@200`,
);

const test = base.extend<{ shop: MysqlDatabase }>({
  shop: async ({ mysql }, use) => {
    await mysql.query(`CREATE DATABASE \`${DATABASE}\` CHARACTER SET utf8mb4`);
    try {
      // Its columns are in another order than the target's, which only mapping by name gets right.
      await mysql.query(`USE \`${DATABASE}\`;
        CREATE TABLE user (
          uid VARCHAR(32) PRIMARY KEY, zodiac VARCHAR(16), gender VARCHAR(4), age_range VARCHAR(16)
        )`);
      const rows = USERS.map((user) => [user.uid, user.zodiac, user.gender, user.age_range]);
      await mysql.insert("user", rows);
      await use(mysql);
    } finally {
      await mysql.query(`DROP DATABASE \`${DATABASE}\``);
    }
  },
});

async function goTo(page: Page, section: string): Promise<void> {
  await page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: section }).click();
}

async function commitTable(page: Page, ddl: string): Promise<void> {
  await goTo(page, "Catalog");
  await page.getByRole("link", { name: "New table" }).click();
  await button(page, "Paste DDL").click();
  await page.getByRole("textbox", { name: "DDL" }).fill(ddl);
  await button(page, "Generate schema").click();
  await expect(field(page, "Name of partition column 1")).toHaveValue("dt");
  for (const env of ["development", "production"]) {
    await button(page, `Commit to ${env}`).click();
    const plan = page.getByRole("dialog");
    await expect(plan).toContainText("LIFECYCLE 7");
    await button(plan, `Commit to ${env}`).click();
    await expect(plan).toBeHidden();
  }
}

async function addSource(
  page: Page,
  kind: string,
  name: string,
  fields: Record<string, string>,
): Promise<void> {
  await goTo(page, "Data sources");
  await page.getByRole("link", { name: "New data source" }).click();
  await choose(page, kind);
  await field(page, "Name").fill(name);
  const dev = page.getByRole("region", { name: "Development", exact: true });
  for (const [label, value] of Object.entries(fields)) await field(dev, label).fill(value);
  await button(dev, "Test connection").click();
  await expect(dev.getByRole("img", { name: "Succeeded" }).first()).toBeVisible();
  await expect(dev.getByRole("img", { name: "Failed" })).toHaveCount(0);
  await button(page, "Add data source").click();
  await expect(page).toHaveURL(new RegExp(`/sources/${name}$`));
}

/** Goes through the wizard from its first step's Next to Done. */
async function writeTo(
  wizard: Locator,
  table: string,
  bizdate: string,
  mapping: RegExp[],
): Promise<void> {
  await nextStep(wizard, "Destination");
  await field(wizard, "Target table").selectOption(table);
  await expect(field(wizard, "Partition dt")).toHaveValue("${bizdate}");
  await expect(field(wizard, "Partition dt")).toHaveAccessibleDescription(RegExp(`dt=${bizdate}`));
  await expect(wizard.getByRole("radio", { name: "Insert Overwrite" })).toBeChecked();
  await expect(field(wizard, "Write empty strings as NULL")).not.toBeChecked();
  await nextStep(wizard, "Mapping");
  await expect(chosenSources(wizard)).toHaveText(mapping);
  await nextStep(wizard, "Settings");
  await field(wizard, "Concurrency").selectOption({ label: "4 readers" });
  await nextStep(wizard, "Check");
  const checks = wizard.getByRole("region", { name: "Checks" });
  await expect(checks).toContainText(`${table}, partition dt=${bizdate}`);
  await expect(checks.getByRole("img", { name: /Running|Failed|Warning/ })).toHaveCount(0);
  await button(wizard, "Done").click();
  await expect(wizard).toBeHidden();
}

async function query(page: Page, sql: string, cells: string[]): Promise<void> {
  await page.getByRole("textbox", { name: "SQL" }).fill(sql);
  await page.getByRole("button", { name: /^Run/ }).click();
  await expect(page.getByRole("gridcell")).toHaveText(cells);
}

test("the tutorial runs from signing in to its check", async ({ page, open, shop, files, cli }) => {
  test.slow();
  const logText = REQUESTS.map((line) => `${line}\n`).join("");
  files.put("/user_log.txt", logText);

  await test.step("sign in and create a workspace", async () => {
    await open("/");
    await field(page, "User name").fill("admin");
    await field(page, "Password").fill(ADMIN_PASSWORD);
    await button(page, "Sign in").click();
    await expect(page.getByText("You have no workspace yet")).toBeVisible();
    await button(page, "New workspace").click();
    await field(page, "Name").fill(WORKSPACE);
    await button(page, "Create workspace").click();
    await expect(page).toHaveURL(`/w/${WORKSPACE}/dev`);
  });

  await test.step("commit both tables to development, then to production", async () => {
    await commitTable(page, LOG_DDL);
    await commitTable(page, USER_DDL);
  });

  await test.step("register and test the data sources", async () => {
    await addSource(page, "MySQL", MYSQL_SOURCE, {
      Host: shop.host,
      Port: String(shop.port),
      Database: DATABASE,
      User: shop.user,
      Password: shop.password,
    });
    await addSource(page, "HttpFile", FILE_SOURCE, { "Base URL": files.url });
  });

  await test.step("draw the workflow", async () => {
    await goTo(page, "Studio");
    await button(page, "New workflow").click();
    await field(page, "Name").fill(WORKFLOW);
    await button(page, "Create").click();
    await expect(page.getByRole("heading", { name: WORKFLOW })).toBeVisible();
    await addNode(page, START, "Zero-load");
    await addNode(page, USER_TABLE, "Batch sync", START);
    await addNode(page, LOG_TABLE, "Batch sync", START);
  });

  const bizdate = (await field(page, "Business date").inputValue()).replaceAll("-", "");
  const { bizdate: yesterday } = (await (
    await page.request.get(`/api/workspaces/${WORKSPACE}`)
  ).json()) as { bizdate: string };
  expect(bizdate).toBe(yesterday);

  await test.step("configure the MySQL sync", async () => {
    const wizard = await configure(page, USER_TABLE);
    await field(wizard, "Read from").selectOption(MYSQL_SOURCE);
    await field(wizard, "Table").selectOption("user");
    const preview = wizard.getByRole("region", { name: "Preview" });
    const cells = (row: number): Locator => preview.getByRole("row").nth(row).getByRole("cell");
    await expect(cells(2)).toHaveText(["u00001", "星座1", "男", "NULL"]);
    await expect(cells(3)).toHaveText(["u00002", "empty", "女", "40代"]);
    await expect(field(wizard, "Split key").locator(":checked")).toHaveText("Primary key (uid)");
    await field(wizard, "Split key").selectOption({ label: "uid" });
    await writeTo(wizard, USER_TABLE, bizdate, [/^uid/, /^gender/, /^age_range/, /^zodiac/]);
  });

  await test.step("configure the log's sync", async () => {
    const wizard = await configure(page, LOG_TABLE);
    await field(wizard, "Read from").selectOption(FILE_SOURCE);
    await field(wizard, "File path").fill("/user_log.txt");
    await field(wizard, "File type").selectOption("Plain text");
    await field(wizard, "Delimiter").fill("|");
    await expect(field(wizard, "Encoding")).toHaveValue("UTF-8");
    await expect(field(wizard, "The first row is a header")).not.toBeChecked();
    await expect(wizard.getByRole("cell")).toHaveText(REQUESTS.slice(0, 20));
    await writeTo(wizard, LOG_TABLE, bizdate, [/field 1$/]);
  });

  await test.step("run it, watch it and read the log", async () => {
    const finishDownload = files.hold("/user_log.txt", logText.slice(0, -100));
    await button(page, "Run").click();
    await expect(card(page, START)).toHaveAttribute("data-state", "succeeded");
    await expect(card(page, LOG_TABLE)).toHaveAttribute("data-state", "running");
    await expect(card(page, USER_TABLE)).toHaveAttribute("data-state", "succeeded");
    await expect(card(page, USER_TABLE)).toContainText("20,028 rows");
    await expect(runState(page)).toHaveText("Running");
    finishDownload(logText.slice(-100));
    await expect(runState(page)).toHaveText("Succeeded");
    await expect(card(page, LOG_TABLE)).toContainText("5,703 rows");

    await actOn(page, USER_TABLE, "View log");
    await expect(log(page)).toContainText(
      /Sync succeeded\.\s+Rows read\s+20,028\s+Rows written\s+20,028/,
    );
    await actOn(page, LOG_TABLE, "View log");
    await expect(log(page)).toContainText(
      /Sync succeeded\.\s+Rows read\s+5,703\s+Rows written\s+5,703/,
    );
  });

  const check = `// 読み取りおよび書き込み操作を実行するデータのデータタイムスタンプを指定します。
select count(*) from ${USER_TABLE}  where dt='${bizdate}'; 
select count(*) from ${LOG_TABLE} where dt='${bizdate}';`;

  await test.step("check the counts and the rows", async () => {
    await goTo(page, "Query");
    await query(page, check, ["20028", "5703"]);
    const one = `select * from ${USER_TABLE} where uid = 'u00001'`;
    await query(page, one, ["u00001", "男", "NULL", "星座1", bizdate]);

    const users = await cli.sql(WORKSPACE, `SELECT * FROM ${USER_TABLE} ORDER BY uid`);
    expect(users).toEqual(USERS.map((user) => ({ ...user, dt: bizdate })));
    const requests = await cli.sql(WORKSPACE, `SELECT col FROM ${LOG_TABLE}`);
    expect(requests.map(({ col }) => col).sort()).toEqual([...REQUESTS].sort());
  });

  await test.step("production is still empty", async () => {
    await page.getByRole("link", { name: "Production" }).click();
    await expect(page).toHaveTitle(/^\[PROD\]/);
    await query(page, check, ["0", "0"]);
  });
});
