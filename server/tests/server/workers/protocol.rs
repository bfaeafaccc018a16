//! What a server does with a worker's calls, one by one.

use std::collections::BTreeSet;

use headrace_api::{
    ProblemKind::{Conflict, Invalid, SignedOut},
    Uuid,
    job::{Assignment, BeginCommit, FinishJob, LogEntry, Outcome, Output, Report, ReportJob},
    run::State::{Failed, Succeeded},
    worker::{ClaimJobs, JoinGroup, LeaveGroup, ListWorkers, Offer, ReportLoss},
};
use serde_json::json;
use sqlx::AssertSqlSafe;

use super::{GROUP, append, log_of, run_nodes};
use crate::{
    history::past::{count_in_metadata, metadata},
    scheduler::sql,
    support::{
        Server, Store, User, assert_mentions, job, problem_of,
        worker::{Simulated, group_token, offer},
    },
};

on_both_stores!(claims_and_leases_hold_through_repeats_and_losses);

fn success() -> FinishJob {
    FinishJob { report: Report::default(), outcome: Outcome::Succeeded(Output::Queried) }
}

async fn finishes(worker: &Simulated, job: &Assignment) -> bool {
    worker.runner(job).call(&success()).await.is_ok()
}

async fn tamper(server: &Server, statement: String) {
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut metadata(server).await).await.unwrap();
}

async fn claims_and_leases_hold_through_repeats_and_losses(store: Store) {
    let mut server = Server::start(store).await;
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let token = group_token(&admin, GROUP).await;

    // Syncs that wait for workers outlast a restart.
    let mut queued = Vec::new();
    admin.create_table("CREATE TABLE origin (id BIGINT)").await;
    for table in ["kept", "gone"] {
        admin.create_table(&format!("CREATE TABLE {table} (id BIGINT)")).await;
        let reader = json!({"table": "origin", "column": ["id"]});
        queued.push(append(&admin, job("odps", reader, table, "")).await);
    }
    server.kill();
    server.start_again().await;
    let admin = User::new(&server, "admin", admin.token.clone());

    let join = async |slots| Simulated::join_with(&server, GROUP, &token, slots).await;
    for (offer, kind, refusal) in [
        (Offer { version: "0.0.0".into(), ..offer(1) }, Conflict, "is Headrace 0.0.0"),
        (Offer { protocol: "other".into(), ..offer(1) }, Conflict, "another build"),
        (Offer { name: "two\nlines".into(), ..offer(1) }, Invalid, "one line"),
        (offer(0), Invalid, "1 to 256 slots"),
    ] {
        let client = server.signed_out().with_token(token.clone());
        let problem = client.call(&JoinGroup { group: GROUP.into(), offer }).await.unwrap_err();
        assert_eq!(problem.kind, kind);
        assert_mentions(problem, &[refusal]);
    }

    // One that the store refuses to start fails alone.
    tamper(&server, "DELETE FROM tables WHERE name = 'gone'".into()).await;
    let outdated = join(2).await;
    outdated.runner(&outdated.claim().await).call(&success()).await.unwrap();
    admin.ends_as(&queued[0], Succeeded).await;
    admin.ends_as(&queued[1], Failed).await;

    // The server is upgraded under a worker.
    tamper(&server, "UPDATE workers SET protocol = 'older' WHERE name = 'simulated'".into()).await;
    let claim = ClaimJobs { number: 2, missed: Vec::new(), in_hand: Vec::new() };
    assert_eq!(outdated.client.call(&claim).await.unwrap_err().kind, SignedOut);
    assert_eq!(count_in_metadata(&server, "workers WHERE name = 'simulated'").await, 0);

    // A claim fills the free slots, and one whose reply was lost is made good in the time left.
    let nodes = ["a", "b", "c", "d", "e"].map(|name| sql(name, "SELECT 1", &[]));
    let run = run_nodes(&admin, "wide", nodes.into()).await;
    let (worker, other) = (join(3).await, join(3).await);
    let unheard = worker.claim_all(&[]).await;
    let mark = "lease_expires_at = 9000000000000";
    let of_group = "state = 'running' AND group_name = 'east'";
    tamper(&server, format!("UPDATE jobs SET {mark} WHERE {of_group}")).await;
    let again = worker.claim_all(&[1]).await;
    assert_eq!(count_in_metadata(&server, &format!("jobs WHERE {mark}")).await, 3);
    let jobs = |all: &[Assignment]| BTreeSet::from_iter(all.iter().map(|it| it.job));
    assert_eq!((jobs(&unheard), unheard.len()), (jobs(&again), 3));
    assert_eq!(worker.runner(&unheard[0]).call(&success()).await.unwrap_err().kind, SignedOut);
    let rest = other.claim_all(&[1]).await;
    assert_eq!(rest.len(), 2);
    other
        .client
        .call(&ReportLoss { job: again[0].job, cause: "is not mine".into() })
        .await
        .unwrap();

    // Of jobs that are handed in together, one whose last log line can't be stored holds up none.
    let spoilt = again[2].job;
    let line = format!("SELECT id, log_lines + 1, 0, 'info', '' FROM jobs WHERE id = '{spoilt}'");
    tamper(
        &server,
        format!("INSERT INTO job_log (job_id, line, logged_at, level, message) {line}"),
    )
    .await;
    let all = again.iter().chain(&rest).map(|job| finishes(&worker, job));
    assert_eq!(futures::future::join_all(all).await, [true, true, false, true, true]);
    tamper(&server, format!("DELETE FROM job_log WHERE job_id = '{spoilt}'")).await;
    assert!(finishes(&worker, &again[2]).await);
    assert!(admin.ends_as(&run, Succeeded).await.nodes.iter().all(|node| node.attempts == 1));

    // A report that is repeated is logged once. A job with leave to commit is not tried again.
    let run = run_nodes(&admin, "committing", vec![sql("one", "SELECT 1", &[])]).await;
    let runner = worker.runner(&worker.claim().await);
    let report = Report { log: vec![LogEntry::info("Said once.")], ..Report::default() };
    let (report, call) = (ReportJob { report }, Some(Uuid::from_u128(1)));
    for _ in 0..2 {
        assert!(!runner.attempt(&report, call).await.unwrap().stop);
    }
    runner.call(&BeginCommit {}).await.unwrap();
    worker.client.call(&LeaveGroup {}).await.unwrap();
    assert_eq!(admin.ends_as(&run, Failed).await.nodes[0].attempts, 1);
    assert_eq!(log_of(&admin, &run).await.matches("Said once.").count(), 1);
    other.client.call(&LeaveGroup {}).await.unwrap();

    // One that loses worker after worker is tried three more times, though it has no retries.
    let run = run_nodes(&admin, "deadly", vec![sql("one", "SELECT 1", &[])]).await;
    for _ in 0..4 {
        let worker = join(1).await;
        let late = worker.runner(&worker.claim().await);
        worker.client.call(&LeaveGroup {}).await.unwrap();
        assert_eq!(late.call(&success()).await.unwrap_err().kind, SignedOut);
    }
    let run = admin.ends_as(&run, Failed).await;
    assert_eq!(run.nodes[0].attempts, 4);
    assert_mentions(problem_of(&run), &["`simulated` was stopped", "3 attempts before it"]);
    assert!(admin.call(ListWorkers {}).await.workers.iter().all(|worker| worker.is_server));
}
