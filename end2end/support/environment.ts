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
  const path =
    process.env.HEADRACE_TEST_CHROMIUM ||
    folders.map((folder) => join(folder, "chromium")).find((file) => existsSync(file));
  if (!path) throw new Error("Install `chromium`, or name a browser in HEADRACE_TEST_CHROMIUM.");
  return path;
}
