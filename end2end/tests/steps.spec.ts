import type { Locator, Page } from "@playwright/test";

import { type Api, button, expect, field, test } from "../support";
import { card, choose, expectSaved, log } from "../support/studio";

const STUDIO = "/w/shop/dev/studio/nightly";
const COLUMNS = ["id", "city", "quantity"];

interface Job {
  steps: unknown[];
  writer: { columns: (string | null)[] };
  channel: unknown;
}

function wizard(page: Page): Locator {
  return page.getByRole("dialog", { name: "Configure load" });
}

function step(page: Page, number: number): Locator {
  return page.getByRole("listitem", { name: `Step ${number}` });
}

function result(page: Page): Locator {
  return page.getByRole("region", { name: "Result" });
}

async function savedJob(api: Api): Promise<Job | undefined> {
  const path = "/workspaces/shop/workflows/nightly";
  return (await api.get<{ nodes: { task: { job: Job } }[] }>(path)).nodes[0]?.task.job;
}

/** Closes the wizard, and runs the workflow to its end. */
async function run(page: Page, state: "succeeded" | "failed"): Promise<void> {
  if (await wizard(page).isVisible()) await button(wizard(page), "Close").click();
  await expectSaved(page);
  const before = page.url();
  await button(page, "Run").click();
  await expect(page).not.toHaveURL(before);
  await expect(log(page).getByRole("group", { name: "Log lines" })).toContainText(/Read/i);
  await expect(card(page, "load")).toHaveAttribute("data-state", state);
}

/** Makes `nightly` load MySQL's `orders`, and remember the columns that it has now. */
async function createJob(api: Api, steps: object[] = []): Promise<void> {
  const reader = { kind: "mysql", source: "db", table: "orders", columns: COLUMNS };
  const preview = "/workspaces/shop/envs/dev/preview";
  const { columns } = await api.post<{ columns: object[] }>(preview, { reader });
  const target = { kind: "warehouse", table: "orders", mode: "overwrite" };
  const writer = { target, columns: COLUMNS };
  await api.createSync("shop", "nightly", { reader, steps, writer, source_columns: columns });
}

test.beforeEach(async ({ api, cli, mysql, signIn }) => {
  await api.createWorkspace("shop");
  await mysql.query(`
    CREATE TABLE orders (id INT PRIMARY KEY, city VARCHAR(20), quantity VARCHAR(8));
    INSERT INTO orders VALUES (1, 'St. Gallen', '2'), (2, 'Bern', 'many'), (3, 'Chur', '5')`);
  await cli.addSource("shop", "db", mysql.url);
  const ddl =
    "CREATE TABLE orders (id INT, city STRING, quantity INT, loud STRING, tenfold BIGINT)";
  await api.commitTable("shop", ddl);
  await signIn();
});

test("steps are previewed as they are typed, and keep their targets when moved", async ({
  page,
  open,
  api,
  cli,
}) => {
  await createJob(api);
  await open(`${STUDIO}?node=load&configure=mapping`);
  await expect(result(page)).toContainText(/2 written.*1 dirty/);
  await expect(result(page).locator(".outcome-reason")).toContainText("quantity");

  const add = page.getByRole("group", { name: "Add a step" });
  await button(add, "Filter").click();
  const condition = field(step(page, 1), "Keep the rows where");
  await expect(condition).toBeFocused();
  await condition.fill("town <> 'Bern'");
  await expect(condition).toHaveAccessibleDescription(/town/);
  await condition.fill("city <> 'Bern'");
  await expect(result(page).getByRole("row", { name: /Bern/ })).toContainText("Step 1");

  await button(add, "Replace").click();
  await field(step(page, 2), "Column").selectOption("city");
  await field(step(page, 2), "Find").fill("St.");
  await field(step(page, 2), "Replace with").fill("Sankt");
  for (const [number, name, expression] of [
    [3, "loud", "upper(city)"],
    [4, "tenfold", "id * 10"],
  ] as const) {
    await button(add, "Computed column").click();
    await field(step(page, number), "Name").fill(name);
    await field(step(page, number), "Expression").fill(expression);
  }
  const first = result(page).locator("tbody tr").first().getByRole("cell");
  await expect(first).toHaveText(["Written", "1", "Sankt Gallen", "2", "SANKT GALLEN", "10"]);

  await button(step(page, 4), "Move up").click();
  await expect(button(step(page, 3), "Move up")).toBeFocused();
  await expect(field(step(page, 3), "Name")).toHaveValue("tenfold");
  await run(page, "succeeded");
  expect(await cli.sql("shop", "SELECT * FROM orders ORDER BY id")).toEqual([
    { id: 1, city: "Sankt Gallen", quantity: 2, loud: "SANKT GALLEN", tenfold: 10 },
    { id: 3, city: "Chur", quantity: 5, loud: "CHUR", tenfold: 30 },
  ]);

  await open(`${STUDIO}?node=load&configure=mapping`);
  await button(step(page, 3), "Remove").click();
  await expect
    .poll(async () => (await savedJob(api))?.writer.columns)
    .toEqual([...COLUMNS, "loud"]);
});

test("a step masks a column as it is loaded", async ({ page, open, api, cli }) => {
  await createJob(api, [{ kind: "filter", condition: "id = 1" }]);
  await open(`${STUDIO}?node=load&configure=mapping`);
  await expect(result(page)).toContainText("St. Gallen");
  await button(page.getByRole("group", { name: "Add a step" }), "Mask").click();
  await field(step(page, 2), "Column").selectOption("city");
  await field(step(page, 2), "Method").selectOption("Keep the ends");
  await field(step(page, 2), "Last characters").fill("1");
  await expect(result(page)).toContainText(/St\*+n/);
  await run(page, "succeeded");
  expect(await cli.sql("shop", "SELECT city FROM orders")).toEqual([
    { city: expect.stringMatching(/^St\*+n$/) as unknown },
  ]);
});

test("a DataX transformer reads as a sentence, and is edited or removed", async ({
  page,
  open,
  api,
}) => {
  await createJob(api, [{ kind: "dx_substr", column: 1, start: 0, length: 2 }]);
  await open(`${STUDIO}?node=load&configure=mapping`);
  await expect(step(page, 1)).toContainText("Keeps 2 characters of city, from position 0.");
  await step(page, 1).getByText("Edit").click();
  await field(step(page, 1), "Length").fill("3");
  await expect(result(page).getByRole("cell", { name: "Chu", exact: true })).toBeVisible();
  await button(step(page, 1), "Remove").click();
  await expect.poll(async () => (await savedJob(api))?.steps).toEqual([]);
});

test("channel settings are saved in the job's units, and a slip is not", async ({
  page,
  open,
  api,
}) => {
  await createJob(api);
  await open(`${STUDIO}?node=load&configure=settings`);
  await field(page, "Concurrency").selectOption("2 readers");
  await page.getByRole("checkbox", { name: "Spread over the group's workers" }).check();
  await field(page, "Retries").selectOption("Never");
  await field(page, "Limit in MB/s").pressSequentially("0.5");
  await field(page, "Limit in rows/s").fill("lots");
  await expect(field(page, "Limit in rows/s")).toHaveAccessibleDescription(/whole number/);
  await field(page, "Limit in rows/s").fill("");
  const allowed = field(page, "Dirty rows allowed");
  await allowed.fill("100");
  await choose(page, "Percent");
  await expect(allowed).toHaveValue("0");
  await allowed.fill("40");
  await expect(allowed).toHaveAccessibleDescription(/Up to 40% of the rows/);
  await run(page, "succeeded");
  await expect(button(log(page), "1 dirty")).toBeVisible();
  expect((await savedJob(api))?.channel).toEqual({
    concurrency: 2,
    bytes_per_second: 500_000,
    rows_per_second: null,
    dirty_limit: { share: 0.4 },
    retries: 0,
    execute_mode: "distribute",
  });
});

test("a run that fails over a changed source leads to updating table and mapping", async ({
  page,
  open,
  api,
  cli,
  mysql,
}) => {
  await createJob(api);
  await mysql.query(`
    ALTER TABLE orders DROP quantity, MODIFY id BIGINT, MODIFY city VARCHAR(12), ADD \`Zip code\` INT;
    UPDATE orders SET id = 5000000000, \`Zip code\` = 7000 WHERE id = 3`);
  await open(`/w/shop/dev/runs/${await api.startRun("shop", "nightly")}`);
  await page.getByRole("link", { name: "Review the changes" }).click();
  const changes = page.getByRole("region", { name: "Source changes" });
  await expect(changes.getByRole("listitem")).toHaveText([
    /Dropped\s*quantity/,
    /Narrowed\s*city\s*varchar\(20\) → varchar\(12\)/,
    /Widened\s*id\s*int.* → bigint/,
    /New\s*Zip code/,
  ]);

  await expect(button(changes, "Keep as is")).toBeHidden();
  await button(changes, "Update table and mapping").click();
  const plan = page.getByRole("dialog", { name: "Commit orders to development" });
  await expect(plan.getByRole("list", { name: "Changes" })).toContainText("zip_code");
  await button(plan, "Commit to development").click();
  await expect(changes).toBeHidden();
  await run(page, "succeeded");
  expect(
    await cli.sql("shop", "SELECT id, city, quantity, zip_code FROM orders WHERE id > 2"),
  ).toEqual([{ id: 5_000_000_000, city: "Chur", quantity: null, zip_code: 7000 }]);
});

test("a run that warns of a new column leads there too, and it can be left out", async ({
  page,
  open,
  api,
  mysql,
}) => {
  await createJob(api);
  await mysql.query("DELETE FROM orders WHERE id = 2; ALTER TABLE orders ADD note TEXT FIRST");
  await open(STUDIO);
  await run(page, "succeeded");
  const review = page.getByRole("link", { name: "Review the changes" });
  await review.click();
  await button(page, "Keep as is").click();
  await run(page, "succeeded");
  await expect(review).toBeHidden();
  expect((await savedJob(api))?.writer.columns).toEqual(COLUMNS);
});
