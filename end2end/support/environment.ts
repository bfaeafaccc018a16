import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** A variable that `./x e2e` sets. */
export function required(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run the browser tests with ./x e2e.`);
  return value;
}

export function chromiumPath(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  // The shell has no window of its own to draw, and so is quicker.
  const files = ["chromium-headless-shell", "chromium"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const path = process.env.HEADRACE_TEST_CHROMIUM || files.find((file) => existsSync(file));
  if (!path) throw new Error("Install `chromium`, or name a browser in HEADRACE_TEST_CHROMIUM.");
  return path;
}
