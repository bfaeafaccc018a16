//! What commits and deployments say that they would break.

use headrace_api::{
    Env::Prod,
    deploy::PlanDeployment,
    lineage::Impact,
    table::{Column, ColumnType, CommitTable, PlanPromotion, TableDefinition},
};
use serde_json::json;

use crate::{
    deployments::{applying, ship, sql},
    support::{Server, Store, User, assert_mentions, shop, sync_node},
};

const FILL: &str = "INSERT OVERWRITE TABLE ods (id, phone, note, spare) VALUES (1, 'p', 'n', 's')";

/// The names of what breaks, all that is said of it, and the columns downstream.
fn summary(Impact { breaks, columns, unknown }: Impact) -> (String, String, String) {
    assert_eq!(unknown, None);
    let mut names: Vec<_> = breaks.iter().map(|it| it.what.name.as_str()).collect();
    names.sort();
    let reasons: Vec<_> = breaks.iter().map(|it| it.reason.as_str()).collect();
    (names.join(" "), reasons.join("\n"), columns.join(" ").replace("shop.", ""))
}

async fn promotion(admin: &User, definition: TableDefinition) -> Impact {
    admin
        .call(CommitTable { workspace: shop(), definition, fingerprint: None, confirm: true })
        .await;
    admin.call(PlanPromotion { workspace: shop(), table: "ods".into() }).await.impact
}

async fn deployment(admin: &User, offline: bool) -> Impact {
    let workflow = "feed".into();
    admin.call(PlanDeployment { workspace: shop(), workflow, version: None, offline }).await.impact
}

#[tokio::test]
async fn plans_name_the_nodes_and_columns_that_a_change_would_break() {
    let server = Server::start(Store::Sqlite).await;
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let ddl = "CREATE TABLE ods (id BIGINT, phone STRING, note STRING, spare STRING)";
    let ods = admin.create_table(ddl).await.definition;
    let tables = "CREATE TABLE dw (id BIGINT, phone STRING); CREATE TABLE ads (phone STRING);
        CREATE TABLE mirror LIKE ods; CREATE TABLE notes (note STRING);
        CREATE VIEW ids AS SELECT id FROM ods";
    admin.query(Prod, tables).await.unwrap();
    admin.call(applying("feed", [sql("fill", FILL)])).await;
    ship(&admin, "feed").await;
    let copy = json!({"type": "job", "version": "2.0", "steps": [
        {"stepType": "odps", "category": "reader", "parameter": {"table": "ods", "column": ["note"]}},
        {"stepType": "odps", "category": "writer", "parameter":
            {"table": "notes", "column": ["note"], "truncate": true}},
    ]});
    let readers = [
        sql("build", "INSERT OVERWRITE TABLE dw SELECT id, phone FROM ods WHERE note <> ''"),
        sql("report", "INSERT OVERWRITE TABLE ads SELECT upper(phone) FROM dw"),
        sql("star", "INSERT OVERWRITE TABLE mirror SELECT * FROM ods"),
        sync_node("copy", &copy, &[]),
    ];
    admin.call(applying("use", readers)).await;
    ship(&admin, "use").await;

    type Edit = fn(&mut Vec<Column>);
    let cases: [(Edit, &str, &[&str], &str); 6] = [
        (|it| it[0].comment = "the key".into(), "", &[], ""),
        (
            |it| it[0].column_type = ColumnType::String,
            "build ids star",
            &["It reads `shop.ods.id`, which changes from BIGINT to STRING."],
            "dw.id ids.id mirror.id",
        ),
        (
            |it| it.swap(1, 3),
            "star",
            &["no longer fill `shop.mirror.phone` and `shop.mirror.spare` as it does"],
            "mirror.phone mirror.spare",
        ),
        (
            |it| it.push(Column::new("more", ColumnType::String)),
            "star",
            &["fills 4 columns of `mirror`, but its rows have 5"],
            "mirror.id mirror.note mirror.phone mirror.spare",
        ),
        (
            |it| it[1].name = "tel".into(),
            "build fill star",
            &["It reads `shop.ods.phone`, which is renamed to `tel`.", "no column `phone` to fill"],
            "ads.phone dw.id dw.phone ids.id mirror.id mirror.note mirror.phone mirror.spare \
             notes.note ods.id ods.note ods.spare",
        ),
        (
            |it| drop(it.remove(2)),
            "build copy fill star",
            &["It reads `shop.ods.note`, which is dropped."],
            "ads.phone dw.id dw.phone ids.id mirror.id mirror.note mirror.phone mirror.spare \
             notes.note ods.id ods.phone ods.spare",
        ),
    ];
    for (edit, broken, reasons, columns) in cases {
        let mut definition = ods.clone();
        edit(&mut definition.columns);
        let found = summary(promotion(&admin, definition).await);
        assert_eq!((found.0.as_str(), found.2.as_str()), (broken, columns), "{}", found.1);
        assert_mentions(found.1, reasons);
    }
    let command = ["table", "commit", "ods", "--env", "prod", "--dry-run", "--workspace", "shop"];
    let printed = admin.cli.ok(&command).await;
    assert_mentions(
        printed,
        &["Breaks node use/build: It reads `shop.ods.note`", "  shop.ads.phone"],
    );

    assert_eq!(deployment(&admin, false).await, Impact::default());
    let without_phone = "INSERT OVERWRITE TABLE ods (id, note, spare) VALUES (1, 'n', 's')";
    admin.call(applying("feed", [sql("fill", without_phone)])).await;
    let (broken, reasons, columns) = summary(deployment(&admin, false).await);
    assert_eq!((&*broken, &*columns), ("build fill star", "ads.phone dw.phone mirror.phone"));
    assert_mentions(reasons, &["no longer fills `shop.ods.phone`", "which no node fills any more"]);
    assert_eq!(summary(deployment(&admin, true).await).0, "build copy ids star");

    // A node may make the table anew, with other columns.
    let anew = "DROP TABLE ods; CREATE TABLE ods AS SELECT 1L AS id, 'p' AS phone, 'n' AS note";
    let too_few = sql("short", "INSERT INTO notes SELECT 'a', 'b'");
    admin.call(applying("feed", [sql("fill", anew), too_few])).await;
    let (broken, reasons, _) = summary(deployment(&admin, false).await);
    assert_eq!(broken, "fill short star");
    assert_mentions(reasons, &["`shop.ods.spare`, which is dropped", "but its rows have 2"]);

    // What can't be planned is named, and not passed over.
    let daily = sql("daily", "INSERT INTO day_${bizdate} SELECT spare FROM ods");
    admin.call(applying("dated", [daily])).await;
    ship(&admin, "dated").await;
    let unknown = deployment(&admin, false).await.unknown;
    assert_mentions(unknown.unwrap(), &["Check by hand", "node dated/daily"]);
}
