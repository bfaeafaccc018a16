import { execFile } from "node:child_process";
import { promisify } from "node:util";

import type { Env } from "./api";
import { required } from "./environment";
import type { Server } from "./server";

/** Runs the `headrace` command against a server. A failure throws, with what it printed. */
export class Cli {
  constructor(
    private readonly server: Server,
    private readonly token: string,
  ) {}

  /** Gives the standard output. */
  async run(args: string[], stdin = ""): Promise<string> {
    const env = {
      HEADRACE_URL: this.server.url,
      HEADRACE_TOKEN: this.token,
      HEADRACE_CONFIG_DIR: this.server.folder,
    };
    const running = promisify(execFile)(required("HEADRACE_BIN"), args, { env, maxBuffer: 1e8 });
    if (stdin) running.child.stdin?.write(stdin);
    running.child.stdin?.end();
    return (await running).stdout;
  }

  /** The rows of a script's last result. */
  async sql(workspace: string, sql: string, env: Env = "dev"): Promise<Record<string, unknown>[]> {
    const args = ["sql", sql, "--format", "json", "--workspace", workspace, "--env", env];
    return JSON.parse((await this.run(args)) || "[]") as Record<string, unknown>[];
  }

  async addSource(workspace: string, name: string, url: string, env: Env = "dev"): Promise<void> {
    await this.run(["source", "add", name, url, "--workspace", workspace, "--env", env]);
  }
}
