import { button, expect, expectToFit, field, test } from "../support";
import { section } from "../support/nodes";
import { addNode, card, expectSaved, log, runState } from "../support/studio";
import { Worker } from "../support/worker";

test("a shell node is written, given arguments, and run on a worker", async ({
  page,
  open,
  signIn,
  api,
  server,
}) => {
  await api.createWorkspace("shop");
  await api.post("/workspaces/shop/workflows", { name: "nightly", nodes: [] });
  await signIn();
  await open("/w/shop/dev/studio/nightly");
  await addNode(page, "greet", "Shell");
  await field(await section(page, "Parameters"), "Arguments").pressSequentially("two words\nb");
  await card(page, "greet").dblclick();
  const editor = page.getByRole("textbox", { name: "Script", exact: true });
  await editor.fill('if true; then echo "<b>$1</b> in $HEADRACE_ENV, of $#"; fi');
  await expect(editor.locator(".sql-keyword").first()).toHaveText("if");
  await expectSaved(page);
  await expectToFit(page);

  const { secret } = await api.post<{ secret: string }>("/groups/default/tokens", { name: "rack" });
  const worker = await Worker.start(server, secret, ["--group=default", "--allow-scripts"]);
  try {
    await button(page, "Run node").click();
    await expect(runState(page)).toContainText("Succeeded");
    await expect(log(page)).toContainText("<b>two words</b> in dev, of 2");
  } finally {
    await worker.stop();
  }
});
