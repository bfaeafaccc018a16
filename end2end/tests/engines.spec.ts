import { button, expect, field, test } from "../support";
import { Cluster } from "../support/ballista";
import { sqlNode } from "../support/drafts";
import { QUERY, result, run } from "../support/query";
import { expectSaved } from "../support/studio";

const cluster = new Cluster();
test.afterEach(() => cluster.stop());

test("a workspace and a node choose their engine", async ({
  page,
  open,
  signIn,
  api,
  cli,
  server,
}) => {
  await server.stop();
  await server.start([`--ballista=big=${await cluster.start(server.folder)}`]);
  await api.createWorkspace("shop");
  await cli.run(["sql", "CREATE TABLE orders AS SELECT 21 AS total"]);
  const nodes = [sqlNode("first", "SELECT 1")];
  await api.post("/workspaces/shop/workflows", { name: "nightly", nodes });
  await signIn();

  await open("/w/shop/dev/settings");
  await field(page, "Engine").selectOption("big");
  await button(page, "Save engine").click();
  await expect(page.getByText("Saved the engine.")).toBeVisible();

  await open(QUERY);
  await run(page, "SELECT sum(total) * 2 AS twice FROM orders");
  await expect(result(page, 1)).toContainText("42");
  await expect(result(page, 1)).toContainText("Ran on the cluster big.");

  await open("/w/shop/dev/studio/nightly?node=first");
  const engine = field(page, "SQL engine");
  await expect(engine.locator("option:checked")).toHaveText("The workspace's (big)");
  await engine.selectOption("embedded");
  await expectSaved(page);
  expect(await cli.run(["workflow", "export", "nightly"])).toContain('engine = "embedded"');
});
