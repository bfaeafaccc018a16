//! Masks reach tables that are older than lineage, and pass through tables that are long gone.

use chrono::TimeDelta;
use headrace_api::{Env::Dev, mask::ListMasks};
use headrace_testkit::eventually;

use crate::{
    deployments::{applying, sql},
    history::past::{age, count_in_metadata, metadata},
    masks::masking,
    support::{Server, Store, User, shop},
};

async fn masks(user: &User) -> Vec<String> {
    let all = user.call(ListMasks { workspace: shop(), table: None }).await.into_iter();
    super::sorted(all.map(|mask| format!("{}.{} {}", mask.table, mask.column, mask.method)))
}

on_both_stores!(masks_reach_what_was_derived_long_ago);

async fn masks_reach_what_was_derived_long_ago(store: Store) {
    let mut server = Server::start(store).await;
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let script = "CREATE TABLE ods (id BIGINT, phone STRING, mail STRING);
        CREATE TABLE dw (id BIGINT, tel STRING); CREATE TABLE sent (address STRING);
        CREATE TABLE typed AS SELECT upper(phone) AS loud FROM ods";
    admin.query(Dev, script).await.unwrap();
    let swap = "CREATE TABLE next AS SELECT phone AS number FROM ods;
        ALTER TABLE next RENAME TO swapped";
    admin.query(Dev, swap).await.unwrap();
    let build = "CREATE TABLE tmp AS SELECT * FROM ods;
        INSERT INTO dw SELECT id, phone FROM tmp; DROP TABLE tmp;
        DROP TABLE IF EXISTS day_${bizdate}; CREATE TABLE day_${bizdate} AS SELECT tel FROM dw";
    admin.call(applying("daily", [sql("build", build)])).await;
    let run =
        |workflow, day| ["workflow", "run", workflow, "--workspace", "shop", "--bizdate", day];
    admin.cli.ok(&run("daily", "20270101")).await;

    // As an upgrade leaves it.
    let upgrade = "DELETE FROM lineage_links; INSERT INTO unlinked_tables SELECT id, workspace_id FROM tables";
    sqlx::raw_sql(upgrade).execute(&mut metadata(&server).await).await.unwrap();
    admin.call(masking("ods.phone", "hash")).await;
    let mut expected = vec![
        "day_20270101.tel hash",
        "dw.tel hash",
        "ods.phone hash",
        "swapped.number redact",
        "typed.loud redact",
    ];
    assert_eq!(masks(&admin).await, expected);

    // Each run makes two tables anew. The last one no longer reads them.
    let send =
        "DROP TABLE IF EXISTS stage; CREATE TABLE stage AS SELECT mail, 'k' AS code FROM ods;
        CREATE TABLE step AS SELECT * FROM stage;
        INSERT INTO sent SELECT mail FROM step; INSERT INTO dw (tel) SELECT code FROM step;
        DROP TABLE step";
    let last = "DROP TABLE stage; CREATE TABLE stage (code STRING);
        INSERT INTO sent SELECT CAST(id AS STRING) FROM ods; INSERT INTO dw (id) SELECT id FROM ods";
    for code in [send, send, send, last] {
        admin.call(applying("mail", [sql("send", code)])).await;
        admin.cli.ok(&run("mail", "20270101")).await;
    }
    let into_sent = "lineage_links JOIN tables ON tables.id = table_id WHERE name = 'sent'";
    assert_eq!(count_in_metadata(&server, into_sent).await, 4);
    age(&server, TimeDelta::days(30)).await;
    let dropped = "tables WHERE dropped_at IS NOT NULL";
    eventually("they are purged", async || count_in_metadata(&server, dropped).await == 0).await;
    server.kill();
    server.start_again().await;
    // The last run's, one from `ods.mail` for the others, and one from the name `stage`.
    let from_gone = format!("{into_sent} AND from_table NOT IN (SELECT id FROM tables)");
    eventually("their links are joined", async || {
        count_in_metadata(&server, into_sent).await == 3
            && count_in_metadata(&server, &from_gone).await == 1
    })
    .await;
    let admin = server.log_in("admin").await;
    admin.call(masking("ods.mail", "hash")).await;
    admin.call(masking("stage.code", "null")).await;
    expected.splice(..2, ["day_20270101.tel null", "dw.tel null", "ods.mail hash"]);
    expected.splice(4..4, ["sent.address hash", "stage.code null"]);
    assert_eq!(masks(&admin).await, expected);
}
