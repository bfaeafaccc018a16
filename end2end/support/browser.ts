import { type BrowserContext, type ConsoleMessage, type Page, expect } from "@playwright/test";

import { CSRF_HEADER, passwordOf } from "./api";

/** Waits until the console's WebAssembly has taken the page over, and so hears clicks. */
export async function hydrated(page: Page): Promise<void> {
  await page.locator("body[data-hydrated]").waitFor({ state: "attached", timeout: 120_000 });
}

export async function open(page: Page, path: string): Promise<void> {
  await page.goto(path);
  await hydrated(page);
}

/** Gives the page's browser a session, without the sign-in form. */
export async function signIn(page: Page, user: string, password = passwordOf(user)): Promise<void> {
  // Signing in ends the earlier session, at which an open page would leave for the sign-in form
  // by itself, and cut the test's next navigation short.
  await page.goto("about:blank");
  const data = { user, password };
  await expect(await page.request.post("/api/session", { data, headers: CSRF_HEADER })).toBeOK();
}

/** Checks that nothing makes the page scroll sideways. */
export async function expectToFit(page: Page): Promise<void> {
  const overflow = await page.getByRole("main").evaluate((main) => {
    const root = main.ownerDocument.documentElement;
    return [main, root].map((box) => box.scrollWidth - box.clientWidth);
  });
  expect(overflow, page.url()).toEqual([0, 0]);
}

/** Adds each console error and uncaught exception of a browser to `errors`. */
export function collectErrors(context: BrowserContext, errors: string[]): void {
  context.on("weberror", (event) => errors.push(event.error().stack ?? event.error().message));
  context.on("console", (message) => {
    if (message.type() === "error" && !isRefusalNotice(message)) {
      errors.push(`${message.text()} (${message.location().url})`);
    }
  });
}

/** Chromium logs each 4xx reply. The API and pages refuse on purpose; a missing asset is a fault. */
function isRefusalNotice(message: ConsoleMessage): boolean {
  if (!/^Failed to load resource: .* status of 4\d\d/.test(message.text())) return false;
  const { pathname } = new URL(message.location().url);
  return pathname.startsWith("/api/") || !/\.(css|ico|js|png|svg|wasm|woff2?)$/.test(pathname);
}
