//! Serving behind a TLS proxy.

use headrace_api::{
    Endpoint,
    account::{GetMe, SignIn},
    endpoint::{CSRF_HEADER, Call},
    workspace::CreateWorkspace,
};
use reqwest::{
    Client, RequestBuilder,
    header::{ACCEPT, COOKIE, ORIGIN, SET_COOKIE},
};

use super::tls_proxy::{PROXY_ADDRESS, TlsProxy};
use crate::support::{Launch, Server, assert_mentions, password_of};

fn request(client: &Client, url: &str, call: Call) -> RequestBuilder {
    let method = call.method.as_str().parse().unwrap();
    let request = client.request(method, format!("{url}{}", call.target));
    request.header(CSRF_HEADER, "1").body(call.body.unwrap_or_default())
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn cookies_origins_and_addresses_are_the_browsers_own() {
    let folder = tempfile::tempdir().unwrap();
    let mut proxy = TlsProxy::listen(folder.path()).await;
    let arguments = ["--public-url", &proxy.url, "--trusted-proxy", PROXY_ADDRESS];
    let arguments = arguments.map(String::from).into();
    let server = Server::launch(Launch { arguments, ..Launch::default() }).await;
    proxy.pass_to(server.url.clone());
    let (url, [owner, typist]) =
        (&proxy.url, ["127.0.0.2", "127.0.0.3"].map(|it| proxy.client_at(it)));
    let sign_in =
        |password: &str| SignIn { user: "admin".into(), password: password.into() }.encode();
    let right = || sign_in(&password_of("admin"));

    let reply = request(&owner, url, right()).header(ORIGIN, url).send().await.unwrap();
    let cookie = reply.headers()[SET_COOKIE].to_str().unwrap();
    assert_mentions(cookie, &["; Secure", "HttpOnly"]);
    let cookie = cookie.split(';').next().unwrap();
    let create =
        CreateWorkspace { name: "shop".into(), description: String::new(), timezone: None };
    let plain = url.replace("https", "http");
    for (origin, expected) in [("https://elsewhere.example", 403), (&plain, 403), (url, 200)] {
        let create = request(&owner, url, create.encode()).header(COOKIE, cookie);
        assert_eq!(status(create.header(ORIGIN, origin)).await, expected, "{origin}");
    }
    let watch = request(&owner, url, GetMe {}.encode()).header(ACCEPT, "text/event-stream");
    let event = watch.header(COOKIE, cookie).send().await.unwrap().chunk().await.unwrap().unwrap();
    assert_mentions(String::from_utf8_lossy(&event), &["data: ", "admin"]);

    // Wrong passwords slow the one who typed them, whatever address that client gives for itself.
    let as_owner = |request: RequestBuilder| request.header("x-forwarded-for", "127.0.0.2");
    for _ in 0..5 {
        assert_eq!(status(as_owner(request(&typist, url, sign_in("wrong")))).await, 401);
    }
    for url in [url, &server.url] {
        assert_eq!(status(as_owner(request(&typist, url, right()))).await, 429, "{url}");
    }
    assert_eq!(status(request(&owner, url, right())).await, 200);
}
