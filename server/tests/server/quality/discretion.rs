//! A rule gives no masked value away.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::Forbidden,
    access::Role,
    grant::{CreateGrant, Grantee, Terms},
    quality::{CheckTable, SuggestRules, Verdict},
    run::State,
};
use serde_json::json;

use super::{committing, deploying, offenders, saving, verdicts};
use crate::{
    deployments::{applying, ship, sql},
    masks::masking,
    support::{Shop, Store, assert_mentions, shop},
};

#[tokio::test]
async fn neither_a_rule_nor_its_offending_rows_tell_a_masked_value() {
    let Shop { server, admin, .. } = &Shop::open(Store::Sqlite).await;
    let developer = admin.add_member(server, Role::Developer).await;
    let analyst = admin.add_member(server, Role::Analyst).await;
    admin.create_table("CREATE TABLE people (id BIGINT, mail STRING)").await;
    admin.create_table("CREATE TABLE copies (id BIGINT, address STRING)").await;
    for env in [Dev, Prod] {
        let script = "INSERT INTO people VALUES (NULL, 'canary'); CREATE VIEW everyone AS SELECT * FROM people";
        admin.rows(env, script).await;
    }
    admin.call(masking("people.mail", "redact")).await;

    let join = "SELECT 1 FROM orders JOIN everyone ON note = mail";
    for (table, mut rule) in [
        ("people", json!({"kind": "range", "column": "mail", "max": "d"})),
        ("people", json!({"kind": "pattern", "column": "mail", "pattern": "c.*"})),
        ("people", json!({"kind": "accepted-values", "column": "mail", "values": ["canary"]})),
        (
            "orders",
            json!({"kind": "reference", "columns": ["note"], "table": "people", "table_columns": ["mail"]}),
        ),
        ("orders", json!({"kind": "sql", "query": join})),
    ] {
        rule["name"] = "probe".into();
        developer.refused(Forbidden, saving(table, json!([rule]))).await;
    }
    let suggest =
        SuggestRules { workspace: shop(), env: Dev, table: "people".into(), partition: None };
    assert!(!format!("{:?}", admin.call(suggest).await).contains("mail"));

    // An admin's rule stays when a developer adds another, and confirms no guess of theirs.
    let key = json!({"name": "key", "kind": "unique", "columns": ["mail"]});
    let filled = json!({"name": "filled", "kind": "not-null", "column": "id"});
    admin.call(saving("people", json!([key]))).await;
    developer.call(saving("people", json!([key, filled]))).await;
    for guess in ["canary", "sparrow"] {
        developer.held(Dev, &format!("INSERT INTO people VALUES (NULL, '{guess}')")).await;
        let check = developer.last_check(Dev, "people").await;
        assert_eq!(verdicts(&check), ["key error", "filled failed 1"]);
        let rows = developer.call(offenders(Dev, &check, "filled")).await;
        assert_eq!((rows.columns[1].masked, rows.rows), (true, vec![vec![None, None]]));
        assert_eq!(admin.offending(Dev, &check, "filled").await, [format!("NULL|{guess}")]);
    }
    let problem = admin.held(Dev, "INSERT INTO people VALUES (2, 'canary')").await;
    assert!(!problem.message.contains("has the key"), "{problem}");
    let check = developer.last_check(Dev, "people").await;
    assert_eq!((check.results[0].verdict, check.results[0].value), (Verdict::Failed, None));
    assert!(developer.call(offenders(Dev, &check, "key")).await.withheld.is_some());

    // Nor does a rule that was saved for another table, whose name the masked one then takes.
    developer.rows(Dev, "CREATE TABLE decoy (mail STRING)").await;
    let guess = json!([{"name": "guess", "kind": "pattern", "column": "mail", "pattern": "x",
        "strength": "weak"}]);
    developer.call(saving("decoy", guess.clone())).await;
    let swap =
        "DROP TABLE decoy; ALTER TABLE people RENAME TO decoy; INSERT INTO decoy VALUES (1, 'x')";
    developer.rows(Dev, swap).await;
    let check = CheckTable { workspace: shop(), env: Dev, table: "decoy".into(), partition: None };
    assert_eq!(verdicts(&developer.call(check.clone()).await), ["guess error"]);
    assert_eq!(verdicts(&admin.call(check.clone()).await), ["guess error"]);
    admin.call(saving("decoy", guess)).await;
    admin.rows(Dev, "ALTER TABLE decoy CHANGE COLUMN mail RENAME TO post").await;
    assert_eq!(verdicts(&admin.call(check).await), ["guess failed 1"]);

    // A deployed node copies clear values, and its very first batch is held.
    let listed = json!({"name": "listed", "kind": "sql", "query": "SELECT address FROM copies"});
    admin.call(saving("copies", json!([filled, listed]))).await;
    // Nothing guards `copies` yet, so these guesses can be saved.
    let pattern =
        |name| json!({"name": name, "kind": "pattern", "column": "address", "pattern": name});
    let query = |name| {
        let query = format!("SELECT assert_true(address = '{name}') FROM copies");
        json!({"name": format!("is_{name}"), "kind": "sql", "query": query})
    };
    let all = json!([
        filled,
        listed,
        pattern("canary"),
        pattern("finch"),
        query("canary"),
        query("finch")
    ]);
    developer.call(saving("copies", all)).await;
    admin.call(deploying("copies", developer.call(committing("copies")).await.number)).await;
    admin.call(applying("daily", [sql("copy", "INSERT INTO copies SELECT * FROM people")])).await;
    ship(admin, "daily").await;
    let run = crate::alerts::start(admin, Prod, "daily").await;
    admin.ends_as(&run, State::Failed).await;
    let check = analyst.last_check(Prod, "copies").await;
    assert_eq!(analyst.offending(Prod, &check, "filled").await, ["NULL|NULL"]);
    assert!(analyst.offending(Prod, &check, "listed").await.is_empty());
    assert_eq!(admin.offending(Prod, &check, "listed").await, ["canary"]);
    let answers = developer.last_check(Prod, "copies").await.results.split_off(2);
    assert_eq!(answers.len(), 4);
    for answer in answers {
        assert_eq!((answer.verdict, answer.value), (Verdict::Error, None));
        assert_mentions(answer.summary, &["withheld from its author"]);
    }

    // A grant shows offending rows, unless it leaves rows out.
    for (row_filter, shown) in [(Some("id > 0".into()), 0), (None, 1)] {
        let (to, terms) = (
            Grantee::User { user: developer.name.clone() },
            Terms { row_filter, ..Terms::default() },
        );
        let (table, reason) = ("copies".into(), String::new());
        admin.call(CreateGrant { workspace: shop(), table, to, terms, reason }).await;
        assert_eq!(developer.offending(Prod, &check, "filled").await, vec!["NULL|NULL"; shown]);
    }
}
