//! The commands that manage things.

use std::{fs, os::unix::fs::PermissionsExt};

use headrace_api::{Env, account::ListTokens};
use headrace_testkit::{HttpMock, Reply};
use serde_json::json;

use crate::support::{
    Cli, Server, Shop, Store, assert_mentions, daily_workflow, file_job, orders, password_of,
};

const LOG_IN: [&str; 4] = ["login", "--user", "admin", "--password-stdin"];

#[tokio::test]
async fn a_saved_token_is_private_and_goes_only_to_its_server() {
    let server = Server::start(Store::Sqlite).await;
    let (cli, saved) = (server.cli(), server.folder().join("login.json"));
    let with_password = cli.stdin(password_of("admin") + "\r\n");
    assert_mentions(cli.stdin("wrong").fails(&LOG_IN).await, &["password is wrong"]);
    let token = with_password.ok(&[&LOG_IN[..], &["--print-token"]].concat()).await;
    assert!(!saved.exists());
    assert_mentions(cli.fails(&["whoami"]).await, &["headrace login"]);
    assert_eq!(cli.variable("HEADRACE_TOKEN", token).json(&["whoami"]).await[0]["user"], "admin");

    with_password.ok(&LOG_IN).await;
    with_password.ok(&LOG_IN).await;
    assert_eq!(fs::metadata(&saved).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(cli.variable("HEADRACE_URL", "").json(&["whoami"]).await[0]["server"], server.url);

    let other = HttpMock::start();
    other.reply("/api/me", Reply::Redirect(format!("{}/next", other.url())));
    assert_mentions(cli.fails(&["whoami", "--url", &other.url()]).await, &["HTTP 302"]);
    let [request] = other.requests().try_into().expect("no redirect is followed");
    assert!(!request.headers.contains_key("authorization"));

    cli.ok(&["logout"]).await;
    cli.fails(&["whoami"]).await;
    let tokens = server.log_in("admin").await.call(ListTokens {}).await;
    assert_eq!(tokens.len(), 2, "only the printed token and this test's are left");
}

#[tokio::test]
async fn the_workspace_is_the_named_the_chosen_or_the_only_one() {
    let server = Server::start(Store::Sqlite).await;
    let cli = server.log_in("admin").await.cli;
    let in_use = async |cli: &Cli, more: &[&str]| {
        cli.json(&[&["audit"], more].concat()).await[0]["workspace"].clone()
    };
    assert_mentions(cli.fails(&["table", "list"]).await, &["workspace create"]);
    assert_mentions(cli.fails(&["workspace", "create", "shop_dev"]).await, &["_dev"]);
    cli.ok(&["workspace", "create", "shop"]).await;
    assert_eq!(cli.json(&["workspace", "list"]).await[0]["timezone"], "UTC");
    cli.ok(&["workspace", "update", "--timezone", "Asia/Tokyo"]).await;
    assert_eq!(cli.json(&["workspace", "list"]).await[0]["timezone"], "Asia/Tokyo");
    assert_eq!(in_use(&cli, &[]).await, "shop");

    cli.ok(&["workspace", "sample"]).await;
    assert_mentions(cli.fails(&["table", "list"]).await, &["`sample` or `shop`"]);
    cli.ok(&["workspace", "use", "sample"]).await;
    assert_eq!(in_use(&cli, &[]).await, "sample");
    let with_variable = cli.variable("HEADRACE_WORKSPACE", "shop");
    assert_eq!(in_use(&with_variable, &[]).await, "shop");
    assert_eq!(in_use(&with_variable, &["--workspace", "sample"]).await, "sample");

    assert_mentions(
        cli.fails(&["workspace", "delete", "sample"]).await,
        &["ods_raw_log_d", "--yes"],
    );
    cli.ok(&["workspace", "delete", "sample", "--yes"]).await;
    assert_eq!(in_use(&cli, &[]).await, "shop");
}

#[tokio::test]
async fn people_and_service_accounts_are_managed() {
    let Shop { server, admin, .. } = Shop::open(Store::Sqlite).await;
    let cli = &admin.cli;
    cli.stdin("the first one\n").ok(&["user", "add", "clerk", "--password-stdin"]).await;
    cli.stdin("the second one").ok(&["user", "reset-password", "clerk", "--password-stdin"]).await;
    let log_in = ["login", "--user", "clerk", "--password-stdin"];
    server.cli().stdin("the second one").ok(&log_in).await;
    let both = format!("the second one\n{}\n", password_of("clerk"));
    server.cli().stdin(both).ok(&["user", "password", "--password-stdin"]).await;
    let clerk = server.log_in("clerk").await.cli;
    cli.ok(&["user", "disable", "clerk"]).await;
    clerk.fails(&["whoami"]).await;
    cli.ok(&["user", "enable", "clerk"]).await;
    assert_eq!(cli.json(&["user", "list"]).await[1]["disabled"], false);

    cli.ok(&["user", "add", "robot", "--service"]).await;
    let robot = cli.variable(
        "HEADRACE_TOKEN",
        cli.ok(&["token", "create", "nightly", "--user", "robot"]).await,
    );
    let roles = async || robot.json(&["workspace", "list"]).await[0]["roles"].clone();
    cli.ok(&["member", "add", "robot", "--role", "viewer"]).await;
    cli.ok(&["member", "add", "robot", "--role", "analyst", "--role", "operator"]).await;
    assert_eq!(roles().await, "operator, analyst, viewer");
    cli.ok(&["member", "set", "robot", "--role", "developer"]).await;
    assert_eq!(cli.json(&["member", "list"]).await[1]["roles"], "developer");
    assert_mentions(robot.fails(&["sql", "SELECT 1", "--env", "prod"]).await, &["analyst"]);
    cli.ok(&["member", "remove", "robot"]).await;
    assert_eq!(roles().await, json!(null));

    let tokens = cli.json(&["token", "list", "--user", "robot"]).await;
    cli.ok(&["token", "revoke", tokens[0]["id"].as_str().unwrap(), "--user", "robot"]).await;
    robot.fails(&["whoami"]).await;
    assert_eq!(cli.json(&["audit", "--all", "--limit", "1"]).await[0]["action"], "token.revoke");
}

#[tokio::test]
async fn a_table_commit_shows_the_difference_and_asks_before_losing_data() {
    let shop = Shop::open(Store::Sqlite).await;
    shop.load("1", 0..2).await;
    let cli = &shop.admin.cli;
    cli.write_file(
        "new.sql",
        "CREATE TABLE orders (id BIGINT, remark STRING) PARTITIONED BY (dt STRING)",
    );
    let commit = |more: &[&'static str]| [&["table", "commit", "-f", "new.sql"], more].concat();
    let printed = cli.run(&commit(&[]), 1).await;
    assert_mentions(printed.stdout, &["- Drop column `note`", "+ Add column `remark`"]);
    assert_mentions(printed.stderr, &["loses data", "--yes"]);
    assert_mentions(cli.fails(&commit(&["--env", "prod"])).await, &["development"]);
    cli.ok(&commit(&["--dry-run", "--yes"])).await;
    assert_eq!(shop.partition("1").await, orders(0..2));

    assert_eq!(
        cli.ok(&commit(&["--rename", "note=remark"])).await,
        "~ Rename column `note` to `remark`\n"
    );
    assert_eq!(shop.admin.rows(Env::Dev, "SELECT id, remark FROM orders").await, orders(0..2));
    assert_mentions(cli.ok(&["table", "--env", "prod", "show", "orders"]).await, &["note STRING"]);
    cli.ok(&commit(&["--env", "prod"])).await;
    assert_mentions(
        cli.ok(&["table", "show", "orders", "--env", "prod"]).await,
        &["remark STRING"],
    );

    assert_eq!(cli.json(&["table", "partitions", "orders"]).await[0]["partition"], "dt=1");
    assert_mentions(cli.fails(&["table", "drop", "orders"]).await, &["2 rows", "--yes"]);
    cli.ok(&["table", "drop", "orders", "--yes"]).await;
    assert_eq!(cli.json(&["table", "list"]).await, json!([]));
    assert_eq!(cli.json(&["table", "list", "--env", "prod"]).await[0]["name"], "orders");
}

#[tokio::test]
async fn a_failed_run_can_be_looked_into_and_its_source_mended() {
    let shop = Shop::open(Store::Sqlite).await;
    shop.admin.call(daily_workflow()).await;
    let cli = &shop.admin.cli;
    assert_mentions(cli.fails(&["workflow", "run", "daily"]).await, &["404"]);
    assert_eq!(cli.json(&["workflow", "list"]).await[0]["last_run"], "failed");
    let runs = cli.json(&["run", "list", "--state", "failed", "--workflow", "daily"]).await;
    let id = runs[0]["id"].as_str().unwrap();
    assert_eq!(cli.json(&["run", "show", id]).await[0]["state"], "failed");
    assert_mentions(cli.ok(&["run", "log", id, "--node", "load"]).await, &["error: ", "404"]);

    shop.files.file("/moved/orders.csv", "1,one\n");
    let moved = format!("{}/moved", shop.files.url());
    assert_mentions(cli.fails(&["source", "set", "files", &moved]).await, &["`daily`", "--yes"]);
    cli.ok(&["source", "set", "files", &moved, "--yes"]).await;
    assert_eq!(cli.json(&["source", "list"]).await[0]["dev"], moved);
    cli.ok(&["workflow", "run", "daily", "--bizdate", "20270131"]).await;
    assert_eq!(shop.partition("20270131").await, ["1|one"]);

    cli.fails(&["source", "delete", "..", "--yes"]).await;
    cli.ok(&["source", "delete", "files", "--yes"]).await;
    assert_eq!(cli.json(&["source", "list"]).await, json!([]));
}

#[tokio::test]
async fn a_run_is_stopped_by_its_id() {
    let shop = Shop::open(Store::Sqlite).await;
    let (run, gate) = shop.overwrite_halfway("1").await;
    let printed = shop.admin.cli.run(&["run", "stop", &run.summary.id.to_string()], 0).await;
    assert_eq!(printed.stderr, "The run has stopped.\n");
    gate.release();
}

#[tokio::test]
async fn a_job_is_checked_without_a_server() {
    let folder = tempfile::tempdir().unwrap();
    let (cli, mut job) = (Cli::new(folder.path()), file_job("/orders.csv", "${bizdate}"));
    let check = ["sync", "check", "-"];
    assert_mentions(
        cli.stdin(job.to_string()).ok(&check).await,
        &["overwrites `orders/dt=${bizdate}`"],
    );
    job["steps"][0]["parameter"]["skipheader"] = true.into();
    let refusal = cli.stdin(job.to_string()).fails(&check).await;
    assert_mentions(refusal, &["Line 1", "steps[0].parameter.skipheader", "`skipHeader`"]);
}
