import { randomBytes } from "node:crypto";

import { type Connection, createConnection, escapeId } from "mysql2/promise";

import { required } from "./environment";

/** A new database on the test MySQL server. Like the tutorial's, its name has a dash. */
export class MysqlDatabase {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly password: string;
  /** As `headrace source add` takes it. */
  readonly url: string;

  private constructor(
    private readonly connection: Connection,
    server: URL,
    readonly database: string,
  ) {
    this.host = server.hostname;
    this.port = Number(server.port || 3306);
    this.user = decodeURIComponent(server.username);
    this.password = decodeURIComponent(server.password);
    this.url = new URL(`/${database}`, server).href;
  }

  static async create(): Promise<MysqlDatabase> {
    const uri = required("HEADRACE_TEST_MYSQL_URL");
    const connection = await createConnection({
      uri,
      multipleStatements: true,
      dateStrings: true,
      // MySQL 8 signs in with an RSA key when there is no TLS, and this server is the tests' own.
      allowPublicKeyRetrieval: true,
    });
    const database = `shopping-db-${randomBytes(4).toString("hex")}`;
    const name = escapeId(database);
    await connection.query(`CREATE DATABASE ${name} CHARACTER SET utf8mb4; USE ${name}`);
    return new MysqlDatabase(connection, new URL(uri), database);
  }

  /** Runs statements, and gives the rows of a lone `SELECT`. */
  async query<Row = Record<string, unknown>>(sql: string): Promise<Row[]> {
    const [rows] = await this.connection.query(sql);
    return rows as Row[];
  }

  async insert(table: string, rows: (string | number | null)[][]): Promise<void> {
    await this.connection.query(`INSERT INTO ${escapeId(table)} VALUES ?`, [rows]);
  }

  /** Creates an account that can read this database and no more. It goes with the database. */
  async addReader(): Promise<{ user: string; password: string }> {
    const [user, password] = [this.database, randomBytes(12).toString("hex")];
    await this.connection.query(
      `CREATE USER ? IDENTIFIED BY ?; GRANT SELECT ON ${escapeId(this.database)}.* TO ?`,
      [user, password, user],
    );
    return { user, password };
  }

  async drop(): Promise<void> {
    await this.connection.query("DROP USER IF EXISTS ?", [this.database]);
    await this.connection.query(`DROP DATABASE ${escapeId(this.database)}`);
    await this.connection.end();
  }
}
