import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";

import { expect } from "@playwright/test";

import { required } from "./environment";

/** A Ballista scheduler with one executor. */
export class Cluster {
  private readonly children: ChildProcess[] = [];

  /** Gives the scheduler's address. */
  async start(folder: string): Promise<string> {
    const address = await this.launch(["scheduler", "--listen", "127.0.0.1:0"]);
    await this.launch(["executor", "--scheduler", address, "--work", folder]);
    return address;
  }

  async stop(): Promise<void> {
    for (const child of this.children.filter((it) => it.exitCode === null)) {
      const exited = once(child, "exit");
      child.kill("SIGKILL");
      await exited;
    }
  }

  private async launch(args: string[]): Promise<string> {
    const child = spawn(required("HEADRACE_BIN"), ["ballista", ...args], { env: {} });
    this.children.push(child);
    let log = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => (log += text));
    const ready = /is ready at (\S+)\n/;
    await expect.poll(() => log).toMatch(ready);
    return ready.exec(log)?.[1] ?? "";
  }
}
