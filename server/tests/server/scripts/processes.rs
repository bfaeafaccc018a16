//! What a script can reach on its worker, and how it ends.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use chrono::TimeDelta;
use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    run::{
        GetRun, Run,
        State::{Failed, Stopped, Succeeded},
        StopRun,
    },
    table::ListTables,
};
use headrace_testkit::eventually;

use super::{Apart, Rack, apply, log, start};
use crate::support::{
    Server, Shop, Store, User, assert_mentions, file_job, problem_of, shop, signal,
};

const WORKFLOW: &str = r#"
name = "scripts"

[[node]]
name = "looks"
kind = "shell"
args = ["SHARED", "DATA"]
code = '''
cat "$1/notes" > /dev/stderr
for path in "$1/token" "$2/secret.key" /proc/$PPID/environ /proc/$PPID/cmdline; do
  if cat "$path"; then exit 9; fi
done
if touch "$1/new" || ls ../..; then exit 9; fi
echo "worker's [${OF_THE_WORKER:-}], own [$HEADRACE_TOKEN]"
python3 -c 'import multiprocessing; print(multiprocessing.Pool(1).map(abs, [-7]))'
headrace sql --format csv 'SELECT count(*) AS orders FROM orders'
'''

[[node]]
name = "floods"
kind = "shell"
code = '''
printf '\033[31mred\033[0m a\0b \377\n'
seq 100000
exit 3
'''

[[node]]
name = "lingers"
kind = "shell"
timeout_minutes = 10
code = '''
setsid sh -c 'sleep 600 & echo $! > orphan'
echo "lingering $$ $(cat orphan) $HOME $(echo "$HEADRACE_TOKEN" | rev)"
if [ "$HEADRACE_ENV" = dev ]; then sleep 600; fi
echo 'JOB' | headrace sync run -
'''
"#;

/// What the node `lingers` has said of itself.
struct Lingering {
    run: Run,
    /// Its processes' entries in `/proc`, and its folder.
    traces: Vec<String>,
    token: String,
}

impl Lingering {
    async fn start(admin: &User, env: headrace_api::Env) -> Self {
        let (run, mut text) = (start(admin, env, &["lingers"]).await, String::new());
        eventually("the script has spoken", async || {
            text = log(admin, &run, "lingers").await;
            text.contains("lingering ")
        })
        .await;
        let words = Vec::from_iter(text.split_once("lingering ").unwrap().1.split_whitespace());
        let traces =
            vec![format!("/proc/{}", words[0]), format!("/proc/{}", words[1]), words[2].into()];
        assert!(traces.iter().all(|path| Path::new(path).exists()), "{traces:?}");
        Self { run, traces, token: words[3].chars().rev().collect() }
    }

    async fn is_gone(&self, server: &Server) {
        let is_gone = async || !self.traces.iter().any(|path| Path::new(path).exists());
        eventually("nothing is left of the script", is_gone).await;
        let script = User::new(server, "the script", self.token.as_str().into());
        script.refused(ProblemKind::SignedOut, ListTables { workspace: shop() }).await;
    }
}

async fn prepare(fixture: &Shop, job: &serde_json::Value) -> Rack {
    let Shop { server, admin, .. } = fixture;
    let rack = Rack::new(server, admin).await;
    let file = WORKFLOW.replace("SHARED", rack.shared.to_str().unwrap());
    let file = file.replace("DATA", server.storage().root.to_str().unwrap());
    apply(admin, &file.replace("JOB", &job.to_string())).await;
    rack
}

#[tokio::test]
async fn a_script_is_kept_from_the_servers_data_and_the_workers_secrets() {
    let fixture = Shop::open(Store::Sqlite).await;
    let rack = prepare(&fixture, &file_job("/orders.csv", "1")).await;
    let Shop { server, admin, .. } = &fixture;
    let set_mode = |mode| {
        fs::set_permissions(server.storage().root, fs::Permissions::from_mode(mode)).unwrap();
    };
    set_mode(0o755);
    let refusal = server.cli().fails(&Vec::from_iter(rack.arguments.iter().map(|it| &**it))).await;
    assert_mentions(refusal, &["can read the server's data directory", "as another user"]);
    set_mode(0o700);

    for &apart in Apart::possible() {
        let mut worker = rack.start_worker(server, apart);
        let run = admin.ends_as(&start(admin, Dev, &["looks"]).await, Succeeded).await;
        let told = ["open to scripts", "worker's [], own [<token>]", "[7]", "orders\n0"];
        assert_mentions(log(admin, &run, "looks").await, &told);
        signal(worker.id().unwrap(), "TERM");
        assert!(worker.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn a_script_ends_with_all_that_it_has_started() {
    let fixture = Shop::open(Store::Sqlite).await;
    let (job, gate) = fixture.stalling_job("1");
    let rack = prepare(&fixture, &job).await;
    let Shop { server, admin, .. } = &fixture;
    let mut worker = rack.start_worker(server, Apart::possible()[0]);

    let run = admin.ends_as(&start(admin, Dev, &["floods"]).await, Failed).await;
    assert_eq!(problem_of(&run).message, "The script exited with code 3.");
    // Of 100,001 lines, the first 16,384 and the last 1,024 are kept.
    let told =
        ["red ab \u{fffd}\n1\n2\n", "\n16383\nThe log", "82,593 lines.\n98977\n", "100000\n"];
    assert_mentions(log(admin, &run, "floods").await, &told);

    let stopped = Lingering::start(admin, Dev).await;
    let GetRun { workspace, env, run } = admin.get_run(&stopped.run);
    admin.call(StopRun { workspace, env, run }).await;
    admin.ends_as(&stopped.run, Stopped).await;
    stopped.is_gone(server).await;

    let overdue = Lingering::start(admin, Dev).await;
    server.move_clock(TimeDelta::minutes(11));
    let run = admin.ends_as(&overdue.run, Failed).await;
    assert_mentions(problem_of(&run), &["time limit of 10 minutes"]);
    overdue.is_gone(server).await;

    // A lost script may have changed anything, so it isn't run again unasked. Its sync is stopped.
    admin.cli.ok(&["workflow", "deploy", "scripts"]).await;
    let lost = Lingering::start(admin, Prod).await;
    gate.reached().await;
    worker.kill().await.unwrap();
    server.move_clock(TimeDelta::minutes(2));
    assert_eq!(admin.ends_as(&lost.run, Failed).await.nodes[0].attempts, 1);
    lost.is_gone(server).await;
    let runs = admin.cli.json(&["run", "list", "--env", "prod"]).await;
    assert_eq!([&runs[0]["title"], &runs[0]["state"]], ["Sync to orders", "stopped"]);
    gate.release();
}
