//! An API's secrets reach it, and nobody else.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use headrace_api::{connector::ConnectorReader, sync::Reader};
use headrace_connect::{Source, registry};
use headrace_testkit::{HttpMock, Reply};
use serde_json::json;

use crate::{rest_support::*, support::*};

/// The field that the connection test finds fault with.
async fn fault(source: &dyn Source) -> Option<String> {
    let checks = source.test().await;
    assert!(!format!("{checks:?}").contains("canary"), "{checks:?}");
    checks.last().unwrap().problem.as_ref().map(|problem| problem.field.clone().unwrap())
}

#[tokio::test]
async fn each_login_is_sent_as_its_kind_asks() {
    let mock = HttpMock::start();
    let url = |login: &str| {
        format!("rest+{}/v1?key=canary", mock.url().replace("//", &format!("//{login}")))
    };
    let in_header = json!({"login": "token", "token": "canary", "token_header": "X-Key"});
    for (login, mut settings, header, value, field) in [
        (":canary%2F@", json!({}), "authorization", "Bearer canary/", "token"),
        ("ann:canary@", json!({}), "authorization", "Basic YW5uOmNhbmFyeQ==", "password"),
        ("", in_header, "x-key", "canary", "token"),
        ("", json!({"headers": "Accept: canary"}), "accept", "canary", "login"),
    ] {
        settings["test_path"] = "/me".into();
        let source = api_at(&url(login), settings);
        mock.reply("/v1/me", Reply::Status(401));
        assert_eq!(fault(&*source).await.as_deref(), Some(field));
        mock.file("/v1/me", "{}");
        assert_eq!(fault(&*source).await, None);
        let request = mock.requests().pop().unwrap();
        assert_eq!((&*request.headers[header], &*request.target), (value, "/v1/me?key=canary"));
    }
    for login in ["ann:canary@", "canary@", "canary:x@", "ann:12/canary@", "a/canary:@"] {
        assert!(!format!("{:?}", registry::from_url(&url(login))).contains("canary"), "{login}");
    }
    let problem = Reader::Connector(list("/orders?api_key=canary", json!({}))).check().unwrap_err();
    assert!(problem.message.contains("is a secret") && !problem.to_string().contains("canary"));
}

#[tokio::test]
async fn oauth2_gets_another_token_when_one_is_revoked() {
    let (mock, issued) = (HttpMock::start(), Arc::new(AtomicUsize::new(0)));
    let counter = issued.clone();
    mock.serve("/token", move |request| {
        let in_header =
            request.headers.get("authorization").is_some_and(|it| it == "Basic YXBwOnMlM0ElMkI=");
        let form = request.body.strip_prefix("grant_type=client_credentials&scope=a+b");
        if request.method != "POST"
            || form != Some(if in_header { "" } else { "&client_id=app&client_secret=s%3A%2B" })
        {
            let body = json!({"error": "invalid_client", "error_description": "canary"});
            return Reply::Full(401, Vec::new(), body.to_string().into());
        }
        ok(json!({"access_token": counter.fetch_add(1, Relaxed).to_string(), "expires_in": 3600}))
    });
    mock.serve("/orders", |request| {
        let start = number(request, "offset");
        let is_valid =
            request.headers["authorization"] == if start < 12 { "Bearer 0" } else { "Bearer 1" };
        if is_valid { ok(from(start)) } else { Reply::Status(401) }
    });
    let source = |secret: &str, client_login: &str| {
        let settings = json!({
            "login": "oauth2", "token_url": mock.url() + "/token", "scope": "a b",
            "client_id": "app", "client_secret": secret, "client_login": client_login,
        });
        api(&mock, settings)
    };
    let orders = || list("/orders", json!({"paging": "offset"}));
    for client_login in ["header", "form"] {
        assert_eq!(ids(&*source("s:+", client_login), orders()).await, Ok(all_ids()));
        assert_eq!(issued.swap(0, Relaxed), 2);
    }
    assert_eq!(fault(&*source("canary", "header")).await.as_deref(), Some("client_secret"));
    assert_refused(ids(&*source("canary", "form"), orders()).await, "source", "`invalid_client`");
    mock.reply("/orders", Reply::Status(401));
    assert_refused(ids(&*source("s:+", "header"), orders()).await, "source", "401");
    assert_eq!(issued.load(Relaxed), 2, "one more token is tried, and no more");
}

#[tokio::test]
async fn no_link_redirect_or_parameter_takes_a_secret_elsewhere() {
    let (mock, other) = (HttpMock::start(), HttpMock::start());
    let secrets =
        json!({"login": "token", "token": "canary", "headers": "X-A: canary", "query": "k=canary"});
    let source = api_at(&format!("rest+{}/v1", mock.url()), secrets);
    let orders = async || ids(&*source, list("/orders", json!({}))).await;

    mock.reply("/v1/orders", ok(json!({"data": from(0), "next": other.url() + "/more?k=canary"})));
    let problem = orders().await.unwrap_err();
    assert!(
        problem.message.contains("not the data source's origin")
            && !problem.to_string().contains("canary")
    );
    assert!(other.requests().is_empty());

    mock.reply("/v1/orders", Reply::Redirect(other.url() + "/export?k=canary"));
    other.reply("/export", ok(from(0)));
    assert_eq!(orders().await, Ok(vec![0, 1, 2, 3]));
    other.reply("/export", ok(json!({"data": from(0), "next": mock.url() + "/v1/admin"})));
    assert_refused(orders().await, "settings.paging", "not the data source's origin");
    assert!(!format!("{:?}", other.requests()).contains("canary"));

    let with = |path, value: &str| ConnectorReader {
        params: [("day".into(), value.into())].into(),
        ..list(path, json!({}))
    };
    assert_refused(ids(&*source, with("/${day}/x", "..")).await, "table", "leads outside");
    assert_refused(ids(&*source, with("/${day}?d=${day}", "a&b=/? #")).await, "table", "404");
    let escaped = "a%26b%3D%2F%3F%20%23";
    assert_eq!(
        mock.requests().pop().unwrap().target,
        format!("/v1/{escaped}?d={escaped}&k=canary")
    );
}
