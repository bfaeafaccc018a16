import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { type IncomingMessage, type Server, type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";

import Provider, { type Configuration } from "oidc-provider";

export const CLIENT = { id: "headrace", secret: "a secret: with + and /" };

// The package's own pages load fonts from the web.
const SIGN_IN_PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
<form><label>Login <input name="login"></label>
<button>Continue</button><button name="cancel" value="1">Cancel</button></form>`;

/** An OpenID Connect provider on a free loopback port, which believes any login. */
export class IdentityProvider {
  /** Each login's groups. */
  readonly groups = new Map<string, string[]>();
  readonly issuer: string;
  private readonly provider: Provider;

  private constructor(
    private readonly server: Server,
    redirectUri: string,
  ) {
    // By this name it is another site than the console, as a real one is.
    this.issuer = `http://localhost:${(server.address() as AddressInfo).port}`;
    this.provider = new Provider(this.issuer, this.configuration(redirectUri));
    const standard = this.provider.callback();
    server.on("request", (request, response) => {
      const asksUser = request.url?.startsWith("/interaction/");
      void (asksUser ? this.interact(request, response) : standard(request, response));
    });
  }

  static async start(redirectUri: string): Promise<IdentityProvider> {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    return new IdentityProvider(server, redirectUri);
  }

  async stop(): Promise<void> {
    this.server.closeAllConnections();
    await once(this.server.close(), "close");
  }

  private configuration(redirectUri: string): Configuration {
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    return {
      clients: [
        { client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: [redirectUri] },
      ],
      jwks: { keys: [privateKey.export({ format: "jwk" })] },
      cookies: { keys: [randomUUID()] },
      claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      renderError: (context, error) => void (context.body = error),
      findAccount: (_, sub) => ({
        accountId: sub,
        claims: () => ({ sub, preferred_username: sub, groups: this.groups.get(sub) ?? [] }),
      }),
    };
  }

  private async interact(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const form = new URL(request.url ?? "", this.issuer).searchParams;
    const accountId = form.get("login");
    if (accountId === null) {
      response.writeHead(200, { "content-type": "text/html" }).end(SIGN_IN_PAGE);
    } else if (form.has("cancel")) {
      await this.provider.interactionFinished(request, response, { error: "access_denied" });
    } else {
      const grant = new this.provider.Grant({ accountId, clientId: CLIENT.id });
      grant.addOIDCScope("openid profile groups");
      const result = { login: { accountId }, consent: { grantId: await grant.save() } };
      await this.provider.interactionFinished(request, response, result);
    }
  }
}
