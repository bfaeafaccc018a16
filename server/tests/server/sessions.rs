//! Cookies: where they work, and what they can't be used for.

use headrace_api::{
    Endpoint,
    account::{GetMe, SignIn, SignOut},
    endpoint::{Call, Method, placeholders},
    endpoints,
    workspace::{CreateWorkspace, ListWorkspaces},
};
use reqwest::header::{CONTENT_SECURITY_POLICY, LOCATION, ORIGIN};

use crate::support::{Browser, Server, Shop, Store, assert_mentions, password_of};

on_both_stores!(a_session_outlives_a_restart_and_ends_on_signing_out);

async fn a_session_outlives_a_restart_and_ends_on_signing_out(store: Store) {
    let mut server = Server::start(store).await;
    let browser = Browser::sign_in(&server, "admin").await;
    assert_mentions(&browser.cookie, &["HttpOnly", "SameSite="]);
    server.kill();
    server.start_again().await;
    let browser = browser.at(&server);
    assert_eq!(browser.status(GetMe {}).await, 200);
    assert_eq!(browser.status(SignOut {}).await, 200);
    assert_eq!(browser.status(GetMe {}).await, 401);
}

#[tokio::test]
async fn another_site_cannot_make_a_change_with_the_cookie() {
    let Shop { server, admin, .. } = Shop::open(Store::Sqlite).await;
    let browser = Browser::sign_in(&server, "admin").await;
    let mut calls = Vec::new();
    for endpoint in endpoints().iter().filter(|endpoint| endpoint.method != Method::Get) {
        let fill = |path: String, name| {
            path.replace(&format!("{{{name}}}"), if name == "env" { "dev" } else { "shop" })
        };
        let target = placeholders(endpoint.path).fold(endpoint.path.into(), fill);
        // These take a password, a lease or a worker's token, and never the cookie.
        let is_for_programs =
            ["/api/runner/", "/api/worker/"].iter().any(|it| target.starts_with(it));
        if endpoint.name != "LogIn" && !is_for_programs {
            calls.push(Call { method: endpoint.method, target, body: None });
        }
    }
    let create =
        CreateWorkspace { name: "depot".into(), description: String::new(), timezone: None };
    let sign_in = SignIn { user: "admin".into(), password: password_of("admin").into() };
    for call in calls.into_iter().chain([create.encode(), sign_in.encode()]) {
        for request in [
            browser.bare_request(call.clone()),
            browser.request(call.clone()).header(ORIGIN, "https://elsewhere.example"),
            browser.request(call.clone()).header(ORIGIN, "null"),
            browser.request(call.clone()).header("sec-fetch-site", "same-site"),
        ] {
            assert_eq!(request.send().await.unwrap().status(), 403, "{call:?}");
        }
    }
    assert_eq!(admin.call(ListWorkspaces {}).await.len(), 1);
    let own = browser.request(create.encode()).header(ORIGIN, &server.url).send().await.unwrap();
    assert_eq!(own.status(), 200);

    let read = browser.bare_request(GetMe {}.encode()).header(ORIGIN, "https://elsewhere.example");
    assert!(!read.send().await.unwrap().headers().contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn a_page_holds_data_only_for_those_who_may_see_it() {
    let Shop { server, admin, .. } = Shop::open(Store::Sqlite).await;
    admin.create_table("CREATE TABLE plans (launch_date DATE)").await;
    admin.add_user(&server, "neighbour").await;
    let page = "/w/shop/dev/catalog/plans";

    let reply = Browser::sign_in(&server, "admin").await.get(page).await;
    let policy = reply.headers()[CONTENT_SECURITY_POLICY].to_str().unwrap().to_owned();
    let scripts = policy.split(';').find(|directive| directive.contains("script-src")).unwrap();
    assert!(!scripts.contains("'unsafe-inline'") && !scripts.contains("'unsafe-eval'"), "{policy}");
    assert_mentions(&policy, &["frame-ancestors 'none'"]);
    assert_mentions(reply.text().await.unwrap(), &["launch_date"]);

    let reply = Browser::signed_out(&server).get(page).await;
    assert!(reply.status().is_redirection(), "{}", reply.status());
    assert!(reply.headers()[LOCATION].to_str().unwrap().starts_with("/login"));
    assert!(!reply.text().await.unwrap().contains("launch_date"));
    assert!(!Browser::sign_in(&server, "neighbour").await.text(page).await.contains("launch_date"));
}
