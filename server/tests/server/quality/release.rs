//! Rules as files, from a suggestion to production and back.

use headrace_api::{
    Env::{Dev, Prod},
    access::Role,
    quality::GetRules,
};

use crate::support::{Shop, Store, User, assert_mentions, shop};

on_both_stores!(rules_are_suggested_applied_approved_and_rolled_back);

const STRICTER: &str = r#"
table = "orders"

[[rule]]
name = "small"
kind = "range"
column = "id"
max = 2
"#;

async fn command(user: &User, line: &str, code: i32) -> String {
    let printed = user.cli.run(&Vec::from_iter(line.split(' ')), code).await;
    printed.stdout + &printed.stderr
}

async fn rules_are_suggested_applied_approved_and_rolled_back(store: Store) {
    let fixture = Shop::open(store).await;
    let Shop { server, admin, .. } = &fixture;
    let developer = &admin.add_member(server, Role::Developer).await;
    let rules = async || admin.call(GetRules { workspace: shop(), table: "orders".into() }).await;
    fixture.load("1", 0..5).await;

    let suggested = developer.cli.ok(&["quality", "suggest", "orders"]).await;
    assert_mentions(&suggested, &["not_empty", "id_not_null", "id_unique", "# Suggested"]);
    developer.cli.write_file("rules.toml", suggested);
    command(developer, "quality apply rules.toml", 0).await;
    assert_mentions(
        command(developer, "quality check orders", 0).await,
        &["dt=1", "It has 5 rows."],
    );
    let first = rules().await;
    developer
        .cli
        .write_file("rules.toml", developer.cli.ok(&["quality", "export", "orders"]).await);
    command(developer, "quality apply rules.toml", 0).await;
    assert_eq!(rules().await, first);

    assert_mentions(command(developer, "quality deploy orders", 1).await, &["waits for approval"]);
    let request = rules().await.pending.unwrap();
    admin.rows(Prod, "INSERT INTO orders PARTITION (dt = '1') VALUES (NULL, 'unchecked')").await;
    assert_mentions(
        command(admin, &format!("deployment show {request}"), 0).await,
        &["+ id_unique"],
    );
    command(admin, &format!("deployment approve {request}"), 0).await;
    assert_eq!(rules().await.prod, first.dev);

    developer.cli.write_file("rules.toml", STRICTER.replace("max", "most"));
    assert_mentions(command(developer, "quality apply rules.toml", 1).await, &["Rule 1", "most"]);
    developer.cli.write_file("rules.toml", STRICTER);
    command(developer, "quality apply rules.toml", 0).await;
    assert_mentions(command(developer, "quality check orders", 1).await, &["2 of 5 rows"]);
    let check = admin.last_check(Dev, "orders").await.id;
    let rows = command(developer, &format!("quality rows {check} small --format csv"), 0).await;
    assert_eq!(Vec::from_iter(rows.lines()), ["id,note,dt", "3,order 3,1", "4,order 4,1"]);
    assert_mentions(
        command(admin, "quality deploy orders", 0).await,
        &["- id_unique", "version 2"],
    );
    let large = "INSERT INTO orders PARTITION (dt = '2') VALUES (3, 'large')";
    admin.held(Prod, large).await;
    let batch = admin.last_batch(Prod, "orders").await.id;
    assert_mentions(
        command(admin, "quality held --env prod", 0).await,
        &[&batch.to_string(), "small"],
    );
    command(admin, &format!("quality discard {batch} --env prod"), 0).await;

    command(admin, "quality deploy orders --version 1", 0).await;
    admin.rows(Prod, large).await;
    let now = rules().await;
    assert_eq!((now.committed, now.deployed, now.prod), (Some(2), Some(1), first.dev));
}
