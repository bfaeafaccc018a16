import { button, expect, expectToFit, field, test } from "../support";
import { sqlNode } from "../support/drafts";
import { expectSaved } from "../support/studio";
import { Worker } from "../support/worker";

test("a group is made and chosen, and its queue waits for a worker", async ({
  page,
  open,
  signIn,
  api,
  cli,
  server,
}) => {
  await api.createWorkspace("shop");
  const nodes = [sqlNode("first", "SELECT 1")];
  await api.post("/workspaces/shop/workflows", { name: "nightly", nodes });
  await signIn();
  await open("/admin/groups");
  await expect(page.getByRole("region", { name: "default" })).toContainText("Server");
  await button(page, "New group").click();
  await field(page, "Name").fill("east side");
  await page.getByRole("checkbox", { name: "shop" }).check();
  await button(page, "Create group").click();
  await expect(page.getByRole("dialog")).toContainText("can't be a resource group's name");
  await field(page, "Name").fill("east");
  await button(page, "Create group").click();
  const east = page.getByRole("region", { name: "east" });
  await expect(east).toContainText("Open to shop.");
  await button(east, "Add workers").click();
  await field(page, "Token name").fill("rack");
  await button(page, "Create token").click();
  const token = await page.locator(".fresh-token code").innerText();

  await open("/w/shop/dev/studio/nightly?node=first");
  await field(page, "Resource group").selectOption("east");
  await expect(page.getByText("It has no worker now")).toBeVisible();
  await expectSaved(page);
  const run = cli.run(["workflow", "run", "nightly"]);

  await open("/admin/groups");
  await expect(east).toContainText("No worker is there for 1 queued job.");
  const worker = await Worker.start(server, token, ["--group=east", "--name=rack-1", "--slots=3"]);
  try {
    await run;
    await expect(east.getByRole("row", { name: /rack-1/ })).toContainText(/Active\s*0 of 3/);
    await expect(east).toContainText(/Queued\s*0/);
    await expectToFit(page);
  } finally {
    await worker.stop();
  }
  await expect(east).toContainText("No worker has joined.");
});
