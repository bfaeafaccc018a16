//! A masked column leaves the warehouse only as an admin has chosen.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    access::Role,
    stream::{Delivery, StreamDefinition},
};
use serde_json::json;

use super::{command, masking};
use crate::{
    deployments::{applying, committing, deploying, sql},
    streams::support::{Engine, Source, Streaming, definition},
    support::{assert_mentions, sync_node},
};

const SETUP: &str = "CREATE TABLE people (email VARCHAR(20) PRIMARY KEY, phone VARCHAR(11));
                     INSERT INTO people VALUES ('ann@example.com', '13812345678')";

#[tokio::test]
async fn syncs_and_deliveries_wait_for_an_admins_choice_and_follow_it() {
    let (it, crm) =
        tokio::join!(Streaming::open(Engine::Mysql, SETUP), Source::start(Engine::Postgres));
    for env in [Dev, Prod] {
        it.admin.add_source(env, "crm", &crm.url()).await;
    }
    tokio::join!(export(&it, &crm), deliver(&it, &crm));
    let listed = command(&it.admin, "mask exports", 0).await;
    assert_mentions(listed, &["node `out` of `daily`", "stream `live`", "email, phone"]);
}

async fn export(Streaming { server, admin, .. }: &Streaming, crm: &Source) {
    crm.execute("CREATE TABLE leads (phone text, name text)").await;
    admin.create_table("CREATE TABLE users (phone STRING, name STRING)").await;
    admin.create_table("CREATE TABLE ends (digits STRING)").await;
    admin.rows(Prod, "INSERT INTO users VALUES ('13812345678', 'Ann'), ('0', 'Bo')").await;
    admin.call(masking("users.phone", "keep-ends:3,4")).await;
    let job = json!({"type": "job", "version": "2.0", "steps": [
        {"stepType": "odps", "category": "reader", "parameter":
            {"table": "users", "column": ["*"], "where": "phone LIKE '%1234%'"}},
        {"stepType": "postgresql", "category": "writer", "parameter":
            {"datasource": "crm", "table": "leads", "column": ["*"], "preSql": ["DELETE FROM leads"]}},
    ]});
    let ends = sql("ends", "INSERT OVERWRITE TABLE ends SELECT substr(phone, 4, 4) FROM users");
    admin.call(applying("daily", [sync_node("out", &job, &[]), ends])).await;
    let version = admin.call(committing("daily")).await.number;
    let refusal = admin.client.call(&deploying("daily", version)).await.unwrap_err();
    assert_mentions(refusal, &["`phone` of `users`", "no admin has chosen"]);
    admin.refused(ProblemKind::Conflict, admin.sync_request(Prod, &job)).await;

    command(admin, "mask export users --to crm --as masked --env prod", 0).await;
    admin.call(deploying("daily", version)).await;
    command(admin, "workflow run daily --env prod", 0).await;
    assert_eq!(crm.rows("SELECT * FROM leads").await, ["138****5678|Ann"]);
    assert_eq!(admin.rows(Prod, "SELECT max(digits) FROM ends").await, ["1234"]);

    // A mask that comes after the deployment needs a choice too.
    admin.call(masking("users.name", "redact")).await;
    assert_mentions(
        command(admin, "workflow run daily --env prod", 1).await,
        &["`name` of `users`"],
    );
    command(admin, "mask export users --to crm --as clear --env prod", 0).await;
    command(admin, "workflow run daily --env prod", 0).await;
    assert_eq!(crm.rows("SELECT * FROM leads").await, ["13812345678|Ann"]);

    let developer = admin.add_member(server, Role::Developer).await;
    command(admin, "mask export users --to crm --as clear", 0).await;
    developer.refused(ProblemKind::Forbidden, developer.sync_request(Dev, &job)).await;
}

async fn deliver(it: &Streaming, crm: &Source) {
    let deliveries = vec![Delivery { target: "crm".into(), ..Delivery::default() }];
    it.create(StreamDefinition { deliveries, ..definition(&["people"]) }).await;
    it.wait().await;
    it.admin.call(masking("people.email", "redact")).await;
    it.admin.call(masking("people.phone", "keep-ends:3,4")).await;
    it.source.execute("INSERT INTO people VALUES ('bo@example.com', '13900001111')").await;
    assert_mentions(it.try_wait().await.unwrap_err(), &["no admin has chosen"]);
    assert_eq!(crm.rows("SELECT * FROM people").await, ["ann@example.com|13812345678"]);

    command(&it.admin, "mask export people --to crm --as masked", 0).await;
    assert_mentions(it.try_wait().await.unwrap_err(), &["is a key"]);
    it.admin.call(masking("people.email", "hash")).await;
    it.wait().await;
    it.source.execute("UPDATE people SET phone = '13700002222' WHERE email LIKE 'bo%'").await;
    it.wait().await;
    let delivered = crm.rows("SELECT length(email), phone FROM people").await;
    assert_eq!(delivered, ["32|137****2222", "32|138****5678"]);

    command(&it.admin, "mask export people --to crm --as clear", 0).await;
    it.wait().await;
    let all = "SELECT * FROM people";
    assert_eq!(crm.rows(all).await, it.source.rows(all).await);
}
