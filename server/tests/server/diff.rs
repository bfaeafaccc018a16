//! A table in development compared with the one in production.

use std::collections::BTreeMap;

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    access::Role,
    diff::{DataDiff, DiffRow, DiffTable},
    grant::{CreateGrant, Grantee, Terms},
    mask::{MaskMethod, SetMask},
    quality::{Rule, SaveRules, Strength, Test},
};
use headrace_testkit::eventually;

use crate::{
    history::past::count_in_metadata,
    support::{Shop, Store, User, assert_mentions, lines, shop},
};

fn by(table: &str, key: &[&str]) -> DiffTable {
    DiffTable {
        workspace: shop(),
        table: table.into(),
        partition: None,
        prod_partition: None,
        key: Some(key.iter().map(|&name| name.into()).collect()),
        samples: None,
    }
}

fn counts(diff: &DataDiff) -> [u64; 4] {
    [diff.same, diff.added, diff.removed, diff.changed]
}

/// Such as `changed x1 [1] 2|a > 2|b`.
fn samples(diff: &DataDiff) -> Vec<String> {
    let side = |values: &Option<Vec<_>>| lines(Vec::from_iter(values.clone())).concat();
    let line = |DiffRow { kind, dev, prod, changed, times }: &DiffRow| {
        format!("{kind} x{times} {changed:?} {} > {}", side(prod), side(dev))
    };
    diff.samples.iter().map(line).collect()
}

async fn run(admin: &User, script: &str) {
    admin.query(Dev, script).await.unwrap_or_else(|problem| panic!("{script}: {problem}"));
}

#[tokio::test]
async fn rows_are_paired_by_key_within_a_partition() {
    let fixture = Shop::open(Store::Sqlite).await;
    let admin = &fixture.admin;
    let script = "
        INSERT INTO shop.orders PARTITION (dt='a/b') VALUES (1, 'same'), (2, 'old'), (3, 'gone'),
          (NULL, 'x'), (5, NULL), (6, 'twin'), (6, 'twin'), (7, 'p'), (7, 'q'), (8, 'k'), (8, 'l');
        INSERT INTO orders PARTITION (dt='a/b') VALUES (1, 'same'), (2, 'new'), (4, 'fresh'),
          (NULL, 'y'), (5, ''), (6, 'twin'), (7, 'r'), (8, 'k'), (8, 'm'), (9, 'z'), (9, 'z');
        INSERT INTO shop.orders PARTITION (dt='2') VALUES (1, 'same');
        INSERT INTO orders PARTITION (dt='2') VALUES (1, 'same')";
    run(admin, script).await;
    let of = |dt: &str, key| DiffTable { partition: Some(vec![dt.into()]), ..by("orders", key) };
    let diff = admin.call(of("a/b", &["ID"])).await;
    assert_eq!(counts(&diff), [3, 4, 4, 4]);
    assert_eq!([diff.dev.rows, diff.prod.rows], [11, 11]);
    assert_eq!([diff.dev.repeated_keys, diff.prod.repeated_keys], [2, 3]);
    assert_eq!(Vec::from_iter(diff.columns.iter().map(|it| it.changed)), [0, 4]);
    let mut found = samples(&diff);
    found.sort();
    let expected = [
        "added x1 []  > 4|fresh",
        "added x1 []  > 7|r",
        "added x2 []  > 9|z",
        "changed x1 [1] 2|old > 2|new",
        "changed x1 [1] 5|NULL > 5|",
        "changed x1 [1] 8|l > 8|m",
        "changed x1 [1] NULL|x > NULL|y",
        "removed x1 [] 3|gone > ",
        "removed x1 [] 6|twin > ",
        "removed x1 [] 7|p > ",
        "removed x1 [] 7|q > ",
    ];
    assert_eq!(found, expected);

    assert_eq!(counts(&admin.call(of("a/b", &[])).await), [3, 8, 8, 0]);
    let whole = admin.call(by("orders", &["id"])).await;
    assert_eq!((Vec::from_iter(whole.key()), counts(&whole)), (vec!["dt", "id"], [4, 4, 4, 4]));
    let across = DiffTable { prod_partition: Some(vec!["a/b".into()]), ..of("2", &["id"]) };
    assert_eq!(counts(&admin.call(across).await), [1, 0, 10, 0]);

    let unique = Rule::new("once", Strength::Weak, Test::Unique { columns: vec!["id".into()] });
    let (table, rules) = ("orders".into(), vec![unique]);
    admin.call(SaveRules { workspace: shop(), table, rules, revision: None }).await;
    assert_eq!(admin.call(DiffTable { key: None, ..of("a/b", &[]) }).await, diff);

    admin.refused(ProblemKind::NotFound, of("3", &["id"])).await;
    assert_mentions(admin.refused(ProblemKind::Invalid, of("2", &["nte"])).await, &["`note`"]);
    admin.refused(ProblemKind::Invalid, DiffTable { samples: Some(1001), ..of("2", &[]) }).await;

    let command =
        |label| ["table", "diff", "orders", "--key", "id", "--exit-code", "--partition", label];
    admin.cli.ok(&command("dt=2")).await;
    let printed = admin.cli.run(&command("dt=a/b"), 3).await;
    assert_mentions(printed.stdout, &["4 added, 4 removed, 4 changed, 3 the same", "fresh"]);
    assert_mentions(printed.stderr, &["not unique in production"]);

    many_batches_count_as_a_model_does(admin).await;
    an_abandoned_diff_is_stopped(&fixture).await;
}

async fn an_abandoned_diff_is_stopped(Shop { server, admin, .. }: &Shop) {
    let numbers = "(SELECT explode(sequence(1, 100000)) AS n)";
    let view = format!(
        "CREATE VIEW endless AS SELECT a.n FROM {numbers} a CROSS JOIN {numbers} b
         WHERE md5(CAST(a.n + b.n AS STRING)) = 'none'"
    );
    admin.query(Dev, &view).await.unwrap();
    admin.query(Prod, &view).await.unwrap();
    let running = async || {
        count_in_metadata(server, "jobs WHERE lane = 'profile' AND state = 'running'").await
    };
    tokio::select! {
        diff = admin.call(by("endless", &[])) => panic!("{diff:?}"),
        _ = eventually("it runs", async || running().await == 1) => {}
    }
    eventually("it is stopped", async || running().await == 0).await;
}

/// A key's rows, and runs of equal rows, lie across the engine's batches.
async fn many_batches_count_as_a_model_does(admin: &User) {
    const ROWS: u64 = 30_000;
    let numbers = format!("(SELECT explode(sequence(1, {ROWS})) AS n) numbers");
    let script = format!(
        "CREATE TABLE many AS SELECT n DIV 3 AS id, n % 7 AS v FROM {numbers} WHERE n % 11 <> 0;
         CREATE TABLE shop.many AS SELECT n DIV 3 AS id, n % 5 AS v FROM {numbers} WHERE n % 2 = 0"
    );
    run(admin, &script).await;
    let mut keys = BTreeMap::<u64, BTreeMap<u64, [u64; 2]>>::new();
    for n in 1..=ROWS {
        let rows = keys.entry(n / 3).or_default();
        rows.entry(n % 7).or_default()[0] += u64::from(!n.is_multiple_of(11));
        rows.entry(n % 5).or_default()[1] += u64::from(n.is_multiple_of(2));
    }
    let [mut same, mut added, mut removed, mut changed] = [0; 4];
    for rows in keys.values() {
        let equal: u64 = rows.values().map(|&[dev, prod]| dev.min(prod)).sum();
        same += equal;
        match [0, 1].map(|side| rows.values().map(|it| it[side]).sum::<u64>() - equal) {
            [1, 1] => changed += 1,
            [dev, prod] => (added, removed) = (added + dev, removed + prod),
        }
    }
    let diff = admin.call(DiffTable { samples: Some(2), ..by("many", &["id"]) }).await;
    assert_eq!((counts(&diff), diff.samples.len()), ([same, added, removed, changed], 6));
}

#[tokio::test]
async fn values_are_compared_across_changes_of_the_definition_and_under_the_callers_sight() {
    let fixture = Shop::open(Store::Sqlite).await;
    let admin = &fixture.admin;
    let ddl = "CREATE TABLE items (id INT, price DECIMAL(6,2), born DATE, ratio DOUBLE,
                 tags MAP<STRING,ARRAY<INT>>, essay STRING, old BIGINT)";
    admin.create_table(ddl).await;
    let script = "
        ALTER TABLE items CHANGE COLUMN id id BIGINT;
        ALTER TABLE items CHANGE COLUMN price cost DECIMAL(9,4);
        ALTER TABLE items CHANGE COLUMN born born DATETIME;
        ALTER TABLE items DROP COLUMNS old;
        ALTER TABLE items ADD COLUMNS (extra STRING);
        INSERT INTO shop.items
          SELECT id, 1.50BD, DATE '2027-01-01', CAST(ratio AS DOUBLE),
            map('a', array(1, NULL), 'b', array(2)), concat(repeat('é', 500), 'a'), 1
          FROM VALUES (1, 'NaN'), (2, '0.0'), (3, '1') v (id, ratio);
        INSERT INTO items
          SELECT id, CAST(cost AS DECIMAL(9,4)), DATETIME '2027-01-01 00:00:00', -CAST(ratio AS DOUBLE),
            map('b', array(n), 'a', array(1, NULL)), concat(repeat('é', 500), tail), 'new'
          FROM VALUES (1, '1.5', 'NaN', 2, 'a'), (2, '1.5', '0.0', 2, 'a'), (3, '1.5001', '-1', 3, 'b')
            v (id, cost, ratio, n, tail)";
    run(admin, script).await;
    let diff = admin.call(by("items", &["id"])).await;
    assert_eq!(counts(&diff), [2, 0, 0, 1]);
    let start = format!("…{}", "é".repeat(100));
    let expected = format!(
        r#"changed x1 [1, 4, 5] 3|1.5|2027-01-01|1.0|{{"a":[1,null],"b":[2]}}|{start}a > 3|1.5001|2027-01-01|1.0|{{"a":[1,null],"b":[3]}}|{start}b"#
    );
    assert_eq!(samples(&diff), [expected]);
    let left_out = diff.left_out.iter().map(|it| format!("{} {}", it.name, it.why));
    assert_eq!(Vec::from_iter(left_out), ["extra only_in_dev", "old only_in_prod"]);
    assert!(diff.schema.iter().any(|it| it.summary == "Rename column `price` to `cost`"));

    // A FLOAT holds 123456792 exactly, and makes the same of 123456790.
    let script = "
        CREATE TABLE shop.retyped AS
          SELECT id, n, CAST('é' AS BINARY) AS raw, array(DATETIME '2027-01-01 10:00:00') AS times
          FROM VALUES (1, 123456792), (2, 123456790) v (id, n);
        CREATE TABLE retyped AS
          SELECT id, CAST(123456792 AS FLOAT) AS n, 'é' AS raw,
            array(TIMESTAMP '2027-01-01 10:00:00') AS times
          FROM VALUES (1), (2) v (id)";
    run(admin, script).await;
    let diff = admin.call(by("retyped", &["id"])).await;
    let times = r#"["2027-01-01 10:00:00"]"#;
    let expected = format!("changed x1 [1] 2|123456790|é|{times} > 2|123456792|é|{times}");
    assert_eq!(samples(&diff), [expected]);

    admin
        .create_table("CREATE TABLE people (id BIGINT, email STRING, pay BIGINT, city STRING)")
        .await;
    let rows =
        "INSERT INTO people VALUES (1, 'canary@x.org', 777001, 'Oslo'), (2, 'b@x.org', 5, 'Rome')";
    admin.query(Prod, rows).await.unwrap();
    run(admin, "INSERT INTO people VALUES (1, 'canary@x.org', 1, 'Bergen')").await;
    let (table, column) = ("people".to_owned(), "email".into());
    admin
        .call(SetMask { workspace: shop(), table: table.clone(), column, method: MaskMethod::Hash })
        .await;
    let developer = admin.add_member(&fixture.server, Role::Developer).await;
    developer.refused(ProblemKind::Forbidden, by("people", &["id"])).await;
    let terms = Terms {
        columns: Some(["id", "email", "city"].map(String::from).into()),
        row_filter: Some("city = 'Oslo'".into()),
        ..Terms::default()
    };
    let to = Grantee::User { user: developer.name.clone() };
    admin.call(CreateGrant { workspace: shop(), table, to, terms, reason: String::new() }).await;
    let diff = developer.call(by("people", &["id"])).await;
    assert_eq!(samples(&diff), ["changed x1 [1] 1|Oslo > 1|Bergen"]);
    assert_eq!((diff.prod.rows, diff.prod.is_filtered), (1, true));
    assert_mentions(diff.caveats().concat(), &["some rows in production", "`email`", "`pay`"]);
    for key in ["email", "pay"] {
        developer.refused(ProblemKind::Invalid, by("people", &[key])).await;
    }
    assert_eq!(counts(&admin.call(by("people", &["email"])).await), [0, 0, 1, 1]);

    let view = "CREATE VIEW mails AS SELECT id, email FROM people";
    admin.query(Dev, view).await.unwrap();
    admin.query(Prod, view).await.unwrap();
    let (table, to) = ("mails".into(), Grantee::User { user: developer.name.clone() });
    let (terms, reason) = (Terms::default(), String::new());
    admin.call(CreateGrant { workspace: shop(), table, to, terms, reason }).await;
    let diff = developer.call(by("mails", &["id"])).await;
    assert_eq!(counts(&diff), [1, 0, 0, 0]);
    assert_mentions(diff.caveats().concat(), &["some rows in production", "`email`"]);
}
