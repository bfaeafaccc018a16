import { once } from "node:events";
import { type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";

/** Serves files from memory over HTTP. Any other path is a 404. */
export class FileServer {
  private readonly replies = new Map<string, (response: ServerResponse) => void>();
  private readonly server = createServer((request, response) => {
    const reply = this.replies.get(new URL(request.url ?? "/", this.url).pathname);
    if (reply) reply(response);
    else response.writeHead(404).end();
  });

  static async start(): Promise<FileServer> {
    const files = new FileServer();
    await once(files.server.listen(0, "127.0.0.1"), "listening");
    return files;
  }

  /** Such as `http://127.0.0.1:41234`. */
  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Serves `content` at a path such as `/user_log.txt`. */
  put(path: string, content: string | Buffer): void {
    this.replies.set(path, (response) => response.end(content));
  }

  /** Serves `start`, and holds each download open until the function returned sends the rest. */
  hold(path: string, start: string): (rest?: string) => void {
    const held: ServerResponse[] = [];
    this.replies.set(path, (response) => {
      response.write(start);
      held.push(response);
    });
    return (rest = "") => {
      this.put(path, start + rest);
      for (const response of held) response.end(rest);
    };
  }

  async stop(): Promise<void> {
    const closed = once(this.server.close(), "close");
    this.server.closeAllConnections();
    await closed;
  }
}
