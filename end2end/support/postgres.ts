import { randomBytes } from "node:crypto";

import { Client, type QueryResultRow, escapeIdentifier } from "pg";

import { required } from "./environment";

async function runOnServer(sql: string): Promise<void> {
  const client = new Client(required("HEADRACE_TEST_POSTGRES_URL"));
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

/** A new database on the test PostgreSQL server. */
export class PostgresDatabase {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly password: string;
  /** As `headrace source add` takes it. */
  readonly url: string;
  private readonly client: Client;

  private constructor(readonly database: string) {
    const server = new URL(required("HEADRACE_TEST_POSTGRES_URL"));
    this.host = server.hostname;
    this.port = Number(server.port || 5432);
    this.user = decodeURIComponent(server.username);
    this.password = decodeURIComponent(server.password);
    this.url = new URL(`/${database}`, server).href;
    this.client = new Client(this.url);
  }

  static async create(): Promise<PostgresDatabase> {
    const created = new PostgresDatabase(`reports_${randomBytes(4).toString("hex")}`);
    await runOnServer(`CREATE DATABASE ${escapeIdentifier(created.database)}`);
    await created.client.connect();
    return created;
  }

  /** Runs statements, and gives the rows of a lone `SELECT`. */
  async query<Row extends QueryResultRow = Record<string, unknown>>(sql: string): Promise<Row[]> {
    return (await this.client.query<Row>(sql)).rows;
  }

  async drop(): Promise<void> {
    await this.client.end();
    await runOnServer(`DROP DATABASE ${escapeIdentifier(this.database)} WITH (FORCE)`);
  }
}
