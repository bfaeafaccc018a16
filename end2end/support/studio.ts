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

/** The line between two cards. It has the class `inferred` if it is dashed. */
export function edge(page: Page, from: string, to: string): Locator {
  return page.locator(`[data-edge="${from}>${to}"]`);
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
  kind: "Zero-load" | "Batch sync" | "Database sync" | "SQL" | "Shell" | "Python",
  after = "Nothing",
): Promise<void> {
  await showCanvas(page);
  await button(page, "Add node").click();
  const dialog = page.getByRole("dialog");
  await field(dialog, "Name").fill(name);
  await choose(dialog, kind);
  await field(dialog, "Runs after").selectOption({ label: after });
  await button(dialog, "Add").click();
  await expect(card(page, name)).toBeVisible();
}

/** Drags from one card's port to another card. */
export function connect(page: Page, from: string, to: string): Promise<void> {
  return card(page, from).locator(".node-port").dragTo(card(page, to), { steps: 4 });
}

/** Goes to the canvas, opens a SQL node from there, and gives its editor. */
export async function openSql(page: Page, node: string): Promise<Locator> {
  await showCanvas(page);
  await card(page, node).dblclick();
  const pane = page.getByRole("region", { name: `SQL of ${node}`, exact: true });
  const editor = pane.getByRole("textbox", { name: "SQL" });
  await expect(editor).toBeVisible();
  return editor;
}

export async function showCanvas(page: Page): Promise<void> {
  await button(page, "Canvas").click();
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
