import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { required } from "./environment";
import type { Server } from "./server";

const WITHOUT_FOLDER = 'mount -t tmpfs none "$0" && exec unshare --map-user=1 --map-group=1 "$@"';

/** A `headrace worker`, with a work folder of its own. */
export class Worker {
  private constructor(
    private readonly child: ChildProcess,
    private readonly folder: string,
  ) {}

  static async start(server: Server, token: string, options: string[]): Promise<Worker> {
    const folder = await mkdtemp(join(tmpdir(), "headrace-worker-"));
    const args = ["worker", "--server", server.url, "--work-dir", folder, ...options];
    const env = { HEADRACE_WORKER_TOKEN: token };
    const stdio: ["ignore", "ignore", "inherit"] = ["ignore", "ignore", "inherit"];
    // Root's scripts run as another user. Anyone else's need the server's data hidden from them.
    const hides = options.includes("--allow-scripts") && process.getuid?.() !== 0;
    const wrapper = hides ? ["-Urm", "sh", "-c", WITHOUT_FOLDER, server.dataDir] : [];
    const program = required("HEADRACE_BIN");
    const child = hides
      ? spawn("unshare", [...wrapper, program, ...args], { env, stdio })
      : spawn(program, args, { env, stdio });
    return new Worker(child, folder);
  }

  /** Waits until it has drained. */
  async stop(): Promise<void> {
    if (this.child.exitCode === null && this.child.signalCode === null) {
      const exited = once(this.child, "exit");
      this.child.kill("SIGTERM");
      await exited;
    }
    await rm(this.folder, { recursive: true, force: true, maxRetries: 10 });
  }
}
