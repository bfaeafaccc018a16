// Finding and working Studio's parts.
import { type Locator, type Page, expect } from "@playwright/test";

export function button(scope: Page | Locator, name: string): Locator {
  return scope.getByRole("button", { name, exact: true });
}

export function field(scope: Page | Locator, label: string): Locator {
  return scope.getByLabel(label, { exact: true });
}

/** A node's card on the canvas. */
export function card(page: Page, node: string): Locator {
  return page.locator(`[data-node="${node}"]`);
}

export function log(page: Page): Locator {
  return page.getByRole("region", { name: "Log", exact: true });
}

export function runState(page: Page): Locator {
  return page.getByRole("status", { name: "Run state" });
}

export async function choose(scope: Page | Locator, name: string): Promise<void> {
  await scope.getByRole("radio", { name, exact: true }).click();
}

/** Picks an item of a node's menu. */
export async function actOn(page: Page, node: string, action: string): Promise<void> {
  await card(page, node).click({ button: "right" });
  await page.getByRole("menuitem", { name: action }).click();
}

export async function addNode(
  page: Page,
  name: string,
  kind: "Zero-load" | "Batch sync",
  after = "Nothing",
): Promise<void> {
  await button(page, "Add node").click();
  const dialog = page.getByRole("dialog");
  await field(dialog, "Name").fill(name);
  await choose(dialog, kind);
  await field(dialog, "Runs after").selectOption({ label: after });
  await button(dialog, "Add").click();
  await expect(card(page, name)).toBeVisible();
}

/** Opens a sync node's wizard. */
export async function configure(page: Page, node: string): Promise<Locator> {
  await card(page, node).dblclick();
  const wizard = page.getByRole("dialog", { name: `Configure ${node}` });
  await expect(wizard).toBeVisible();
  return wizard;
}

/** Presses Next, and waits for the step that should follow. */
export async function nextStep(wizard: Locator, step: string): Promise<void> {
  await button(wizard, "Next").click();
  await expect(wizard.locator("[aria-current=step]")).toContainText(step);
}

/** What fills each target column, in the wizard's Mapping step. */
export function chosenSources(wizard: Locator): Locator {
  return wizard.getByRole("table", { name: "Mapping" }).locator("option:checked");
}

export async function expectSaved(page: Page): Promise<void> {
  await expect(page.getByText("Saved", { exact: true }).first()).toBeVisible();
}
