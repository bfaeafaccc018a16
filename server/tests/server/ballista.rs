//! SQL on a Ballista cluster of separate processes, with the warehouse on MinIO.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    access::Role,
    engine::{GetEngines, SetEngine},
};
use headrace_testkit::eventually;
use tempfile::TempDir;

use crate::support::{Launch, PROGRAM, Server, User, assert_mentions, shop};

const RAN: &str = "Ran on the cluster `big`.";

/// A scheduler or an executor. Killed when dropped.
struct Part {
    process: Child,
    log: PathBuf,
    address: String,
}

impl Part {
    async fn start(folder: &TempDir, name: &str, arguments: &[&str]) -> Self {
        let log = folder.path().join(name);
        let mut command = Command::new(PROGRAM);
        command.arg("ballista").args(arguments).env_clear().env("TMPDIR", folder.path());
        command.env("HEADRACE_LOG", "info,ballista=debug").stdin(Stdio::null());
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut part = Self { process, log, address: String::new() };
        eventually(&format!("the {name} is ready"), async || {
            assert_eq!(part.process.try_wait().unwrap(), None, "{}", part.log());
            let log = part.log();
            let line = log.split_once(" is ready at ").and_then(|(_, rest)| rest.split_once('\n'));
            line.map(|(address, _)| part.address = address.into()).is_some()
        })
        .await;
        part
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    fn tasks(&self, end: &str) -> usize {
        self.log().matches(&format!("Task {end} ")).count()
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Runs a command in production, and gives all that it prints.
async fn run(user: &User, words: &[&str], code: i32) -> String {
    let printed = user.cli.run(&[words, &["-w", "shop", "--env", "prod"]].concat(), code).await;
    printed.stdout + &printed.stderr
}

async fn on_cluster(user: &User, sql: &str) -> Vec<String> {
    let printed = run(user, &["sql", sql, "--format", "csv"], 0).await;
    let rows = printed.strip_suffix(&format!("{RAN}\n")).unwrap_or_else(|| panic!("{printed}"));
    rows.lines().skip(1).map(String::from).collect()
}

const WORKFLOW: &str = r#"name = "sums"

[[node]]
name = "there"
kind = "sql"
code = "INSERT INTO totals SELECT region, sum(id) FROM sales GROUP BY region"

[[node]]
name = "here"
kind = "sql"
engine = "embedded"
after = ["there"]
code = "SELECT count(*) FROM totals"
"#;

#[tokio::test]
async fn a_cluster_keeps_grants_and_masks_writes_stops_and_loses_its_parts() {
    let folder = tempfile::tempdir().unwrap();
    let scheduler =
        Part::start(&folder, "scheduler", &["scheduler", "--listen", "127.0.0.1:0"]).await;
    let joining = ["executor", "--scheduler", &scheduler.address, "--slots", "2"];
    let arguments =
        ["--ballista", &format!("big={}", scheduler.address), "--ballista-partitions", "4"];
    let launch = Launch {
        on_bucket: true,
        arguments: arguments.map(String::from).into(),
        ..Launch::default()
    };
    let (server, first, second) = tokio::join!(
        Server::launch(launch),
        Part::start(&folder, "first", &joining),
        Part::start(&folder, "second", &joining),
    );
    assert!(first.address.starts_with("127.0.0.1:"));
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let fill = "CREATE TABLE totals (region STRING, ids BIGINT);
        CREATE TABLE sales (id BIGINT, region STRING, email STRING) PARTITIONED BY (dt STRING);
        INSERT INTO sales PARTITION (dt) VALUES (1, 'east', 'ann@example.com', '1'),
          (2, 'west', 'bo@example.com', '2'), (3, 'east', 'cy@example.com', '3'), (4, 'west', NULL, '4')";
    admin.rows(Prod, fill).await;
    let analyst = admin.add_member(&server, Role::Analyst).await;
    for line in ["mask set sales.email --method hash", "grant restrict sales"] {
        run(&admin, &Vec::from_iter(line.split(' ')), 0).await;
    }
    run(
        &admin,
        &["grant", "add", "sales", "--user", &analyst.name, "--where", "region = 'east'"],
        0,
    )
    .await;
    let seen = "SELECT id, email FROM sales WHERE 6 / (id - 2) <> 0 ORDER BY id";
    let embedded = analyst.rows(Prod, seen).await;

    let unknown = SetEngine { workspace: shop(), engine: "huge".into() };
    assert_mentions(admin.refused(ProblemKind::Invalid, unknown).await, &["`huge`", "`big`"]);
    run(&admin, &["workspace", "engine", "big"], 0).await;
    let engines = analyst.call(GetEngines { workspace: shop() }).await;
    assert_eq!(
        (&*engines.chosen, engines.available),
        ("big", vec!["embedded".into(), "big".into()])
    );

    // The row that would fail is kept back, and a hash is the one that it is embedded.
    let rows = on_cluster(&analyst, seen).await;
    assert_eq!(rows, Vec::from_iter(embedded.iter().map(|row| row.replace('|', ","))));
    assert!(rows.len() == 2 && !rows.concat().contains("example"), "{rows:?}");
    assert!(on_cluster(&analyst, "SELECT id FROM sales WHERE email LIKE 'ann%'").await.is_empty());
    assert_mentions(admin.query(Prod, seen).await.unwrap_err(), &["Line 1", "Division by zero."]);

    // A node writes through the cluster, unless it names another engine.
    admin.cli.write_file("sums.toml", WORKFLOW.replace("embedded", "huge"));
    admin.rows(Dev, fill).await;
    admin.cli.run(&["workflow", "apply", "sums.toml", "-w", "shop"], 0).await;
    let refusal = admin.cli.run(&["workflow", "deploy", "sums", "-w", "shop"], 1).await.stderr;
    assert_mentions(refusal, &["here", "no SQL engine `huge`"]);
    admin.cli.write_file("sums.toml", WORKFLOW);
    admin.cli.run(&["workflow", "apply", "sums.toml", "-w", "shop"], 0).await;
    let log = admin.cli.run(&["workflow", "run", "sums", "-w", "shop"], 0).await.stderr;
    assert_eq!(log.matches(RAN).count(), 1, "{log}");
    let totals = admin.rows(Dev, "SELECT * FROM totals ORDER BY 1").await;
    assert_eq!(totals, ["east|4", "west|6"]);
    assert!(first.tasks("done") > 0 && second.tasks("done") > 0);

    // A time limit ends the tasks too.
    let stopped = || first.tasks("stopped") + second.tasks("stopped");
    let (before, numbers) = (stopped(), "(SELECT explode(sequence(1L, 5000L)) AS n)");
    let endless = format!(
        "SELECT max(a.n * b.n % (c.n + id)) FROM {numbers} a CROSS JOIN {numbers} b
         CROSS JOIN {numbers} c CROSS JOIN sales"
    );
    assert_mentions(run(&admin, &["sql", &endless, "--time-limit", "2"], 1).await, &["limit"]);
    eventually("the tasks stop", async || stopped() > before).await;

    let logs = [&scheduler, &first, &second].map(Part::log).concat();
    assert_mentions(&logs, &["FilesExec", "mask[hash]"]);
    for kept_back in ["key_id", "token\"", "X-Amz", "region = 'east'", "example.com"] {
        assert!(!logs.contains(kept_back), "{kept_back}");
    }

    let total = "SELECT sum(id) FROM sales";
    drop(first);
    assert_eq!(on_cluster(&admin, total).await, ["10"]);
    drop(second);
    assert_mentions(admin.query(Prod, total).await.unwrap_err(), &["`big`", "no executors"]);
    drop(scheduler);
    assert_mentions(admin.query(Prod, total).await.unwrap_err(), &["`big`", "doesn't answer"]);
}
