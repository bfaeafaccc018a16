import { randomBytes } from "node:crypto";

import { AwsClient } from "aws4fetch";

import { required } from "./environment";

/** A new bucket on the test MinIO server. */
export class Bucket {
  readonly name = `exports-${randomBytes(4).toString("hex")}`;
  /** Such as `http://127.0.0.1:41234`. */
  readonly endpoint: string;
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  private readonly client: AwsClient;

  private constructor() {
    const server = new URL(required("HEADRACE_TEST_S3_URL"));
    this.endpoint = server.origin;
    this.accessKeyId = decodeURIComponent(server.username);
    this.secretAccessKey = decodeURIComponent(server.password);
    const { accessKeyId, secretAccessKey } = this;
    this.client = new AwsClient({ accessKeyId, secretAccessKey, service: "s3" });
  }

  static async create(): Promise<Bucket> {
    const bucket = new Bucket();
    await bucket.send("PUT", "");
    return bucket;
  }

  /** As `headrace source add` takes it. */
  get url(): string {
    const login = [this.accessKeyId, this.secretAccessKey].map(encodeURIComponent).join(":");
    return `s3://${login}@${this.name}?endpoint=${encodeURIComponent(this.endpoint)}`;
  }

  /** Stores `content` under a key such as `in/orders.csv`. */
  async put(key: string, content: string | Buffer): Promise<void> {
    await this.send("PUT", pathOf(key), { body: Buffer.from(content) });
  }

  async text(key: string): Promise<string> {
    return this.send("GET", pathOf(key));
  }

  async keys(): Promise<string[]> {
    const listing = await this.send("GET", "?list-type=2");
    return [...listing.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key = ""]) => key);
  }

  async remove(): Promise<void> {
    await this.send("DELETE", "", { headers: { "x-minio-force-delete": "true" } });
  }

  private async send(method: string, path: string, init: RequestInit = {}): Promise<string> {
    const url = `${this.endpoint}/${this.name}${path}`;
    const reply = await this.client.fetch(url, { ...init, method });
    if (!reply.ok) throw new Error(`${method} ${url}: ${reply.status} ${await reply.text()}`);
    return reply.text();
  }
}

function pathOf(key: string): string {
  return `/${key.split("/").map(encodeURIComponent).join("/")}`;
}
