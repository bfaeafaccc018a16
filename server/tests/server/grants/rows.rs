//! What a grant's columns and row filter let through.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::{Conflict, Forbidden, Invalid},
    access::Role::{Analyst, Developer},
    explore::ProfileTable,
    grant::Terms,
    history::ListVersions,
    mask::{MaskMethod, SetMask},
    table::ListPartitions,
};

use super::{SECRET, shop_with_sales, terms};
use crate::support::{Store, shop};

#[tokio::test]
async fn no_answer_error_or_plan_depends_on_a_row_that_is_filtered_out() {
    let (server, admin) = shop_with_sales(Store::Sqlite).await;
    let analyst = admin.add_member(&server, Analyst).await;
    admin.rows(Prod, "CREATE VIEW codes AS SELECT id, code FROM sales").await;
    admin.restrict("sales").await;
    assert_eq!(analyst.forbidden(Prod, "SELECT * FROM codes").await.requestable(), Some("sales"));
    assert_eq!(analyst.rows(Prod, "SHOW TABLES").await, ["codes"]);
    let east = terms(&["id", "code", "dt"], "upper(Region) =\n 'EAST' -- ours");
    let grant = admin.grant("sales", analyst.grantee(), east).await;

    let cases: &[(&str, &[&str])] = &[
        ("SELECT * FROM sales", &["1|10|1", "3|30|2"]),
        ("SELECT * EXCEPT (email, dt) FROM sales", &["1|10", "3|30"]),
        ("SELECT count(*) FROM sales", &["2"]),
        ("SELECT count(*) FROM sales WHERE dt = '1'", &["1"]),
        ("SELECT max(id), max(dt) FROM sales", &["3|2"]),
        ("SELECT count(*) FROM (SELECT id FROM sales LIMIT 2) t", &["2"]),
        ("SELECT id FROM sales ORDER BY id DESC LIMIT 1", &["3"]),
        // These casts fail on rows and a partition of the west.
        ("SELECT id FROM sales WHERE CAST(code AS BIGINT) > 10", &["3"]),
        ("SELECT id FROM sales WHERE CAST(dt AS BIGINT) > 1", &["3"]),
        ("SELECT id FROM codes WHERE 1 / (id - 2) > 0", &["3"]),
        (
            "SELECT a.id FROM sales a JOIN sales b ON CAST(a.code AS BIGINT) = b.id * 10",
            &["1", "3"],
        ),
        ("SELECT n FROM VALUES (2), (3) t (n) WHERE n IN (SELECT id FROM sales)", &["3"]),
        ("SELECT id FROM sales VERSION AS OF 1", &["1", "3"]),
    ];
    for &(sql, expected) in cases {
        assert_eq!(analyst.rows(Prod, sql).await, expected, "{sql}");
    }
    let fails_on_all = admin.query(Prod, "SELECT id FROM sales WHERE CAST(code AS BIGINT) > 10");
    assert_eq!(fails_on_all.await.unwrap_err().kind, Invalid);
    let plan = async |dt: &str| {
        let sql = format!(
            "EXPLAIN SELECT 1 FROM sales a JOIN sales b ON a.id = b.id WHERE a.dt = '{dt}'"
        );
        analyst.rows(Prod, &sql).await.join("\n").replace(dt, "")
    };
    assert_eq!(plan(SECRET).await, plan("west-nobody").await);
    assert!(
        analyst.rows(Prod, "DESC EXTENDED sales").await.iter().all(|it| !it.contains("# Rows|"))
    );
    for sql in [
        "SELECT region FROM sales",
        "SELECT id FROM sales s ORDER BY s.email",
        "SELECT 1 FROM VALUES ('x') t (email) WHERE email IN (SELECT email FROM sales)",
        "SELECT id FROM sales NATURAL JOIN (SELECT 1 id, 'x' email) t",
        "SHOW PARTITIONS sales",
        "SELECT max_pt('sales')",
    ] {
        analyst.forbidden(Prod, sql).await;
    }
    let table = || "sales".to_owned();
    analyst
        .refused(Forbidden, ListPartitions { workspace: shop(), env: Prod, table: table() })
        .await;
    let (partition, before, limit) = (None, None, None);
    let versions =
        ListVersions { workspace: shop(), env: Prod, table: table(), partition, before, limit };
    analyst.refused(Forbidden, versions).await;
    let partition = Some(vec!["1".into()]);
    let profile = analyst
        .call(ProfileTable { workspace: shop(), env: Prod, table: table(), partition })
        .await;
    assert_eq!(profile.rows, 1);
    assert_eq!(Vec::from_iter(profile.columns.iter().map(|it| &it.name)), ["id", "code", "dt"]);

    // The filter follows a rename, also into the past, and holds its column in place.
    admin.rows(Prod, "ALTER TABLE sales CHANGE COLUMN region RENAME TO zone").await;
    let both = "SELECT id FROM sales UNION ALL SELECT id FROM sales VERSION AS OF 1";
    assert_eq!(analyst.rows(Prod, both).await, ["1", "1", "3", "3"]);
    let dropped = admin.query(Prod, "ALTER TABLE sales DROP COLUMN zone").await.unwrap_err();
    assert_eq!(dropped.kind, Conflict, "{dropped}");

    admin.revoke(grant).await;
    admin.grant("sales", analyst.grantee(), terms(&[], "CAST(code AS BIGINT) < 20")).await;
    let failed = analyst.query(Prod, "SELECT id FROM sales").await.unwrap_err();
    assert!(failed.message.contains("row filter") && !format!("{failed:?}").contains(SECRET));
    for bad in ["nope = 1", "id", "id = 1) OR (true", "rand() < 0.5", "id IN (SELECT 1)", " "] {
        let refusal =
            admin.refused(Invalid, admin.granting("sales", analyst.grantee(), terms(&[], bad)));
        assert_eq!(refusal.await.field.as_deref(), Some("terms.row_filter"), "{bad}");
    }

    for replacement in [
        "DROP TABLE sales; CREATE TABLE sales (id BIGINT)",
        "CREATE TABLE fresh (id BIGINT); DROP TABLE sales; ALTER TABLE fresh RENAME TO sales",
        "CREATE TABLE fresh (id BIGINT); ALTER TABLE sales RENAME TO former;
         ALTER TABLE fresh RENAME TO sales; DROP TABLE former",
    ] {
        admin.rows(Prod, replacement).await;
        let refusal = analyst.forbidden(Prod, "SELECT * FROM sales").await;
        assert!(refusal.message.contains("restricted"), "{replacement}");
    }
}

#[tokio::test]
async fn grants_add_up_to_no_cell_that_none_of_them_gives() {
    let (server, admin) = shop_with_sales(Store::Sqlite).await;
    let developer = admin.add_member(&server, Developer).await;
    let (table, column) = ("sales".into(), "email".into());
    admin.call(SetMask { workspace: shop(), table, column, method: MaskMethod::Null }).await;
    let (east, second) = ("region = 'east'", "id = 2");
    let clear = |terms| Terms { clear: true, ..terms };
    let cases: [(Vec<Terms>, &[&str]); 6] = [
        (vec![terms(&["id"], east), terms(&["code"], east)], &["1|10", "3|30"]),
        (vec![terms(&["id", "code"], east), terms(&["id", "region"], second)], &["1", "2", "3"]),
        (vec![terms(&["id"], ""), terms(&[], east)], &["1", "2", "3", "4"]),
        (vec![terms(&["code"], east), terms(&["id"], second)], &["2"]),
        (vec![clear(terms(&["email"], second)), terms(&["id"], second)], &["2|bo@example.com"]),
        (vec![clear(terms(&["email"], second)), terms(&["email"], east)], &["NULL"; 3]),
    ];
    for (given, expected) in cases {
        let mut grants = Vec::new();
        for terms in given.clone() {
            grants.push(admin.grant("sales", developer.grantee(), terms).await);
        }
        assert_eq!(developer.rows(Dev, "SELECT * FROM shop.sales").await, expected, "{given:?}");
        for grant in grants {
            admin.revoke(grant).await;
        }
    }
}
