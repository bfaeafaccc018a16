//! What the trail keeps of queries and exports, and finding it again.

use futures::TryStreamExt;
use headrace_api::{
    Endpoint,
    Env::{Dev, Prod},
    ProblemKind, Uuid,
    access::Role,
    audit::{AuditEvent, AuditFilter, AuditFormat},
    endpoint::Method,
    grant::{CreateGrant, Grantee},
    query::{CheckSql, ExportFormat, ExportResult},
    run::State,
    workspace::UpdateWorkspace,
};
use serde_json::json;
use sqlx::AssertSqlSafe;

use crate::{
    deployments::requiring_approval,
    history::past::metadata,
    support::{Shop, Store, User, assert_mentions, job, shop},
};

on_both_stores!(queries_and_exports_are_recorded_and_found_in_a_long_trail);

/// From criteria such as `user=ann&action=table`.
fn filter(criteria: &str) -> AuditFilter {
    let pairs: Vec<_> = criteria.split('&').filter_map(|pair| pair.split_once('=')).collect();
    AuditFilter::from_fn(|name| pairs.iter().find(|it| it.0 == name).map(|it| it.1.into()))
}

/// All the pages of a search in the user's workspace.
async fn find(user: &User, criteria: &str) -> Vec<AuditEvent> {
    let (mut events, mut before) = (Vec::new(), None);
    loop {
        let page = user.call(filter(criteria).search_in(user.workspace.clone(), before)).await;
        events.extend(page.events);
        before = page.next;
        if before.is_none() {
            return events;
        }
    }
}

async fn briefly(user: &User, criteria: &str) -> Vec<String> {
    find(user, criteria).await.iter().map(|it| format!("{} {}", it.action, it.object)).collect()
}

async fn download(user: &User, request: impl Endpoint) -> String {
    let pieces = user.client.download_bytes(&request).await.unwrap();
    String::from_utf8(pieces.try_concat().await.unwrap()).unwrap()
}

async fn queries_and_exports_are_recorded_and_found_in_a_long_trail(store: Store) {
    let fixture = Shop::open(store).await;
    record_reads(&fixture).await;
    search_among_many(&fixture).await;
    let mut of_trail = headrace_api::endpoints();
    of_trail.retain(|endpoint| endpoint.path.contains("/audit"));
    assert!(!of_trail.is_empty() && of_trail.iter().all(|it| it.method == Method::Get));
}

async fn record_reads(Shop { server, admin, .. }: &Shop) {
    admin.rows(Prod, "CREATE VIEW notes AS SELECT note FROM orders").await;
    let analyst = admin.add_member(server, Role::Analyst).await;
    let script = r#"SELECT * FROM notes -- secret
        WHERE note IN ('it''s secret', "a \" secret", R"(secret\)") /* secret */ LIMIT 7;
        SELECT `id` + 1.5e3 AS n2 FROM orders WHERE dt = '${bizdate}'"#;
    let query = analyst.query(Prod, script).await.unwrap().id;
    let (workspace, format) = (shop(), ExportFormat::Json);
    download(&analyst, ExportResult { workspace, env: Prod, query, statement: 1, format }).await;
    let (sql, params) = ("SELECT * FROM orders".into(), Default::default());
    analyst.call(CheckSql { workspace: shop(), env: Prod, sql, params }).await;
    let mut events = briefly(admin, &format!("user=THE-analyst&text={query}")).await;
    events.sort();
    let of_query = ["export", "run"].map(|verb| format!("query.{verb} {query}"));
    let of_tables = ["export notes", "export orders", "read notes", "read orders"];
    assert_eq!(events, [&of_query[..], &of_tables.map(|it| format!("table.{it}"))].concat());
    assert_eq!(find(admin, "user=the-analyst&action=table.read").await.len(), 2);
    assert_eq!(
        find(admin, &format!("action=query.run&object={query}")).await[0].detail,
        "SELECT * FROM notes WHERE note IN (?, ?, R?) LIMIT ?; \
         SELECT `id` + ? AS n2 FROM orders WHERE dt = ?"
    );

    analyst.query(Prod, "DROP VIEW notes").await.unwrap_err();
    assert_eq!(find(admin, "action=query.refused").await[0].user, "the-analyst");
    admin.rows(Dev, "INSERT INTO orders PARTITION (dt='1') VALUES (1, 'secret')").await;
    for (script, kept) in [
        ("SET a.key=secret-1; SELECT b=c", "SET a.key=?; SELECT b=c"),
        ("SELECT 'O'Brien', 'secret', 'D'Arcy'", "SELECT ?…"),
        ("SELECT 1, 'a, '%secret%', '+secret'", "SELECT ?, ?…"),
    ] {
        analyst.query(Prod, script).await.unwrap_err();
        assert_eq!(find(admin, "action=query.run").await[0].detail, kept);
    }
    let reader = json!({"table": "orders", "partition": ["dt=1"], "column": ["*"]});
    let run = admin.sync(Dev, &job("odps", reader, "orders", "dt=2"), State::Succeeded).await;
    assert_eq!(briefly(admin, &format!("text={}", run.summary.id)).await[0], "table.read orders");
    assert_eq!(find(admin, "text=secret").await, []);
}

/// More events than one step of a search looks at, three in each second from 2001-01-01 on.
async fn plant(fixture: &Shop) {
    let statement = "INSERT INTO audit
          (id, happened_at, user_name, workspace_id, workspace_name, action, object, detail)
        WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20999)
        SELECT '0000000a-0000-7000-8000-0000000' || CAST(10000 + n AS TEXT),
          978307200000 + n / 3 * 1000, 'planter', w.id, 'shop', 'seed.plant', 'Row' || CAST(n AS TEXT),
          CASE WHEN n % 100 = 0 THEN '=100%_\"sure\", yes' ELSE '100 sure' END
        FROM numbers, workspaces w WHERE w.name = 'shop'";
    let mut db = metadata(&fixture.server).await;
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut db).await.unwrap();
}

async fn search_among_many(fixture @ Shop { server, admin, .. }: &Shop) {
    plant(fixture).await;
    let objects = |events: Vec<AuditEvent>| Vec::from_iter(events.into_iter().map(|it| it.object));
    let rows = |numbers: &[u32]| Vec::from_iter(numbers.iter().map(|n| format!("Row{n}")));
    let hundreds = rows(&Vec::from_iter((0..210).rev().map(|n| n * 100)));
    let seconds = "from=2001-01-01T08:00:01+08:00&to=2001-01-01T00:00:02.0001Z";
    for (criteria, expected) in [
        ("text=YES 100%_", hundreds.clone()),
        ("action=seed&text=%", hundreds.clone()),
        ("object=row7&user=planter&action=seed.plant", rows(&[7])),
        ("object=row7&user=admin", Vec::new()),
        ("action=see", Vec::new()),
        (seconds, rows(&[8, 7, 6, 5, 4, 3])),
        ("to=2000-12-31", Vec::new()),
    ] {
        assert_eq!(objects(find(admin, criteria).await), expected, "{criteria}");
    }
    // All were planted within two hours of midnight in UTC, which is the evening before there.
    let timezone = Some("America/New_York".into());
    admin.call(UpdateWorkspace { timezone, ..requiring_approval(false) }).await;
    assert_eq!(objects(find(admin, "text=yes&from=20001231&to=2000-12-31").await), hundreds);
    for criteria in ["from=soon", "from=2001-01-03&to=2001-01-01"] {
        admin.refused(ProblemKind::Invalid, filter(criteria).search(None)).await;
    }

    let neighbour = admin.add_user(server, "neighbour").await.create_workspace("depot").await;
    let (table, to) = ("orders".into(), Grantee::User { user: "neighbour".into() });
    let (terms, reason) = Default::default();
    admin.call(CreateGrant { workspace: shop(), table, to, terms, reason }).await;
    let query = neighbour.query(Dev, "SELECT * FROM shop.orders").await.unwrap().id;
    let (workspace, format) = ("depot".into(), ExportFormat::Csv);
    download(&neighbour, ExportResult { workspace, env: Dev, query, statement: 0, format }).await;
    assert_eq!(
        briefly(admin, "user=neighbour&text=from workspace depot").await,
        ["table.export orders", "table.read orders"]
    );
    let own = find(&neighbour, "").await.into_iter().map(|it| it.action);
    assert_eq!(Vec::from_iter(own), ["query.export", "query.run", "workspace.create"]);
    assert_eq!(find(&neighbour, "user=planter").await, []);
    let foreign: Uuid = find(admin, "object=row7").await[0].id;
    neighbour
        .refused(ProblemKind::NotFound, filter("").search_in("depot".into(), Some(foreign)))
        .await;

    let lines = download(admin, filter("user=planter").export(AuditFormat::JsonLines)).await;
    let events = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(objects(events), rows(&Vec::from_iter((0..21_000).rev())));
    let csv = admin.cli.ok(&["audit", "-w", "shop", "--object", "row0", "--export", "csv"]).await;
    assert_eq!(
        csv,
        "\u{feff}id,at,user,workspace,env,action,object,detail\n\
         0000000a-0000-7000-8000-000000010000,2001-01-01T00:00:00.000Z,planter,shop,,seed.plant,\
         Row0,\"'=100%_\"\"sure\"\", yes\"\n"
    );
    let exports = admin.cli.ok(&["audit", "--all", "--action", "audit.export", "as"]).await;
    assert_mentions(exports, &["as csv, object row0", "installation", "as jsonl, user planter"]);
}
