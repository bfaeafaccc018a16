import { readFile } from "node:fs/promises";

import type { Page } from "@playwright/test";

import { type Api, expect, hydrated, test } from "../support";
import {
  actOn,
  addNode,
  button,
  card,
  choose,
  chosenSources,
  configure,
  expectSaved,
  field,
  log,
  nextStep,
  runState,
} from "../support/studio";

const STUDIO = "/w/shop/dev/studio/Nightly%20load";
const WORKFLOW = "/workspaces/shop/workflows/Nightly%20load";

interface Job {
  reader: { columns?: unknown[] } & Record<string, unknown>;
  writer: { columns?: string[] } & Record<string, unknown>;
}

interface Node {
  name: string;
  task: { kind: string; job?: Job };
  after?: string[];
  position?: { x: number; y: number } | null;
}

interface Workflow {
  description: string;
  revision: number;
  nodes: Node[];
}

function zeroLoad(name: string, ...after: string[]): Node {
  return { name, task: { kind: "zero-load" }, after };
}

/** Loads a CSV file with a header into `orders`. */
function fileSync(name: string, path: string, ...after: string[]): Node {
  const reader = { kind: "file", source: "files", paths: [path], format: { header: true } };
  const partition = [{ column: "dt", value: "${bizdate}" }];
  const writer = { target: { kind: "warehouse", table: "orders", mode: "overwrite", partition } };
  return { name, task: { kind: "sync", job: { reader, writer } }, after };
}

async function create(api: Api, ...nodes: Node[]): Promise<void> {
  await api.post("/workspaces/shop/workflows", { name: "Nightly load", nodes });
}

/** The nodes that the server has, once the page says that it has saved. */
async function savedNodes(page: Page, api: Api): Promise<Node[]> {
  await expectSaved(page);
  return (await api.get<Workflow>(WORKFLOW)).nodes;
}

async function savedOutline(page: Page, api: Api): Promise<string[]> {
  return (await savedNodes(page, api)).map(({ name, after }) => `${name}<${after?.join()}`);
}

function connect(page: Page, from: string, to: string): Promise<void> {
  return card(page, from).locator(".node-port").dragTo(card(page, to), { steps: 4 });
}

test.beforeEach(async ({ api, cli, files, signIn }) => {
  await api.createWorkspace("shop");
  const columns = "id INT NOT NULL, note STRING, site STRING";
  await api.commitTable("shop", `CREATE TABLE orders (${columns}) PARTITIONED BY (dt STRING)`);
  await cli.addSource("shop", "files", files.url);
  files.put("/orders.csv", "id,note,site\n1,first,eu\n2,second,us\n");
  await signIn();
});

test("nodes are connected by dragging or in Properties, never in a cycle", async ({
  page,
  open,
  api,
}) => {
  await create(api, zeroLoad("a"), zeroLoad("b"), zeroLoad("c"));
  await open(STUDIO);
  await connect(page, "a", "b");
  await card(page, "c").click();
  await field(page, "Runs after").selectOption("b");
  expect(await savedOutline(page, api)).toEqual(["a<", "b<a", "c<b"]);

  await connect(page, "c", "a");
  await expect(page.getByRole("alert")).toContainText("That makes a cycle: a → b → c → a.");
  expect(await savedOutline(page, api)).toEqual(["a<", "b<a", "c<b"]);

  await button(page, "Stop running after b").click();
  await expect(card(page, "a")).toHaveClass(/dimmed/);
  await button(page, "Stop running b after a").click();
  expect(await savedOutline(page, api)).toEqual(["a<", "b<", "c<"]);
});

test("cards are moved, renamed and deleted by pointer or keyboard", async ({ page, open, api }) => {
  await create(api, zeroLoad("a"), zeroLoad("b", "a"));
  await open(STUDIO);
  const box = await card(page, "a").boundingBox();
  await card(page, "a").hover({ position: { x: 20, y: 20 } });
  await page.mouse.down();
  await page.mouse.move((box?.x ?? 0) + 20 - 48, (box?.y ?? 0) + 20 + 96, { steps: 4 });
  await page.mouse.up();
  await expect(page).toHaveURL(STUDIO);
  await page.keyboard.press("ArrowDown");
  expect((await savedNodes(page, api))[0]?.position).toEqual({ x: -48, y: 112 });
  await button(page, "Tidy the layout").click();
  expect((await savedNodes(page, api)).map((node) => node.position)).toEqual([null, null]);

  await card(page, "a").getByRole("button").first().press("F2");
  const name = field(page.getByRole("dialog"), "Name");
  await name.fill("b");
  await name.press("Enter");
  await expect(name).toHaveAccessibleDescription(/already has a node b/);
  await name.fill("start");
  await name.press("Enter");
  await expect(page.getByRole("dialog")).toBeHidden();
  await field(page, "Name").fill("開始");
  await field(page, "Name").press("Enter");
  expect(await savedOutline(page, api)).toEqual(["開始<", "b<開始"]);
  await page.reload();
  await hydrated(page);
  await expect(card(page, "開始")).toHaveClass(/selected/);

  await actOn(page, "開始", "Delete");
  await button(page, "Delete node").click();
  expect(await savedOutline(page, api)).toEqual(["b<"]);
});

test("workflows are filtered, renamed and deleted", async ({ page, open, api }) => {
  await create(api, zeroLoad("start"), zeroLoad("finish"));
  await api.post("/workspaces/shop/workflows", { name: "Weekly" });
  await open(STUDIO);
  const items = page.getByRole("navigation", { name: "Workflows" }).locator(".tree-item");
  await field(page, "Filter workflows and nodes").fill("FIN");
  await expect(items).toHaveText(["Nightly load", "finish"]);
  await field(page, "Filter workflows and nodes").clear();

  await field(page, "Description").fill("Typed just before leaving");
  await page.getByRole("link", { name: "Weekly" }).click();
  await expect
    .poll(() => api.get(WORKFLOW))
    .toMatchObject({ description: "Typed just before leaving" });

  await button(page, "Workflow actions").click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await field(page, "Name").fill("Nightly load");
  await button(page, "Rename").click();
  await expect(field(page, "Name")).toHaveAccessibleDescription(/already/);
  await field(page, "Name").fill("週次 #1 & <b>?");
  await button(page, "Rename").click();
  await expect(page.getByRole("heading", { name: "週次 #1 & <b>?" })).toBeVisible();
  await addNode(page, "start", "Zero-load");
  await expectSaved(page);
  await page.reload();
  await hydrated(page);
  await expect(card(page, "start")).toBeVisible();

  await button(page, "Workflow actions").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await button(page, "Delete workflow").click();
  await expect(items).toHaveText(["Nightly load"]);
});

test("a colleague's save is never overwritten", async ({ page, open, api }) => {
  await create(api, zeroLoad("start"));
  await open(STUDIO);
  const { revision } = await api.get<Workflow>(WORKFLOW);
  await api.put(WORKFLOW, { revision, nodes: [zeroLoad("theirs")] });

  await addNode(page, "mine", "Zero-load");
  await expect(page.getByText("Not saved")).toBeVisible();
  await button(page, "Run").click();
  await button(page, "Reload and drop my edits").click();
  await expect(card(page, "mine")).toBeHidden();
  await addNode(page, "mine", "Zero-load", "theirs");
  expect(await savedOutline(page, api)).toEqual(["theirs<", "mine<theirs"]);
  expect(await api.get("/workspaces/shop/envs/dev/runs")).toEqual([]);
});

test("bad input in the wizard shows beside its field, and is kept", async ({ page, open, api }) => {
  await create(api);
  await open(STUDIO);
  await addNode(page, "load", "Batch sync");
  const wizard = await configure(page, "load");
  await button(wizard, "Next").click();
  await expect(field(wizard, "Read from")).toHaveAccessibleDescription(/No data source/);
  await field(wizard, "Read from").selectOption("files");
  await field(wizard, "File path").fill("/missing.csv");
  await expect(field(wizard, "File path")).toHaveAccessibleDescription(/404/);
  await field(wizard, "File path").fill("/orders.csv");
  await expect(wizard.getByText(/^Detected CSV/)).toBeVisible();
  await field(wizard, "Encoding").fill("UTF-9");
  await expect(field(wizard, "Encoding")).toHaveAccessibleDescription(/UTF-9/);

  await expectSaved(page);
  await page.reload();
  await hydrated(page);
  await expect(field(wizard, "Encoding")).toHaveValue("UTF-9");
  await field(wizard, "Encoding").fill("UTF-8");
  await expect(wizard.getByRole("cell")).toHaveText(["1", "first", "eu", "2", "second", "us"]);

  await nextStep(wizard, "Destination");
  await field(wizard, "Target table").selectOption("orders");
  await field(wizard, "Partition dt").fill("${bizdat}");
  await button(wizard, "Next").click();
  await expect(field(wizard, "Partition dt")).toHaveAccessibleDescription(/Did you mean bizdate/);
  await field(wizard, "Partition dt").fill("${bizdate}");

  await nextStep(wizard, "Mapping");
  await field(wizard, "Source for id").selectOption({ label: "Nothing" });
  await button(wizard, "Next").click();
  await expect(wizard.getByRole("alert")).toContainText("id is NOT NULL, and nothing fills it");
});

test("a mapping made by hand follows a changed source, and says so after a reload", async ({
  page,
  open,
  api,
  cli,
  files,
}) => {
  files.put("/moved.csv", "site,extra,id\nasia,x,7\n");
  await create(api, fileSync("load", "/orders.csv"));
  await open(`${STUDIO}?node=load&configure=mapping`);
  const wizard = page.getByRole("dialog");
  await expect(wizard.getByRole("cell", { name: "first" }).first()).toBeVisible();
  await field(wizard, "Source for note").selectOption({ label: "site · field 3" });
  await field(wizard, "Source for site").selectOption({ label: "A constant…" });
  await field(wizard, "Constant for site").pressSequentially("web ${bizdate}");
  await expect(wizard.getByRole("radio", { name: "By hand" })).toBeChecked();

  await button(wizard, "Source").click();
  await field(wizard, "File path").fill("/moved.csv");
  await button(wizard, "Close").click();
  await expectSaved(page);
  await page.reload();
  await hydrated(page);
  await button(page, "Review mapping").click();
  await expect(chosenSources(wizard)).toHaveText(["id · field 3", "site · field 1", "A constant…"]);
  await expect(wizard.getByRole("cell", { name: "asia" }).first()).toBeVisible();
  await nextStep(wizard, "Settings");
  await page.keyboard.press("Escape");
  await expect(button(page, "Review mapping")).toBeHidden();

  await field(page, "Business date").fill("2024-02-29");
  await actOn(page, "load", "Run this node");
  await expect(runState(page)).toHaveText("Succeeded");
  const rows = await cli.sql("shop", "SELECT * FROM orders");
  expect(rows).toEqual([{ id: 7, note: "asia", site: "web 20240229", dt: "20240229" }]);
});

test("a MySQL mapping flags a lossy type, and is stored as explicit lists", async ({
  page,
  open,
  api,
  cli,
  mysql,
}) => {
  await mysql.query("CREATE TABLE sales (code BIGINT, id BIGINT); INSERT INTO sales VALUES (5, 1)");
  await cli.addSource("shop", "db", mysql.url);
  await create(api, fileSync("load", "/orders.csv"));
  await open(STUDIO);
  const wizard = await configure(page, "load");
  await field(wizard, "Read from").selectOption("db");
  await field(wizard, "Table").selectOption("sales");
  await field(wizard, "Filter").fill("nothing > 1");
  await expect(field(wizard, "Filter")).toHaveAccessibleDescription(/nothing/);
  await field(wizard, "Filter").clear();
  await expect(wizard.getByRole("cell")).toHaveText(["5", "1"]);

  await button(wizard, "Mapping").click();
  await expect(chosenSources(wizard)).toHaveText([/^id/, "Nothing", "Nothing"]);
  await expect(wizard.getByText(/Not every bigint.* fits in id/)).toBeVisible();
  await choose(wizard, "By position");
  expect((await savedNodes(page, api))[0]?.task.job).toMatchObject({
    reader: { columns: ["code", "id"] },
    writer: { columns: ["id", "note"] },
  });
});

test("a failed node's log opens at its cause", async ({ page, open, api, files }) => {
  files.put("/bad.csv", "id,note,site\n1,fine,eu\n<b>12x</b>,bad,eu\n");
  await create(
    api,
    zeroLoad("start"),
    fileSync("load", "/bad.csv", "start"),
    zeroLoad("end", "load"),
  );
  await open(STUDIO);
  await button(page, "Run").click();
  await expect(runState(page)).toHaveText("Failed");
  await expect(card(page, "end")).toHaveAttribute("data-state", "skipped");
  const cause = log(page).locator("[data-level=error]");
  await expect(cause).toContainText("<b>12x</b>");
  await expect(cause).toBeInViewport({ ratio: 1 });
  await expect(log(page)).toContainText("Sync failed. The target is as it was.");

  await field(page, "Level").selectOption("Errors");
  await expect(log(page).locator(".log-line")).toHaveCount(1);
  await field(page, "Search the log").fill("no such words");
  await button(page, "Clear the filters").click();
  const downloading = page.waitForEvent("download");
  await button(page, "Download the log").click();
  const download = await downloading;
  expect(download.suggestedFilename()).toBe("load.log");
  expect(await readFile(await download.path(), "utf8")).toMatch(/ERROR .*\n.*12x[^]*Sync failed/);

  await open(STUDIO);
  await expect(card(page, "load")).toHaveAttribute("data-state", "failed");
  await runState(page).click();
  await expect(field(page, "Nodes").getByRole("button")).toHaveText(["start", "load", "end"]);
  await expect(cause).toContainText("12x");
});

test("an operator reads production's log without its row values", async ({
  page,
  open,
  api,
  cli,
  files,
  signIn,
}) => {
  files.put("/bad.csv", "12x\n");
  await api.post("/workspaces/shop/tables/orders/promotion");
  await cli.addSource("shop", "files", files.url, "prod");
  const read = { datasource: "files", fileName: "/bad.csv", column: [{ index: 0 }] };
  const write = { table: "orders", column: ["id"], partition: "dt=1", truncate: true };
  const steps = [
    { stepType: "httpfile", category: "reader", parameter: read },
    { stepType: "odps", category: "writer", parameter: write },
  ];
  const script = JSON.stringify({ type: "job", version: "2.0", steps });
  await api.post("/workspaces/shop/envs/prod/sync-runs", { script });
  await api.addMember("shop", "operator", ["operator"]);
  await signIn("operator");
  await open("/w/shop/prod/runs");
  await page.getByRole("link", { name: /^Sync to/ }).click();
  await expect(log(page)).toContainText("Row values are hidden");
  await expect(page.getByRole("main")).not.toContainText("12x");
});

test("rows are counted live without moving the focus, until Stop", async ({
  page,
  open,
  api,
  cli,
  files,
}) => {
  files.hold("/slow.csv", `id,note,site\n${"1,a line of the file,eu\n".repeat(400_000)}`);
  await create(api, fileSync("load", "/slow.csv"));
  await open(STUDIO);
  await button(page, "Run").click();
  await field(page, "Description").focus();
  await expect(card(page, "load")).toContainText(/\d,\d{3} rows/);
  await expect(field(page, "Description")).toBeFocused();
  await button(page, "Stop").click();
  await expect(runState(page)).toHaveText("Stopped");
  expect(await cli.sql("shop", "SELECT * FROM orders")).toEqual([]);
});

test("runs are listed live, filtered and paged", async ({ page, open, api }) => {
  await create(api, zeroLoad("start"));
  await api.post("/workspaces/shop/workflows", {
    name: "Broken",
    nodes: [fileSync("load", "/gone")],
  });
  await open("/w/shop/dev/runs");
  await expect(page.getByText("Nothing has run in development yet")).toBeVisible();
  await api.post("/workspaces/shop/workflows/Broken/runs");
  const rows = page.locator("tbody tr");
  await expect(rows).toHaveText([/Failed\s*Broken/]);
  for (let run = 0; run < 50; run++) await api.post(`${WORKFLOW}/runs`);
  await expect(rows.filter({ hasText: "Nightly load" })).toHaveCount(50);
  await button(page, "Older runs").click();
  await expect(rows).toHaveText([/Broken/]);

  await field(page, "State").selectOption("Failed");
  await expect(page).toHaveURL("/w/shop/dev/runs?state=failed");
  await field(page, "Workflow").selectOption("Nightly load");
  await page.reload();
  await expect(page.getByText("No runs match")).toBeVisible();
});

test("a viewer sees states, but edits nothing and reads no log", async ({
  page,
  open,
  api,
  signIn,
}) => {
  await create(api, zeroLoad("start"), fileSync("load", "/orders.csv", "start"));
  await api.post(`${WORKFLOW}/runs`);
  await api.addMember("shop", "viewer", ["viewer"]);
  await signIn("viewer");
  await open(STUDIO);
  await expect(card(page, "load")).toContainText("2 rows");
  await expect(log(page)).toContainText("needs the admin or developer role");
  for (const action of ["Run", "Add node", "New workflow"]) {
    await expect(button(page, action)).toBeDisabled();
  }
  await card(page, "load").dragTo(card(page, "start"), { steps: 4 });
  await page.keyboard.press("Delete");
  await expect(page.getByRole("dialog")).toBeHidden();
  const wizard = await configure(page, "load");
  await expect(field(wizard, "File path")).toHaveValue("/orders.csv");
  await expect(field(wizard, "File path")).toBeDisabled();
  await expect(page.getByText("Not saved")).toBeHidden();

  await open("/w/shop/prod/studio/Nightly%20load");
  await page.getByRole("link", { name: "Edit in development" }).click();
  await expect(page).toHaveURL(STUDIO);
});
