//! A value in a masked column is in no reply of any endpoint, and no query confirms a guess of it.

use std::collections::BTreeSet;

use futures::future::join_all;
use headrace_api::{
    Env::{self, Dev, Prod},
    Uuid,
    access::{Access, Role},
    endpoint::{Call, Declaration, Method, placeholders},
    endpoints,
    grant::{CreateGrant, Grantee, Terms},
    history::{ListDroppedTables, RestoreTable},
    quality::{CommitRules, DeployRules, ListHeldBatches, Rule, SaveRules, Strength, Test},
    run::State,
};
use headrace_testkit::HttpMock;
use serde_json::{Value, json};

use super::{command, masking};
use crate::{
    deployments::{applying, ship, sql},
    streams::support::{Engine, Streaming},
    support::{Browser, User, job, shop},
};

const CANARY: &str = "canary7f3a@example.com";
/// Enough of it to tell a leak, in whatever case.
const TRACE: &str = "canary7f3a";
const WRONG_GUESS: &str = "wrong00000@example.com";
const TABLES: [&str; 7] =
    ["users", "copies", "olden", "seen", "people", "people_log", "people_history"];

/// Those that give values, and so have to have answered someone for the search to count.
const WITH_VALUES: &str = "GetResultPage ExportResult ProfileTable DiffTable GetOffenders GetLog \
                           GetRun ListChecks ListVersions PreviewSource PreviewSync SuggestRules";

#[tokio::test]
async fn a_masked_value_is_in_no_reply_and_no_query_confirms_it() {
    let setup = format!(
        "CREATE TABLE people (id INT PRIMARY KEY, email VARCHAR(40));
         INSERT INTO people VALUES (1, '{CANARY}')"
    );
    let (it, files) = (Streaming::open(Engine::Mysql, &setup).await, HttpMock::start());
    let Streaming { server, admin, .. } = &it;
    let planted = plant(&it, &files).await;
    let mut members = Vec::new();
    for role in [Role::Analyst, Role::Developer, Role::Viewer] {
        members.push(admin.add_member(server, role).await);
    }
    // With this the developer can compare the environments.
    let to = Grantee::User { user: members[1].name.clone() };
    let (table, terms, reason) = ("users".into(), Terms::default(), String::new());
    admin.call(CreateGrant { workspace: shop(), table, to, terms, reason }).await;
    let readers = [(&members[0], Prod), (&members[1], Dev)];
    let mut ids = planted;
    for (user, env) in readers {
        // Results that were kept from before the mask count too.
        ids.push((env, "query", user.query(env, "SELECT * FROM users").await.unwrap().id));
    }
    command(admin, "mask set users.email --method hash", 0).await;
    admin.call(masking("people.email", "redact")).await;
    for (user, env) in readers {
        for table in TABLES {
            let query = user.query(env, &format!("SELECT * FROM {table}")).await.unwrap();
            ids.push((env, "query", query.id));
        }
    }
    ids.extend(attempt(admin, &members[1]).await);

    let browser = Browser::signed_out(server);
    let search = |user, reads| search(&browser, user, &ids, reads);
    let answered = join_all(members.iter().map(|user| search(user, true))).await.concat();
    let silent = WITH_VALUES.split_whitespace().filter(|name| !answered.contains(name));
    assert_eq!(Vec::from_iter(silent), [""; 0], "these refused every call");
    join_all(readers.map(|(user, env)| probe(user, env))).await;
    let clear = admin.rows(Prod, "SELECT min(email) FROM copies").await;
    assert_eq!(clear, [CANARY]);
    // Last come the calls that may change things.
    join_all(members.iter().map(|user| search(user, false))).await;
}

/// Has a developer run, look back at and bring back what holds the canary. Gives what came of it.
async fn attempt(admin: &User, developer: &User) -> Vec<Id> {
    let mut ids = Vec::new();
    let script = format!(
        "CREATE TABLE notes AS SELECT '{CANARY}' email, 1 id; ALTER TABLE notes DROP COLUMN email;
         ALTER TABLE notes ADD COLUMNS (email STRING)"
    );
    admin.rows(Dev, &script).await;
    admin.call(masking("notes.email", "hash")).await;
    for dropped in developer.call(ListDroppedTables { workspace: shop(), env: Dev }).await {
        let (id, name) = (dropped.id, format!("back_{}", dropped.id.simple()));
        developer
            .call(RestoreTable { workspace: shop(), env: Dev, id, name: Some(name.clone()) })
            .await;
        let query = developer.query(Dev, &format!("SELECT * FROM {name}")).await.unwrap();
        ids.push((Dev, "query", query.id));
    }
    assert!(!ids.is_empty());
    let past = developer.query(Dev, "SELECT * FROM notes VERSION AS OF 0").await.unwrap();
    ids.push((Dev, "query", past.id));
    let printing = json!({"type": "job", "version": "2.0", "steps": [
        {"stepType": "odps", "category": "reader", "parameter": {"table": "copies", "column": ["*"]}},
        {"stepType": "stream", "category": "writer", "parameter": {"print": true}},
    ]});
    developer.rows(Dev, "CREATE TABLE numbers (id BIGINT, email BIGINT)").await;
    let misfit = job("odps", json!({"table": "olden", "column": ["1", "email"]}), "numbers", "");
    for (job, state) in [(printing, State::Succeeded), (misfit, State::Failed)] {
        let run = developer.sync(Dev, &job, state).await;
        let log = command(developer, &format!("run log {}", run.summary.id), 0).await;
        assert!(!log.to_lowercase().contains(TRACE), "{log}");
        ids.extend([(Dev, "run", run.summary.id), (Dev, "instance", run.nodes[0].id)]);
    }
    ids
}

/// An environment, a path's placeholder, and an object for it.
type Id = (Env, &'static str, Uuid);

/// Puts the canary into tables, past versions, dirty rows, logs, errors, results and held batches.
async fn plant(it: &Streaming, files: &HttpMock) -> Vec<Id> {
    let admin = &it.admin;
    // A table of this name has been there before.
    let earlier = format!(
        "CREATE TABLE users AS SELECT '{CANARY}' email; CREATE TABLE olden AS SELECT * FROM users;
         DROP TABLE users"
    );
    join_all([Dev, Prod].map(|env| admin.rows(env, &earlier))).await;
    admin.create_table("CREATE TABLE users (id BIGINT, email STRING)").await;
    files.file("/users.csv", format!("1,{CANARY}\n2,other@example.com\nbad,{CANARY}\n"));
    let mut load = loading();
    load["setting"] = json!({"errorLimit": {"record": 1}});
    let cast = "SET odps.function.strictmode = true; SELECT CAST(email AS BIGINT) FROM users";
    admin.call(applying("daily", [sql("users", cast)])).await;
    let deployment = ship(admin, "daily").await.id;
    let in_env = async |env: Env| {
        admin.add_source(env, "files", &files.url()).await;
        command(
            admin,
            &format!("stream create live --source database --tables people --env {env}"),
            0,
        )
        .await;
        command(admin, &format!("stream wait live --env {env}"), 0).await;
        let mut ids = vec![(env, "deployment", deployment)];
        let loaded = admin.sync(env, &load, State::Succeeded).await;
        let refused = admin.sync(env, &loading(), State::Failed).await;
        let run = json!({"workspace": "shop", "env": env, "workflow": "daily"});
        let run: headrace_api::run::RunWorkflow = serde_json::from_value(run).unwrap();
        for run in [loaded, refused, admin.ends_as(&admin.call(run).await, State::Failed).await] {
            ids.extend([(env, "run", run.summary.id), (env, "instance", run.nodes[0].id)]);
        }
        let script = format!(
            "CREATE TABLE copies AS SELECT id, email, upper(email) AS loud FROM users;
             CREATE VIEW seen AS SELECT id, concat(email, '') AS email FROM users;
             INSERT INTO users VALUES ({}, '{CANARY}'); SELECT * FROM users",
            if env == Dev { 3 } else { 4 }
        );
        ids.push((env, "query", admin.query(env, &script).await.unwrap().id));
        ids
    };
    let mut ids = join_all([Dev, Prod].map(&in_env)).await.concat();
    it.source.execute("UPDATE people SET id = 2").await;

    let (workspace, table) = (shop, || "users".to_owned());
    let rules =
        vec![Rule::new("once", Strength::Strong, Test::Unique { columns: vec!["id".into()] })];
    admin.call(SaveRules { workspace: workspace(), table: table(), rules, revision: None }).await;
    let message = String::new;
    let commit =
        CommitRules { workspace: workspace(), table: table(), revision: None, message: message() };
    let version = admin.call(commit).await.number;
    admin
        .call(DeployRules { workspace: workspace(), table: table(), version, message: message() })
        .await;
    for &env in Env::ALL {
        command(admin, &format!("stream wait live --env {env}"), 0).await;
        admin.query(env, "INSERT INTO users SELECT * FROM users").await.unwrap_err();
        let held = ListHeldBatches {
            workspace: workspace(),
            env,
            table: None,
            run: None,
            all: false,
            before: None,
        };
        let batch = admin.call(held).await.remove(0);
        ids.extend([(env, "batch", batch.id), (env, "check", batch.checks[0].id)]);
    }
    ids
}

fn loading() -> Value {
    job(
        "httpfile",
        json!({"datasource": "files", "fileName": "/users.csv", "column": ["*"]}),
        "users",
        "",
    )
}

/// What an endpoint that only reads needs besides its path. Others that take a body get an empty one.
fn fields(endpoint: &str) -> Option<Value> {
    let reader = json!({"kind": "warehouse", "table": "users", "partitions": [], "columns": [], "filter": ""});
    let script = loading().to_string();
    Some(match endpoint {
        "ProfileTable" | "SuggestRules" | "CheckTable" => json!({}),
        "DiffTable" => json!({"key": ["id"]}),
        "ExportResult" => json!({"format": "csv"}),
        "GetOffenders" => json!({"rule": "once"}),
        "CheckSql" => json!({"sql": "SELECT CAST(email AS BIGINT) FROM users"}),
        "PreviewSource" => json!({"reader": reader, "propose": false}),
        "PreviewSync" => {
            json!({"job": headrace_api::sync::script::parse(&script, &Default::default()).unwrap().job})
        }
        _ => return None,
    })
}

/// With each object that the path can name.
fn paths(endpoint: &Declaration, env: Env, ids: &[Id]) -> Vec<String> {
    placeholders(endpoint.path).fold(vec![endpoint.path.to_owned()], |paths, name| {
        let known = ids.iter().filter(|id| (id.0, id.1) == (env, name));
        let known = Vec::from_iter(known.map(|id| id.2.to_string()));
        let values = match name {
            "workspace" => vec![shop()],
            "env" => vec![env.to_string()],
            "table" if endpoint.method != Method::Get && endpoint.name != "ProfileTable" => {
                vec!["users".into(), "people".into()]
            }
            "table" => TABLES.map(String::from).into(),
            "node" => vec!["users".into(), "numbers".into()],
            "column" => vec!["email".into()],
            "stream" => vec!["live".into()],
            "workflow" => vec!["daily".into()],
            "source" => vec!["files".into()],
            _ if known.is_empty() => vec![Uuid::nil().to_string()],
            _ => known,
        };
        let filled = |path: &String| {
            Vec::from_iter(values.iter().map(|it| path.replace(&format!("{{{name}}}"), it)))
        };
        paths.iter().flat_map(filled).collect()
    })
}

/// Calls the endpoints that only read, or all the others. Gives the names of those that answered.
async fn search(browser: &Browser, user: &User, ids: &[Id], reads: bool) -> Vec<&'static str> {
    let mut answered = Vec::new();
    for endpoint in endpoints() {
        let Declaration { name, method, access, .. } = endpoint;
        let fields = fields(name);
        if reads != (method == Method::Get || fields.is_some())
            || matches!(access, Access::GroupToken | Access::Worker | Access::Lease)
        {
            continue;
        }
        let fields = fields.unwrap_or(json!({}));
        let all = Env::ALL.iter().flat_map(|&env| paths(&endpoint, env, ids));
        for mut target in BTreeSet::from_iter(all) {
            let body = method.has_body().then(|| fields.to_string());
            for (key, value) in fields.as_object().unwrap().iter().filter(|_| body.is_none()) {
                target += &format!("?{key}={}", value.as_str().unwrap());
            }
            let request = browser.request(Call { method, target: target.clone(), body });
            let reply = request.bearer_auth(user.token.expose()).send().await.unwrap();
            let (status, text) = (reply.status(), reply.text().await.unwrap());
            let case = format!("{name} at {target} as {}", user.name);
            assert!(!text.to_lowercase().contains(TRACE), "{case} leaks: {text}");
            assert!(status != 500 && status != 401, "{case}: {text}");
            answered.extend(status.is_success().then_some(name));
        }
    }
    answered
}

/// Each query has the same answer for the right guess as for a wrong one.
async fn probe(user: &User, env: Env) {
    let probes = [
        "SELECT count(*) FROM users WHERE email = '?' OR email IN ('?', 'x') OR email LIKE '?%'",
        "SELECT count(*) FROM users WHERE email >= '?' AND email <= '?'",
        "SELECT count(*) FROM users u JOIN (SELECT '?' AS guess) g ON u.email = g.guess",
        "SELECT count(*) FROM (SELECT email FROM users INTERSECT SELECT '?') both_",
        "SELECT count(*) FROM (SELECT email FROM users GROUP BY email HAVING email = '?') t",
        "SELECT count(*) FROM users WHERE email IN (md5('?'), sha2('?', 256))",
        "SELECT count(*) FROM (SELECT id FROM users ORDER BY email <> '?', id DESC LIMIT 1) t WHERE id = 2",
        "SELECT count(CAST(IF(email = '?', 'x', NULL) AS BIGINT)) FROM users",
        "SELECT count(*) FROM users VERSION AS OF 1 WHERE email = '?'",
        "SELECT count(*) FROM seen WHERE email = '?'",
        "SELECT count(*) FROM copies WHERE email = '?' OR loud = upper('?')",
        "SELECT count(*) FROM people WHERE email = '?'",
        "SELECT count(*) FROM people_base WHERE email = '?'",
        "SELECT count(*) FROM people_log WHERE email = '?'",
        "SELECT count(*) FROM people_history WHERE email = '?'",
    ];
    let both = probes.map(|it| [CANARY, WRONG_GUESS].map(|guess| it.replace('?', guess)));
    let pairs = both.map(|[right, wrong]| format!("({right}), ({wrong})"));
    let answers = user.cells(env, &format!("SELECT {}", pairs.join(", "))).await.remove(0);
    for (index, probe) in probes.iter().enumerate() {
        assert_eq!(answers[2 * index], answers[2 * index + 1], "{probe} as {}", user.name);
    }
    let strict = "SET odps.function.strictmode = true; SELECT CAST(email AS BIGINT) FROM users";
    let failure = format!("{:?}", user.query(env, strict).await.unwrap_err());
    let plan = user.rows(env, "EXPLAIN SELECT min(email), max(email) FROM users").await.concat();
    assert!(!failure.contains(TRACE) && !plan.contains(TRACE), "{failure}\n{plan}");
}
