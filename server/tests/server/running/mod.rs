//! Running a server: its config file, its log, its metrics and its stop.

mod proxy;
mod tls_proxy;

use std::fs;

use futures::StreamExt;
use headrace_api::{
    Env::Dev,
    access::Role,
    endpoint::{Call, Method},
    run::State,
};
use headrace_testkit::{Gate, Reply, eventually};
use serde_json::Value;

use crate::{
    streams::support::{Engine, Source, Streaming, definition},
    support::{
        Browser, Cli, Launch, Server, Shop, User, assert_mentions, file_job, orders, orders_csv,
    },
};

const CONFIG: &str = r#"
listen = "the flag wins"
shutdown-timeout = "the variable wins"
slots = 1
log-format = "json"
metrics_token = "for the scraper"
outbound-deny = ["any:25", "any:26"]
demo = false
"#;

async fn scrape(server: &Server, token: &str) -> (u16, String) {
    let call = Call { method: Method::Get, target: "/metrics".into(), body: None };
    let request = Browser::signed_out(server).bare_request(call);
    let request = if token.is_empty() { request } else { request.bearer_auth(token) };
    let reply = request.send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

#[tokio::test]
async fn a_configured_server_is_watched_and_stops_without_cutting_work_short() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("server.toml");
    fs::write(&file, CONFIG).unwrap();
    let launch = Launch {
        arguments: vec!["--config".into(), file.display().to_string()],
        variables: vec![("HEADRACE_SHUTDOWN_TIMEOUT", "600".into())],
        ..Launch::default()
    };
    let (server, source) = tokio::join!(Server::launch(launch), Source::start(Engine::Mysql));
    let Shop { server, admin, files, .. } = Shop::on(server).await;
    assert_mentions(admin.cli.ok(&["outbound"]).await, &["any:25", "any:26"]);
    source.execute("CREATE TABLE events (n INT)").await;
    admin.add_source(Dev, "database", &source.url()).await;
    let mut live = Streaming { server, admin: admin.clone(), source };
    live.create(definition(&["events"])).await;
    live.wait().await;

    let (body, gate) = (orders_csv(0..100).into_bytes(), Gate::default());
    files.reply("/stalls.csv", Reply::Stall(body, 50, gate.clone()));
    files.file("/orders.csv", orders_csv(0..3));
    let start = async |file, dt| admin.call(admin.sync_request(Dev, &file_job(file, dt))).await;
    let held = start("/stalls.csv", "1").await;
    gate.reached().await;
    let queued = start("/orders.csv", "2").await;

    let developer = admin.add_member(&live.server, Role::Developer).await;
    for (token, expected) in [("", 401), ("wrong", 401), (developer.token.expose(), 403)] {
        let (status, text) = scrape(&live.server, token).await;
        assert_eq!((status, text.contains("shop")), (expected, false), "{text}");
    }
    assert_eq!(scrape(&live.server, admin.token.expose()).await.0, 200);
    let stream = r#"workspace="shop",env="dev",stream="live""#;
    assert_mentions(
        scrape(&live.server, "for the scraper").await.1,
        &[
            "headrace_queue_depth{group=\"default\"} 1.0\n",
            "headrace_slots{group=\"default\"} 1.0\n",
            "headrace_slots_busy{group=\"default\"} 1.0\n",
            "headrace_workers{group=\"default\"} 0.0\n",
            "headrace_jobs_ended_total{kind=\"node\",state=\"failed\"} 0\n",
            "headrace_scheduler_lag_seconds 0.0\n",
            &format!("headrace_stream_lag_seconds{{{stream}}} "),
            &format!("headrace_stream_state{{{stream},state=\"streaming\"}} 1.0\n"),
            "headrace_http_requests_total{method=\"POST\",route=\"/api/workspaces\",status=\"200\"} 1\n",
            "# EOF\n",
        ],
    );

    let browser = Browser::signed_out(&live.server);
    assert_eq!(browser.get("/readyz").await.status(), 200);
    let events = admin.client.watch(&admin.get_run(&held)).await.unwrap();
    live.server.terminate();
    eventually("it is not ready", async || browser.get("/readyz").await.status() == 503).await;
    assert_eq!(browser.get("/healthz").await.status(), 200);
    gate.release();
    let last = events.map(Result::unwrap).collect::<Vec<_>>().await.pop().unwrap();
    assert_eq!(last.summary.state, State::Succeeded);
    assert!(live.server.ended().await.success());
    let log = live.server.log();
    let entries = Vec::from_iter(log.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()));
    assert!(entries.iter().all(|it| it["timestamp"].is_string() && it["level"] == "INFO"), "{log}");
    assert_mentions(&log, &["jobs have 600 s"]);

    live.source.execute("INSERT INTO events VALUES (1)").await;
    live.server.start_again().await;
    live.admin = User::new(&live.server, "admin", admin.token.clone());
    assert_eq!(live.rows("SELECT id, note FROM orders WHERE dt = '1'").await, orders(0..100));
    let queued = live.admin.watch_until(admin.get_run(&queued), |it| it.summary.state.is_final());
    assert_eq!(queued.await.summary.rows_written, 0, "it was not started by a stopping server");
    live.assert_same(&["events"]).await;
}

#[tokio::test]
async fn a_stop_is_delayed_until_a_second_signal() {
    let arguments = vec!["--shutdown-delay=86400".into()];
    let mut server = Server::launch(Launch { arguments, ..Launch::default() }).await;
    let browser = Browser::signed_out(&server);
    server.terminate();
    eventually("it is not ready", async || browser.get("/readyz").await.status() == 503).await;
    assert_eq!(browser.get("/healthz").await.status(), 200);
    server.terminate();
    assert!(server.ended().await.success());
}

#[tokio::test]
async fn a_mistaken_config_file_is_refused_without_quoting_its_secrets() {
    let folder = tempfile::tempdir().unwrap();
    let cli = Cli::new(folder.path());
    let (serve, worker) = (["serve", "--listen", "none"], ["worker", "--server", "none"]);
    let elsewhere = tempfile::tempdir().unwrap();
    let open_folder = format!("data = '{}'\nallow-read = ['.']", elsewhere.path().display());
    for (command, text, code, expected) in [
        (serve, "slot = 4", 1, "Did you mean `slots`?"),
        (worker, "group = 'g'\ndatabase-url = 'hush'", 1, "not an option of `worker`"),
        (serve, "demo = 'hush'", 1, "true or false"),
        (serve, "slots = [1, 2]", 1, "a text or a number"),
        (serve, "slots = 1\ndatabase-url = postgres://u:hush@h/d", 1, "Line 2"),
        (["serve", "--listen", "127.0.0.1:0"], open_folder.as_str(), 1, "overlaps the config file"),
        (serve, "log = 'headrace=loud'", 1, "--log is ignored"),
        (serve, "slots = 0", 2, "With the options in mistaken.toml"),
        (serve, "log-format = 'json'", 1, r#""level":"ERROR","message":"Can't listen on none"#),
    ] {
        cli.write_file("mistaken.toml", text);
        let words = [&command[..], &["--config", "mistaken.toml"]].concat();
        let said = cli.run(&words, code).await.stderr;
        assert!(said.contains(expected) && !said.contains("hush"), "{said}");
    }
}
