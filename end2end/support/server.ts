import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { expect } from "@playwright/test";

import { passwordOf } from "./api";
import { required } from "./environment";

export const ADMIN_PASSWORD = passwordOf("admin");

export interface ServerOptions {
  /** Starts without an admin, so that the server prints its set-up link. */
  needsSetup?: boolean;
  /** Starts with the sample workspace. */
  demo?: boolean;
}

/** A `headrace serve` on a free port, with a data directory of its own. */
export class Server {
  /** Such as `http://127.0.0.1:41234`. */
  url = "";
  /** All that the server has printed. */
  log = "";
  readonly dataDir: string;
  private child?: ChildProcess;

  private constructor(
    /** A temporary folder that goes with the server. */
    readonly folder: string,
    private readonly options: ServerOptions,
  ) {
    this.dataDir = join(folder, "data");
  }

  static async create(options: ServerOptions): Promise<Server> {
    return new Server(await mkdtemp(join(tmpdir(), "headrace-")), options);
  }

  /** Starts the server. After `stop`, it comes back at the same address with the same data. */
  async start(options: string[] = []): Promise<void> {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const args = ["serve", "--data", this.dataDir, "--listen", listen, ...options];
    if (this.options.demo) args.push("--demo");
    const env = this.options.needsSetup ? {} : { HEADRACE_ADMIN_PASSWORD: ADMIN_PASSWORD };
    const earlier = this.log.length;
    this.child = spawn(required("HEADRACE_BIN"), args, {
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.child.stderr?.setEncoding("utf8").on("data", (text: string) => (this.log += text));
    this.url = await this.printed(/Headrace is ready at (http:\S+)\s/, earlier);
  }

  /** The one-time link of a server started with `needsSetup`. */
  setupLink(): Promise<string> {
    return this.printed(/(http:\S+\/setup\?code=\S+)\s/, 0);
  }

  async stop(): Promise<void> {
    if (this.child && this.isRunning()) {
      const exited = once(this.child, "exit");
      this.child.kill("SIGKILL");
      await exited;
    }
  }

  async remove(): Promise<void> {
    await this.stop();
    // Runners outlive their server by a moment.
    await rm(this.folder, { recursive: true, force: true, maxRetries: 10 });
  }

  private isRunning(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  private async printed(pattern: RegExp, from: number): Promise<string> {
    const find = (): string | undefined => pattern.exec(this.log.slice(from))?.[1];
    const isSettled = (): boolean => find() !== undefined || !this.isRunning();
    await expect.poll(isSettled, { timeout: 120_000, intervals: [25] }).toBe(true);
    const found = find();
    if (found === undefined) throw new Error(`The server ended:\n${this.log}`);
    return found;
  }
}
