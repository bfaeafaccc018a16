//! Files that the command line uploads, that an environment keeps, and that lie on the server.

use std::fs;

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::NotFound,
    access::Role,
    run::{RunSync, State},
    upload::{Attachment, SaveFile},
};
use headrace_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{
    Launch, Server, Shop, Store, assert_mentions, files_under, job, orders, orders_csv, problem_of,
    shop,
};

on_both_stores!(an_environment_keeps_files_that_its_jobs_read_by_pattern);

fn reading(plugin: &str, path: impl ToString) -> Value {
    job(plugin, json!({"path": [path.to_string()], "column": ["*"]}), "orders", "dt=1")
}

#[tokio::test]
async fn the_command_line_uploads_the_files_that_a_job_names_and_none_stays_behind() {
    let shop = Shop::open(Store::Sqlite).await;
    let cli = &shop.admin.cli;
    cli.write_file("20270131 a.csv", orders_csv(0..3));
    cli.write_file("20270131 b.csv", orders_csv(3..70_000));
    cli.write_file("20270130 c.csv", orders_csv(90_000..90_001));
    cli.write_file("job.json", reading("txtfile", "${bizdate}*.csv").to_string());
    cli.ok(&["sync", "run", "job.json", "-p", "-Dbizdate=20270131"]).await;
    assert_eq!(shop.partition("1").await, orders(0..70_000));

    let left = || ["files", "uploads"].map(|it| files_under(&shop.server.storage().root.join(it)));
    eventually("the uploads are gone", async || left().concat().is_empty()).await;
    let refusal = cli.fails(&["sync", "run", "job.json", "-p", "bizdate=20270201"]).await;
    assert_mentions(refusal, &["20270201*.csv", "--server-files"]);
    assert_eq!(shop.partition("1").await.len(), 70_000);
}

#[tokio::test]
async fn the_statement_that_a_file_suggests_makes_a_table_that_holds_it() {
    let shop = Shop::open(Store::Sqlite).await;
    let cli = &shop.admin.cli;
    cli.write_file(
        "prices.csv",
        "Item No,Price,Since\n00123,1.50,2027-01-31\n00007,20,2027-02-01\n",
    );
    let reader = json!({"path": "prices.csv", "column": ["*"], "skipHeader": true});
    cli.write_file("job.json", job("txtfile", reader, "prices", "dt=1").to_string());
    let preview = cli.json(&["sync", "preview", "job.json"]).await;
    assert_eq!(
        (&preview[0]["Item No"], &preview[0]["outcome"]),
        (&json!("00123"), &json!("written"))
    );

    cli.stdin(cli.ok(&["sync", "ddl", "job.json"]).await).ok(&["sql", "-f", "-"]).await;
    cli.ok(&["sync", "run", "job.json"]).await;
    let query = "SELECT item_no, CAST(price * 2 AS BIGINT), since, dt FROM prices";
    assert_eq!(
        shop.admin.rows(Dev, query).await,
        ["00007|40|2027-02-01|1", "00123|3|2027-01-31|1"]
    );
}

#[tokio::test]
async fn the_server_reads_only_the_folders_that_its_operator_allows() {
    let outside = tempfile::tempdir().unwrap();
    let (allowed, private) = (outside.path().join("in"), outside.path().join("private.csv"));
    fs::create_dir(&allowed).unwrap();
    fs::write(allowed.join("orders.csv"), orders_csv(0..3)).unwrap();
    fs::write(&private, "7,canary\n").unwrap();
    std::os::unix::fs::symlink(&private, allowed.join("link.csv")).unwrap();

    let closed = Shop::open(Store::Sqlite).await;
    let inside = reading("txtfile", allowed.join("orders.csv").display());
    let run = closed.admin.sync(Dev, &inside, State::Failed).await;
    assert_mentions(problem_of(&run), &["--allow-read"]);

    let arguments = vec!["--allow-read".into(), allowed.display().to_string()];
    let shop = Shop::on(Server::launch(Launch { arguments, ..Launch::default() }).await).await;
    shop.admin.sync(Dev, &inside, State::Succeeded).await;
    for path in [private, allowed.join("../private.csv"), allowed.join("link.csv")] {
        shop.admin.sync(Dev, &reading("txtfile", path.display()), State::Failed).await;
    }
    assert_eq!(shop.partition("1").await, orders(0..3));

    let around_data = ["serve", "--listen", "127.0.0.1:0", "--data", "other", "--allow-read", "."];
    assert_mentions(shop.admin.cli.fails(&around_data).await, &["overlaps the data directory"]);
}

async fn an_environment_keeps_files_that_its_jobs_read_by_pattern(store: Store) {
    let shop = Shop::open(store).await;
    let (admin, cli) = (&shop.admin, &shop.admin.cli);
    cli.write_file("[a] 1.csv", orders_csv(0..2));
    cli.write_file("[a] 2.csv", orders_csv(2..4));
    cli.write_file("a 3.csv", orders_csv(8..9));
    cli.ok(&["file", "add", "[a] 1.csv", "[a] 2.csv", "a 3.csv"]).await;
    let both = job("upload", json!({"fileName": "[a] ?.csv", "column": ["*"]}), "orders", "dt=1");
    admin.sync(Dev, &both, State::Succeeded).await;
    assert_eq!(shop.partition("1").await, orders(0..4));
    let elsewhere = admin.client.call(&admin.sync_request(Prod, &both)).await.unwrap_err();
    assert_mentions(elsewhere, &["production", "[a] ?.csv"]);

    cli.write_file("[a] 2.csv", orders_csv(2..6));
    assert_mentions(cli.fails(&["file", "add", "[a] 2.csv"]).await, &["already", "--yes"]);
    cli.ok(&["file", "add", "[a] 2.csv", "--yes"]).await;
    cli.ok(&["file", "delete", "[a] 1.csv"]).await;
    admin.sync(Dev, &both, State::Succeeded).await;
    assert_eq!(shop.partition("1").await, orders(2..6));
    let listed = cli.json(&["file", "list"]).await;
    assert_eq!((&listed[0]["name"], &listed[1]["bytes"]), (&json!("[a] 2.csv"), &json!(10)));
}

#[tokio::test]
async fn an_upload_serves_its_sender_alone_in_its_environment_and_once() {
    let Shop { server, admin, .. } = Shop::open(Store::Sqlite).await;
    let developer = admin.add_member(&server, Role::Developer).await;
    let upload = admin.upload(Prod, &orders_csv(0..3)).await;
    let files = Some(vec![Attachment { name: "orders.csv".into(), upload }]);
    let job = reading("txtfile", "orders.csv");
    let run = |env| RunSync { files: files.clone(), ..admin.sync_request(env, &job) };
    let save = SaveFile { workspace: shop(), env: Dev, name: "a".into(), upload, confirm: false };
    developer.refused(NotFound, save).await;
    developer.refused(NotFound, run(Dev)).await;
    admin.refused(NotFound, run(Dev)).await;
    admin.ends_as(&admin.call(run(Prod)).await, State::Succeeded).await;
    admin.refused(NotFound, run(Prod)).await;
}
