//! The graph around a table.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    access::Role,
    history::UndoVersion,
    lineage::{GetLineage, LineageKind},
    stream::{Delivery, StreamDefinition},
};
use serde_json::json;

use super::{asking, columns, links};
use crate::{
    deployments::{applying, sql},
    streams::support::{Engine, SOURCE, Source, Streaming, definition},
    support::{Server, Store, assert_mentions, job, sync_node},
};

on_both_stores!(a_column_is_followed_from_its_source_to_its_export_through_every_change);

async fn a_column_is_followed_from_its_source_to_its_export_through_every_change(store: Store) {
    let (server, source) = tokio::join!(Server::start(store), Source::start(Engine::Postgres));
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let setup = "CREATE TABLE people (id int, tel text); INSERT INTO people VALUES (1, '138');
                 CREATE TABLE sent (code text)";
    source.execute(setup).await;
    admin.add_source(Dev, "crm", &source.url()).await;
    let tables = "CREATE TABLE ods (id BIGINT, phone STRING, area STRING);
        CREATE TABLE dw (id BIGINT, code STRING);
        CREATE VIEW tidy AS SELECT id, trim(phone) AS phone FROM ods";
    admin.query(Dev, tables).await.unwrap();
    let reader = json!({"datasource": "crm", "table": "people", "column": ["id", "tel"]});
    let mut load = job("postgresql", reader, "ods", "");
    load["transformer"] = json!([{"name": "compute", "parameter": {"name": "area", "expression": "substr(tel, 1, 2)"}}]);
    let export = json!({"type": "job", "version": "2.0", "steps": [
        {"stepType": "odps", "category": "reader", "parameter": {"table": "dw", "column": ["code"]}},
        {"stepType": "postgresql", "category": "writer", "parameter":
            {"datasource": "crm", "table": "sent", "column": ["code"]}},
    ]});
    let code = "CREATE TABLE tmp AS SELECT * FROM tidy;
        INSERT OVERWRITE TABLE dw SELECT id, phone FROM tmp; DROP TABLE tmp";
    let nodes =
        [sync_node("load", &load, &[]), sql("build", code), sync_node("send", &export, &[])];
    admin.call(applying("daily", nodes)).await;

    // A viewer reads no rows, and sees the same before the first run as after it.
    let viewer = admin.add_member(&server, Role::Viewer).await;
    let path = [
        "crm:people.tel = ods.phone",
        "dw.code = crm:sent.code",
        "ods.phone ~ tidy.phone",
        "tidy.phone = tmp.phone",
        "tmp.phone = dw.code",
    ];
    let tables = |sign: char| {
        [
            format!("crm:people {sign} ods: node daily/load"),
            "dw > crm:sent: node daily/send".into(),
            "ods > tidy: view tidy".into(),
            format!("tidy {sign} tmp: node daily/build"),
            format!("tmp {sign} dw: node daily/build"),
        ]
    };
    let at_once = || GetLineage { at_once: Some(true), ..asking(Dev, "dw", Some("code")) };
    let first = viewer.call(at_once()).await;
    assert!(first.is_partial && links(&first).contains(&tables('?')[1]), "{first:?}");
    let planned = viewer.call(asking(Dev, "dw", Some("code"))).await;
    assert!(!planned.is_partial);
    assert_eq!(viewer.call(at_once()).await, planned);
    assert_eq!(links(&planned), tables('?'));
    assert_eq!(columns(&planned), path);
    admin.cli.ok(&["workflow", "run", "daily", "--workspace", "shop"]).await;
    assert_eq!(source.rows("SELECT code FROM sent").await, ["138"]);
    let recorded = viewer.call(asking(Dev, "dw", Some("code"))).await;
    assert_eq!(links(&recorded), tables('>'));
    assert_eq!(columns(&recorded), path);
    let tmp = recorded.tables.iter().find(|table| table.name == "tmp").unwrap();
    assert_eq!((tmp.kind, tmp.distance), (LineageKind::Absent, -1));

    let near = GetLineage { upstream: Some(1), downstream: Some(0), ..asking(Dev, "ods", None) };
    let near = viewer.call(near).await;
    let loaded =
        ["crm:people.id = ods.id", "crm:people.tel = ods.phone", "crm:people.tel ~ ods.area"];
    assert_eq!(columns(&near), loaded);
    assert!(near.tables[0].has_more && !near.tables[1].has_more);
    let unknown = viewer.refused(ProblemKind::NotFound, asking(Dev, "ods", Some("phon"))).await;
    assert_mentions(unknown, &["ods.phon", "`phone`"]);

    // Links follow renames. An overwrite takes their place, and undoing it brings them back.
    let by_hand = "CREATE TABLE copy AS SELECT area FROM ods;
        ALTER TABLE copy CHANGE COLUMN area RENAME TO zone; ALTER TABLE copy RENAME TO zones";
    admin.query(Dev, by_hand).await.unwrap();
    let copied = ["crm:people.tel ~ ods.area", "ods.area = zones.zone"];
    let zones = || async { columns(&viewer.call(asking(Dev, "zones", Some("zone"))).await) };
    assert_eq!(zones().await, copied);
    admin.query(Dev, "INSERT OVERWRITE TABLE zones VALUES ('none')").await.unwrap();
    assert_eq!(zones().await, [""; 0]);
    let version = admin.table(Dev, "zones").await.version;
    let (workspace, table) = ("shop".into(), "zones".into());
    let undo = UndoVersion { workspace, env: Dev, table, version, partition: None, confirm: true };
    admin.call(undo).await;
    let command = ["table", "lineage", "zones.zone", "--workspace", "shop"];
    let printed = viewer.cli.json(&command).await;
    let expected = json!([
        {"from": "crm:people.tel", "to": "shop_dev.ods.area", "value": "computed"},
        {"from": "shop_dev.ods.area", "to": "shop_dev.zones.zone", "value": "copied"},
    ]);
    assert_eq!(printed, expected);

    // Another workspace's table is named only to its members.
    admin.query(Prod, "CREATE TABLE shared (id BIGINT)").await.unwrap();
    admin.cli.ok(&["grant", "add", "shared", "--user", "admin", "--workspace", "shop"]).await;
    let other = admin.create_workspace("other").await;
    other.query(Dev, "CREATE TABLE taken AS SELECT id FROM shop.shared").await.unwrap();
    let shared = || asking(Prod, "shared", None);
    assert_eq!(columns(&admin.call(shared()).await), ["shop.shared.id = other_dev.taken.id"]);
    let seen = viewer.call(shared()).await;
    assert_eq!(links(&seen), ["shop.shared > Other workspaces: "]);
    assert_eq!(columns(&seen), [""; 0]);
    other.query(Prod, "CREATE TABLE secret (hidden BIGINT)").await.unwrap();
    admin.cli.ok(&["grant", "add", "secret", "--user", "admin", "--workspace", "other"]).await;
    admin.query(Dev, "CREATE TABLE got AS SELECT hidden AS id FROM other.secret").await.unwrap();
    let got = || asking(Dev, "got", None);
    assert_eq!(columns(&admin.call(got()).await), ["other.secret.hidden = got.id"]);
    let seen = viewer.call(got()).await;
    assert_eq!(links(&seen), ["From other workspaces > got: run by hand"]);
    assert_eq!(columns(&seen), [""; 0]);
}

#[tokio::test]
async fn streams_and_whole_database_syncs_lead_back_to_their_sources() {
    let setup = r#"CREATE TABLE t (id int PRIMARY KEY, "Tel" text); INSERT INTO t VALUES (1, 'x');
        CREATE TABLE u (id int PRIMARY KEY)"#;
    let it = Streaming::open(Engine::Postgres, setup).await;
    let target = Source::start(Engine::Postgres).await;
    it.admin.add_source(Dev, "replica", &target.url()).await;
    let deliveries = vec![Delivery { target: "replica".into(), ..Delivery::default() }];
    it.create(StreamDefinition { deliveries, ..definition(&["t"]) }).await;
    it.wait().await;
    let script = "CREATE TABLE changes AS SELECT tel FROM t_history";
    it.admin.query(Dev, script).await.unwrap();
    let graph = it.admin.call(asking(Dev, "t", Some("tel"))).await;
    let source = graph.tables.iter().find(|table| table.distance == -1).unwrap();
    assert_eq!((source.place.as_str(), source.name.rsplit('.').next()), (SOURCE, Some("t")));
    let mut expected = [
        format!("{source}.Tel = t.tel"),
        "t.tel = replica:t.tel".into(),
        "t.tel = t_history.tel".into(),
        "t_history.tel = changes.tel".into(),
    ];
    expected.sort();
    assert_eq!(columns(&graph), expected);

    let copy = ["sync", "database", "--workspace", "shop", "--source", SOURCE, "--tables", "u"];
    it.admin.cli.ok(&copy).await;
    let graph = it.admin.call(asking(Dev, "u", None)).await;
    assert_eq!(columns(&graph), [format!("{SOURCE}:public.u.id = u.id")]);
}
