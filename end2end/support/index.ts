// Specs import `test` and `expect` from here. Each test gets a server of its own.
import { type BrowserContext, type Page, test as base, expect } from "@playwright/test";

import { Api } from "./api";
import { collectErrors, open, signIn } from "./browser";
import { Cli } from "./cli";
import { FileServer } from "./files";
import { MysqlDatabase } from "./mysql";
import { PostgresDatabase } from "./postgres";
import { Bucket } from "./s3";
import { Server, type ServerOptions } from "./server";

export { Api, type Env, type Role, passwordOf } from "./api";
export { expectToFit, hydrated, open, signIn } from "./browser";
export { ADMIN_PASSWORD } from "./server";
export { button, field } from "./studio";
export { Bucket, Cli, FileServer, MysqlDatabase, PostgresDatabase, Server, expect };

interface Fixtures {
  /** Set with `test.use({ serverOptions: { demo: true } })`. */
  serverOptions: ServerOptions;
  server: Server;
  /** The API, as the installation's admin. */
  api: Api;
  /** The command line, as the installation's admin. */
  cli: Cli;
  mysql: MysqlDatabase;
  postgres: PostgresDatabase;
  bucket: Bucket;
  files: FileServer;
  /** Signs `page` in, as `admin` unless told otherwise. */
  signIn: (user?: string, password?: string) => Promise<void>;
  /** Loads a path in `page`, and waits until it is interactive. */
  open: (path: string) => Promise<void>;
  /** A page in another browser, for a second user. The functions `signIn` and `open` take it. */
  otherPage: () => Promise<Page>;
  /** What the browsers logged as errors. Any that are left when the test ends fail it. */
  browserErrors: string[];
}

export const test = base.extend<Fixtures>({
  serverOptions: [{}, { option: true }],

  server: async ({ serverOptions }, use, info) => {
    const server = await Server.create(serverOptions);
    try {
      await server.start();
      await use(server);
      if (info.status !== info.expectedStatus) await info.attach("server", { body: server.log });
    } finally {
      await server.remove();
    }
  },

  baseURL: ({ server }, use) => use(server.url),
  api: async ({ server }, use) => use(await Api.logIn(server.url, "admin")),
  cli: ({ server, api }, use) => use(new Cli(server, api.token)),

  mysql: async ({}, use) => {
    const database = await MysqlDatabase.create();
    await use(database);
    await database.drop();
  },

  postgres: async ({}, use) => {
    const database = await PostgresDatabase.create();
    await use(database);
    await database.drop();
  },

  bucket: async ({}, use) => {
    const bucket = await Bucket.create();
    await use(bucket);
    await bucket.remove();
  },

  files: async ({}, use) => {
    const files = await FileServer.start();
    await use(files);
    await files.stop();
  },

  signIn: ({ page }, use) => use((user = "admin", password) => signIn(page, user, password)),
  open: ({ page }, use) => use((path) => open(page, path)),

  otherPage: async ({ browser, baseURL, browserErrors }, use) => {
    const contexts: BrowserContext[] = [];
    await use(async () => {
      const context = await browser.newContext({ baseURL });
      contexts.push(context);
      collectErrors(context, browserErrors);
      return context.newPage();
    });
    await Promise.all(contexts.map((context) => context.close()));
  },

  browserErrors: [
    async ({ context }, use) => {
      const errors: string[] = [];
      collectErrors(context, errors);
      await use(errors);
      expect(errors, "errors in the browser").toEqual([]);
    },
    { auto: true },
  ],
});
