//! The main job from start to end, as a script would do it.

use std::collections::{BTreeMap, HashMap};

use headrace_api::{
    Env::Prod,
    backfill::{BackfillSpec, GetBackfill, StartBackfill},
    run::State,
    saved_query::{GetSavedQuery, ListSavedQueries},
};
use headrace_testkit::{HttpMock, TestMysql};
use serde_json::json;

use crate::support::{
    Browser, Cli, Launch, Server, Store, User, assert_mentions, job, password_of,
};

on_both_stores!(the_tutorial_runs_from_the_command_line, the_sample_workflow_runs_at_once);

const USERS: &str = "CREATE TABLE IF NOT EXISTS ods_user_info_d_odps (
    uid STRING COMMENT 'ユーザー ID', gender STRING COMMENT '性別', age_range STRING, zodiac STRING
) PARTITIONED BY (dt STRING) LIFECYCLE 7;";
const LOG: &str = "CREATE TABLE IF NOT EXISTS ods_raw_log_d_odps (col STRING) PARTITIONED BY (dt STRING) LIFECYCLE 7;";
const CHECK: &str = "// パーティションを指定します。
select count(*) from ods_user_info_d_odps  where dt='${bizdate}';
select count(*) as n from ods_raw_log_d_odps where dt='${bizdate}';";

async fn the_tutorial_runs_from_the_command_line(store: Store) {
    let server = Server::start(store).await;
    Tutorial::load(&server).await.check(&server.cli()).await;
}

/// The sources of a tutorial whose tables have been loaded.
pub struct Tutorial {
    _database: TestMysql,
    _files: HttpMock,
    log: String,
}

impl Tutorial {
    pub const WORKSPACE: &str = "workshop2024_01";

    /// Leaves the server's command line logged in.
    pub async fn load(server: &Server) -> Self {
        let (database, files) = (TestMysql::start().await, HttpMock::start());
        let users: Vec<_> = (0..300).map(|n| format!("('u{n:03}', '女', '{n}歳', NULL)")).collect();
        let table = "user (uid VARCHAR(32) PRIMARY KEY, gender TEXT, age_range TEXT, zodiac TEXT)";
        database
            .execute(&format!("CREATE TABLE {table}; INSERT INTO user VALUES {}", users.join(",")))
            .await;
        let log: String =
            (0..500).map(|n| format!("192.0.2.1##@@u{n:03}##@@\"GET /a,b\"\n")).collect();
        files.file("/user_log.txt", log.clone());

        let cli = server.cli();
        cli.stdin(password_of("admin")).ok(&["login", "--user", "admin", "--password-stdin"]).await;
        cli.ok(&["workspace", "create", Self::WORKSPACE, "--timezone", "Asia/Tokyo"]).await;
        for (name, ddl) in [("ods_user_info_d_odps", USERS), ("ods_raw_log_d_odps", LOG)] {
            cli.stdin(ddl).ok(&["table", "commit", "-f", "-"]).await;
            cli.ok(&["table", "commit", name, "--env", "prod"]).await;
        }
        assert_mentions(
            cli.ok(&["table", "show", "ods_user_info_d_odps"]).await,
            &["'性別'", "LIFECYCLE 7"],
        );
        let (mysql, http) = ("user_behavior_analysis_mysql", "user_behavior_analysis_HttpFile");
        cli.stdin(database.url()).ok(&["source", "add", mysql, "-"]).await;
        cli.ok(&["source", "add", http, &files.url()]).await;

        let columns = ["uid", "gender", "age_range", "zodiac"];
        let reader =
            json!({"datasource": mysql, "table": "user", "splitPk": "uid", "column": columns});
        cli.write_file(
            "users.json",
            job("mysql", reader, "ods_user_info_d_odps", "dt=${bizdate}").to_string(),
        );
        let reader = json!({"datasource": http, "fileName": "/user_log.txt", "fileFormat": "text",
                        "fieldDelimiter": "|", "column": [{"type": "STRING", "index": 0}]});
        cli.write_file(
            "log.json",
            job("httpfile", reader, "ods_raw_log_d_odps", "dt=${bizdate}").to_string(),
        );
        for (file, rows) in [("users.json", 300), ("log.json", 500), ("users.json", 300)] {
            let printed = cli
                .run(&["sync", "run", file, "-p", "bizdate=20230620", "--format", "json"], 0)
                .await;
            assert_mentions(printed.stdout, &[&format!("\"rows_written\":{rows}")]);
            assert_mentions(printed.stderr, &["Sync succeeded", "Rows written"]);
        }
        Self { _database: database, _files: files, log }
    }

    pub async fn check(&self, cli: &Cli) {
        cli.ok(&["source", "test", "user_behavior_analysis_mysql"]).await;
        assert_eq!(cli.json(&["sql", CHECK, "-p", "bizdate=20230620"]).await, json!([{"n": 500}]));
        let in_prod = cli.json(&["sql", CHECK, "-p", "bizdate=20230620", "--env", "prod"]).await;
        assert_eq!(in_prod, json!([{"n": 0}]));
        let user = |n| json!({"uid": format!("u{n:03}"), "gender": "女", "age_range": format!("{n}歳"), "zodiac": null, "dt": "20230620"});
        let stored = cli
            .json(&["sql", "SELECT * FROM workshop2024_01_dev.ods_user_info_d_odps ORDER BY uid"])
            .await;
        assert_eq!(stored, (0..300).map(user).collect::<serde_json::Value>());
        let stored = cli.json(&["sql", "SELECT col FROM ods_raw_log_d_odps ORDER BY col"]).await;
        let lines = self.log.lines().map(|line| json!({"col": line}));
        assert_eq!(stored, lines.collect::<serde_json::Value>());
    }
}

async fn the_sample_workflow_runs_at_once(store: Store) {
    let mut server =
        Server::launch(Launch { store, arguments: vec!["--demo".into()], ..Launch::default() })
            .await;
    // The sample has to follow its server to another port, and not be made twice.
    server.kill();
    server.start_again().await;
    let cli = server.log_in("admin").await.cli;
    let nodes =
        cli.json(&["workflow", "run", "User profile analysis", "--bizdate", "2027-01-01"]).await;
    assert_eq!(nodes.as_array().unwrap().len(), 6);

    let browser = Browser::signed_out(&server);
    assert_eq!(browser.get("/healthz").await.status(), 200);
    let users = browser.text("/sample/users.csv").await;
    let sql = "SELECT uid, gender, age_range, zodiac FROM ods_user_info_d WHERE dt = '20270101' ORDER BY uid";
    assert!(cli.ok(&["sql", sql, "--format", "csv"]).await == users);
    let requests = browser.text("/sample/20270101/user_log.txt").await.lines().count();
    let sql = "SELECT sum(pv) AS n FROM sample_dev.ads_user_info_1d WHERE dt = '20270101'";
    assert_eq!(cli.json(&["sql", sql]).await, json!([{"n": requests}]));
}

#[tokio::test]
async fn the_samples_production_is_backfilled_at_once() {
    let server =
        Server::launch(Launch { arguments: vec!["--demo".into()], ..Launch::default() }).await;
    let (admin, workspace) =
        (server.log_in("admin").await.within("sample"), || "sample".to_owned());
    let (first, last) = ("20240229", "20240301");
    let spec = BackfillSpec {
        workflow: "User profile analysis".into(),
        from: first.into(),
        to: last.into(),
        ..BackfillSpec::default()
    };
    let started = admin.call(StartBackfill { workspace: workspace(), env: Prod, spec }).await;
    let backfill = GetBackfill { workspace: workspace(), env: Prod, backfill: started.summary.id };
    let ended = admin.watch_until(backfill, |backfill| backfill.summary.state.is_final()).await;
    assert_eq!(ended.summary.state, State::Succeeded, "{ended:?}");

    let browser = Browser::signed_out(&server);
    let users = browser.text("/sample/users.csv").await;
    let log = browser.text(&format!("/sample/{first}/user_log.txt")).await;
    assert!(log.lines().all(|line| request(line)[2].starts_with("2024-02-29")));
    assert_profiles(&admin, first, &users, &log).await;

    let query = admin.call(ListSavedQueries { workspace: workspace() }).await[0].id;
    let script = admin.call(GetSavedQuery { workspace: workspace(), query }).await.sql;
    let by_age = admin.cells(Prod, &script.replace("${bizdate}", last)).await;
    let ages: HashMap<_, _> =
        users.lines().map(|line| (&line[..6], line.split(',').nth(2).unwrap())).collect();
    let mut expected = BTreeMap::<_, u32>::new();
    for line in browser.text(&format!("/sample/{last}/user_log.txt")).await.lines() {
        *expected.entry(ages[request(line)[1]]).or_default() += 1;
    }
    let row = |(age, pv): (&str, u32)| vec![Some(age.to_owned()), Some(pv.to_string())];
    assert_eq!(by_age, expected.into_iter().map(row).collect::<Vec<_>>());
}

/// Compares a day's partitions in production with what the two files give.
pub async fn assert_profiles(admin: &User, day: &str, users: &str, log: &str) {
    let users: HashMap<_, _> = users.lines().filter_map(|line| line.split_once(',')).collect();
    let (mut dwd, mut dws, mut profiles) = (Vec::new(), Vec::new(), BTreeMap::new());
    for line in log.lines() {
        let row @ [_, uid, time, _, _, region, method, url, _, referer, device, identity] =
            request(line);
        dwd.push(row.join(","));
        dws.push([uid, users[uid], region, device, identity, method, url, referer, time].join(","));
        let (most_region, most_device, pv) = profiles.entry(uid).or_insert(("", "", 0));
        (*most_region, *most_device, *pv) =
            (region.max(most_region), device.max(most_device), *pv + 1);
    }
    let ads = profiles
        .iter()
        .map(|(uid, (region, device, pv))| format!("{uid},{region},{device},{pv},{}", users[uid]));
    for (table, mut expected) in [
        ("dwd_log_info_di", dwd),
        ("dws_user_info_all_di", dws),
        ("ads_user_info_1d", ads.collect()),
    ] {
        let rows = admin
            .cells(Prod, &format!("SELECT * EXCEPT (dt) FROM {table} WHERE dt = '{day}'"))
            .await;
        let line = |row: Vec<Option<String>>| {
            row.into_iter().map(Option::unwrap).collect::<Vec<_>>().join(",")
        };
        let mut rows: Vec<_> = rows.into_iter().map(line).collect();
        rows.sort();
        expected.sort();
        assert_eq!(rows.len(), expected.len(), "{table}");
        assert_eq!(
            rows.iter().zip(&expected).find(|(row, expected)| row != expected),
            None,
            "{table}"
        );
    }
}

/// A line of the access log as a row of `dwd_log_info_di`.
fn request(line: &str) -> [&str; 12] {
    let fields: Vec<_> = line.split("##@@").collect();
    let [ip, uid, time, request, status, bytes, referer, agent] = fields[..] else {
        panic!("{line}")
    };
    let (method, rest) = request.split_at(request.find(' ').unwrap() + 1);
    let (url, protocol) = rest.rsplit_once(' ').unwrap();
    let region = match ip.rsplit_once('.').unwrap().0 {
        "192.0.2" => "north",
        "198.51.100" => "east",
        _ => "south",
    };
    let agent = agent.to_lowercase();
    let device = match ["android", "iphone", "ipad", "macintosh", "windows"]
        .into_iter()
        .find(|it| agent.contains(it))
    {
        Some("windows") => "windows_pc",
        device => device.unwrap_or("unknown"),
    };
    let identity = match () {
        () if agent.contains("bot") => "crawler",
        () if url.contains("feed") => "feed",
        () => "user",
    };
    let host = referer.split('/').nth(2).unwrap_or("");
    [ip, uid, time, status, bytes, region, method, url, protocol, host, device, identity]
}
