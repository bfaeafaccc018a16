//! What a server does with a worker's calls, one by one.

use std::collections::BTreeSet;

use headrace_api::{
    ProblemKind::{Conflict, Invalid, SignedOut},
    Uuid,
    job::{Assignment, BeginCommit, FinishJob, LogEntry, Outcome, Output, Report, ReportJob},
    run::State::{Failed, Succeeded},
    worker::{JoinGroup, LeaveGroup, ListWorkers, Offer, ReportLoss},
};

use super::{GROUP, log_of, run_nodes};
use crate::{
    scheduler::sql,
    support::{
        Server, Store, assert_mentions, problem_of,
        worker::{Simulated, group_token, offer},
    },
};

on_both_stores!(claims_and_leases_hold_through_repeats_and_losses);

fn success() -> FinishJob {
    FinishJob { report: Report::default(), outcome: Outcome::Succeeded(Output::Queried) }
}

async fn claims_and_leases_hold_through_repeats_and_losses(store: Store) {
    let server = Server::start(store).await;
    let admin = server.log_in("admin").await.create_workspace("shop").await;
    let token = group_token(&admin, GROUP).await;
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

    // A claim fills the free slots, and one whose reply was lost is made good.
    let nodes = ["a", "b", "c", "d", "e"].map(|name| sql(name, "SELECT 1", &[]));
    let run = run_nodes(&admin, "wide", nodes.into()).await;
    let (worker, other) = (join(3).await, join(3).await);
    let (unheard, again) = (worker.claim_all(&[]).await, worker.claim_all(&[1]).await);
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
    let all = again.iter().chain(&rest).map(async |job| worker.runner(job).call(&success()).await);
    futures::future::try_join_all(all).await.unwrap();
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
