//! A worker whose calls take effect, and then get no reply, as when a server dies.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use headrace_api::{
    Endpoint,
    Env::Dev,
    job::{ApplyChange, EndCopy, EnrolCopies, FinishJob, OpenCopy},
    run::State::Succeeded,
    stream::StreamDefinition,
    worker::{CALL_HEADER, ClaimJobs, ListWorkers},
};
use serde_json::json;
use tokio::net::TcpListener;

use super::{GROUP, append, run_nodes};
use crate::{
    scheduler::sql,
    streams::support::{Engine, SOURCE, Streaming, definition},
    support::{
        assert_mentions, job,
        worker::{Worker, group_token},
    },
};

const CHANGES: [&str; 5] =
    [ApplyChange::PATH, FinishJob::PATH, EnrolCopies::PATH, OpenCopy::PATH, EndCopy::PATH];

/// The path and the name of each call whose reply was dropped.
type Dropped = Arc<Mutex<HashSet<(String, String)>>>;

/// Drops the first reply to each change, and the first that brings a job. Gives its own URL.
async fn lossy_proxy(server: String, dropped: Dropped) -> String {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let pass_on = async move |request: Request| -> Option<Response> {
        let (parts, body) = request.into_parts();
        let call = parts.headers.get(CALL_HEADER).map_or("", |it| it.to_str().unwrap()).to_owned();
        let onward = client.request(parts.method, format!("{server}{}", parts.uri));
        let onward = onward.headers(parts.headers).body(to_bytes(body, usize::MAX).await.ok()?);
        let reply = onward.send().await.ok()?;
        let (status, headers, body) =
            (reply.status(), reply.headers().clone(), reply.bytes().await.ok()?);
        let path = parts.uri.path();
        let brings_job =
            path == ClaimJobs::PATH && String::from_utf8_lossy(&body).contains("\"lease\"");
        let matters = status.is_success() && (brings_job || CHANGES.contains(&path));
        let is_dropped = matters && dropped.lock().unwrap().insert((path.into(), call));
        (!is_dropped).then(|| (status, headers, Body::from(body)).into_response())
    };
    let pass_on = Arc::new(pass_on);
    let answer = move |request: Request| async move {
        pass_on(request).await.unwrap_or_else(|| StatusCode::BAD_GATEWAY.into_response())
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    url
}

#[tokio::test]
async fn no_change_is_made_twice_and_a_stream_is_handed_over() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
                 CREATE TABLE copied (id bigint PRIMARY KEY); INSERT INTO copied VALUES (7)";
    let it = Streaming::open(Engine::Postgres, setup).await;
    let Streaming { server, admin, source } = &it;
    let (token, dropped) = (group_token(admin, GROUP).await, Dropped::default());
    let url = lossy_proxy(server.url.clone(), dropped.clone()).await;
    let first = Worker::start(&url, GROUP, &token, &[]).await;

    let script = "CREATE TABLE sums (id BIGINT); INSERT INTO sums VALUES (1)";
    let run = run_nodes(admin, "twice", vec![sql("one", script, &[])]).await;
    let copy = ["sync", "database", "--source", SOURCE, "--tables", "copied", "--group", GROUP];
    let (run, _) = tokio::join!(admin.ends_as(&run, Succeeded), admin.cli.ok(&copy));
    assert_eq!(run.nodes[0].attempts, 1);
    let reader = json!({"table": "copied", "column": ["id"]});
    admin.ends_as(&append(admin, job("odps", reader, "sums", "")).await, Succeeded).await;
    assert_eq!(admin.rows(Dev, "SELECT id FROM sums").await, ["1", "7"]);
    let paths: HashSet<_> = dropped.lock().unwrap().iter().map(|(path, _)| path.clone()).collect();
    assert_eq!(paths.len(), CHANGES.len() + 1, "{paths:?}");

    it.create(StreamDefinition { group: Some(GROUP.into()), ..definition(&["t"]) }).await;
    it.assert_same(&["t"]).await;
    first.stop().await;
    assert_mentions(
        it.stream().await.summary.status.unwrap().problem.unwrap(),
        &["which has none"],
    );
    source.execute("INSERT INTO t VALUES (3); DELETE FROM t WHERE id = 1").await;
    let _second = Worker::start(&server.url, GROUP, &token, &[]).await;
    it.assert_same(&["t"]).await;
    let streams = admin.call(ListWorkers {}).await.workers.into_iter().map(|it| it.streams);
    assert_eq!(Vec::from_iter(streams), [0, 1]);
}
