//! Files between servers and jobs, by each way that they can travel.

mod leases;
mod travels;

use headrace_testkit::HttpMock;
use headrace_warehouse::depot::object_store::{
    aws::{AwsAuthorizer, AwsCredential},
    client::HttpRequest,
};

use crate::support::{Launch, Server, Shop, assert_mentions, bucket::TestBucket};

async fn shop_with(launch: Launch) -> Shop {
    let mut server = Server::unstarted(launch).await;
    server.start_again().await;
    Shop::on(server).await
}

#[tokio::test]
async fn a_worker_reaches_a_local_warehouse_through_the_server() {
    let shop = shop_with(Launch { on_disk: true, ..Launch::default() }).await;
    travels::a_workers_jobs_have_all_their_files(&shop).await;
    travels::a_workers_files_are_like_the_servers_own(&shop).await;
    leases::a_lease_opens_only_its_own(&shop, false).await;
}

#[tokio::test]
async fn jobs_reach_a_bucket_with_keys_that_are_renewed() {
    // Each set of keys is due for renewal at once.
    let variables = vec![("HEADRACE_TEST_KEY_SECONDS", "0".into())];
    let shop = shop_with(Launch { on_bucket: true, variables, ..Launch::default() }).await;
    shop.load("first", 0..3).await;
    // For the first keys, and for those that signed the one upload.
    assert_eq!(requests(&shop, "POST", "/api/runner/folder-keys").await, 2);
    assert_eq!(requests(&shop, "PUT", "/api/runner/bytes/{file}").await, 0);
    travels::a_workers_jobs_have_all_their_files(&shop).await;
    leases::a_lease_opens_only_its_own(&shop, true).await;
}

#[tokio::test]
async fn without_keys_a_bucket_is_reached_through_the_server() {
    let arguments = vec!["--s3-through-server".into()];
    let mut shop = shop_with(Launch { on_bucket: true, arguments, ..Launch::default() }).await;
    leases::a_lease_opens_only_its_own(&shop, false).await;
    travels::results_and_uploads_live_in_the_bucket_until_they_expire(&mut shop).await;
}

#[tokio::test]
async fn a_service_whose_keys_open_the_whole_bucket_is_refused() {
    let server = Server::unstarted(Launch { on_bucket: true, ..Launch::default() }).await;
    let careless = HttpMock::start();
    careless.file("/", keys_without_policy(server.bucket()).await);
    let serve = ["serve", "--listen", "127.0.0.1:0", "--s3-sts-endpoint", &careless.url()];
    let refusal = server.offline(&serve, 1).await;
    assert_mentions(refusal, &["not held to a table's folder", "--s3-through-server"]);
    assert_eq!(server.bucket().keys().await, [""; 0]);
}

/// MinIO's reply to a request that narrows nothing.
async fn keys_without_policy(bucket: &TestBucket) -> String {
    const FORM: &str = "Action=AssumeRole&Version=2011-06-15&DurationSeconds=900";
    let (at, secret_key) = (bucket.s3.folder(""), bucket.s3.credentials().password.expose().into());
    let keys = AwsCredential { key_id: at.access_key_id, secret_key, token: None };
    let mut signed = HttpRequest::new(FORM.to_owned().into());
    *signed.method_mut() = reqwest::Method::POST;
    *signed.uri_mut() = format!("{}/", at.endpoint).parse().unwrap();
    let form = "application/x-www-form-urlencoded".parse().unwrap();
    signed.headers_mut().insert("content-type", form);
    AwsAuthorizer::new(&keys, "sts", &at.region).authorize(&mut signed, None);
    let request = http().post(at.endpoint).headers(signed.headers().clone()).body(FORM);
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// How many requests of this kind the server has answered.
async fn requests(shop: &Shop, method: &str, route: &str) -> u64 {
    let scrape = http().get(format!("{}/metrics", shop.server.url));
    let metrics = scrape.bearer_auth(shop.admin.token.expose()).send().await.unwrap();
    let metrics = metrics.error_for_status().unwrap().text().await.unwrap();
    let labels = format!(r#"_count{{method="{method}",route="{route}"}} "#);
    metrics.lines().find_map(|line| line.split_once(&labels)?.1.parse().ok()).unwrap_or(0)
}
