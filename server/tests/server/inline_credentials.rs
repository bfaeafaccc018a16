//! Jobs that carry an address and a password of their own, as DataX's do.

use headrace_api::{
    Env::Dev,
    ProblemKind::Forbidden,
    access::Role,
    run::{RunSync, State},
    source::ListSources,
    sync::ImportScript,
};
use headrace_testkit::TestMysql;

use crate::support::{Shop, Store, assert_mentions, datax_job, shop};

on_both_stores!(a_password_in_a_job_works_and_is_kept_nowhere_in_the_clear);

async fn stocked(store: Store) -> (Shop, TestMysql) {
    let (shop, database) = (Shop::open(store).await, TestMysql::start().await);
    database.execute("CREATE TABLE stock (id INT); INSERT INTO stock VALUES (1), (2)").await;
    shop.admin.create_table("CREATE TABLE stock (id INT)").await;
    (shop, database)
}

async fn a_password_in_a_job_works_and_is_kept_nowhere_in_the_clear(store: Store) {
    let (Shop { server, admin, .. }, database) = stocked(store).await;
    let password = database.credentials().password.expose().to_owned();
    let mut job = datax_job(&database.url(), "stock");
    let written = admin.sync(Dev, &job, State::Succeeded).await;
    job["job"]["content"][0]["reader"]["parameter"]["password"] = "${secret}".into();
    let params = [("secret".into(), password.clone())].into();
    let given = admin.call(RunSync { params, ..admin.sync_request(Dev, &job) }).await;
    let given = admin.ends_as(&given, State::Succeeded).await;
    assert_eq!(admin.rows(Dev, "SELECT id FROM stock").await, ["1", "2"]);

    let shown = format!("{written:?}{:?}{:?}", admin.log(&written).await, admin.log(&given).await);
    assert!(!(shown + &server.everything_kept().await).contains(&password));
    assert_eq!(admin.call(ListSources { workspace: shop() }).await.len(), 1);
}

#[tokio::test]
async fn only_those_who_manage_data_sources_choose_an_address() {
    let (Shop { server, admin, .. }, database) = stocked(Store::Sqlite).await;
    let (developer, proxy) = (admin.add_member(&server, Role::Developer).await, database.proxy());
    let job = datax_job(&database.url_through(&proxy), "stock");
    let import = ImportScript { workspace: shop(), script: job.to_string() };
    let refusal = developer.refused(Forbidden, developer.sync_request(Dev, &job)).await;
    assert_mentions(refusal, &["manage data sources"]);
    developer.refused(Forbidden, import.clone()).await;
    developer.cli.write_file("job.json", job.to_string());
    let refusal = developer.cli.fails(&["sync", "preview", "job.json"]).await;
    assert_mentions(refusal, &["manage data sources"]);
    assert_eq!(proxy.connections(), 0);

    let imported = admin.call(import.clone()).await;
    assert_eq!(admin.call(import).await, imported);
    let sources = admin.call(ListSources { workspace: shop() }).await;
    let added: Vec<_> = sources.iter().filter(|source| source.name != "files").collect();
    let [added] = added[..] else { panic!("{sources:?}") };
    assert_eq!(imported.sources().collect::<Vec<_>>(), [added.name.as_str()]);
    assert!(added.dev.as_ref().unwrap().has_credentials && added.prod.is_none());
}
