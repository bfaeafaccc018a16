//! Versions of streams, and their way to production.

use headrace_api::{
    Env::Prod,
    ProblemKind::{Conflict, Forbidden, Invalid, NotFound},
    access::Role,
    deploy::{
        DecideDeployment, DeployedKind, Deployment, DeploymentState, ListDeployments,
        WithdrawDeployment,
    },
    stream::{
        DeployStream, ListStreamVersions, PlanStreamDeployment, StreamDefinition, TablePattern,
        Verdict,
    },
};

use super::{
    commands::words,
    support::{Engine, STREAM, Source, Streaming, definition},
};
use crate::{
    deployments::requiring_approval,
    support::{Server, Store, User, assert_mentions, shop},
};

on_both_stores!(a_stream_is_reviewed_approved_and_rolled_back);

pub fn deploying(version: Option<u32>) -> DeployStream {
    let (stream, message) = (STREAM.into(), String::new());
    DeployStream { workspace: shop(), stream, version, revision: None, message }
}

fn planning() -> PlanStreamDeployment {
    PlanStreamDeployment { workspace: shop(), stream: STREAM.into(), version: None }
}

fn deciding(deployment: &Deployment, approve: bool) -> DecideDeployment {
    let (deployment, comment) = (deployment.id, String::new());
    DecideDeployment { workspace: shop(), deployment, approve, comment }
}

/// Each one's version, the one that it replaces and its state, oldest first.
async fn history(user: &User) -> Vec<(u32, Option<u32>, DeploymentState)> {
    let workflow = Some(STREAM.into());
    let all = user.call(ListDeployments { workspace: shop(), workflow, state: None, before: None });
    let brief = |it: Deployment| {
        assert_eq!(it.kind, DeployedKind::Stream);
        (it.version.unwrap(), it.replaces, it.state)
    };
    all.await.into_iter().rev().map(brief).collect()
}

async fn a_stream_is_reviewed_approved_and_rolled_back(store: Store) {
    use DeploymentState::{Done, Pending, Rejected, Withdrawn};
    let setup = "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY);
        INSERT INTO a VALUES (7)";
    let (server, source) = tokio::join!(Server::start(store), Source::start(Engine::Mysql));
    let streaming = Streaming::on(server, source, setup).await;
    let Streaming { server, admin, source } = &streaming;
    let developer = &admin.add_member(server, Role::Developer).await;
    let reviewed = streaming.create(definition(&["a"])).await.revision;
    streaming.pause().await;

    let plan = developer.call(planning()).await;
    assert_eq!(plan.changes, ["Reads the data source `database`.", "Adds the table `a`."]);
    assert_eq!((plan.from, plan.needs_approval, plan.revision), (None, true, reviewed));
    let first = developer.call(deploying(None)).await;
    assert_eq!((first.state, &developer.call(deploying(None)).await), (Pending, &first));
    // A request names a version, and approval checks it against the source again.
    streaming.update(StreamDefinition { history_days: Some(7), ..definition(&["b"]) }).await;
    developer.refused(Conflict, DeployStream { revision: Some(reviewed), ..deploying(None) }).await;
    source.execute("RENAME TABLE a TO away").await;
    admin.refused(Invalid, deciding(&first, true)).await;
    source.execute("RENAME TABLE away TO a").await;
    let shown = admin.cli.ok(&["deployment", "show", &first.id.to_string()]).await;
    assert_mentions(shown, &["stream", "Adds the table `a`."]);
    admin.call(deciding(&first, true)).await;
    admin.cli.ok(&words("stream wait live --env prod")).await;
    assert_eq!(admin.rows(Prod, "SELECT * FROM a").await, ["7"]);

    admin.call(deciding(&developer.call(deploying(None)).await, false)).await;
    let deployment = developer.call(deploying(None)).await.id;
    developer.call(WithdrawDeployment { workspace: shop(), deployment }).await;
    assert_eq!(
        admin.cli.ok(&words("stream deploy live")).await,
        "Adds the table `b`.\n\
         Removes the table `a`. What is captured so far stays.\n\
         Keeps history for 7 days, and deletes what is older.\n"
    );
    assert_mentions(admin.cli.run(&words("stream deploy live"), 0).await.stderr, &["already"]);
    admin.refused(NotFound, deploying(Some(9))).await;
    admin.cli.ok(&words("stream deploy live --version 1")).await;

    admin.call(requiring_approval(true)).await;
    assert_mentions(admin.cli.fails(&words("stream deploy live")).await, &["waits for approval"]);
    admin.refused(Forbidden, deciding(&admin.call(deploying(None)).await, true)).await;
    admin.cli.ok(&words("stream update live --env prod --copy-readers 1")).await;
    assert_eq!(
        history(admin).await,
        [
            (1, None, Done),
            (2, Some(1), Rejected),
            (2, Some(1), Withdrawn),
            (2, Some(1), Done),
            (1, Some(2), Done),
            (2, Some(1), Withdrawn),
            (3, Some(1), Done),
        ]
    );
    let list = ListStreamVersions { workspace: shop(), stream: STREAM.into(), before: None };
    let versions = developer.call(list).await;
    let marks = Vec::from_iter(versions.iter().map(|it| (it.number, it.deployed)));
    assert_eq!(marks, [(3, true), (2, false), (1, false)]);
    assert_eq!(versions[0].definition, StreamDefinition { copy_readers: 1, ..definition(&["a"]) });
}

#[tokio::test]
async fn a_plan_names_no_table_of_production_that_its_caller_may_not_see() {
    let streaming = Streaming::open(Engine::Mysql, "CREATE TABLE a (id INT PRIMARY KEY)").await;
    let Streaming { server, admin, source } = &streaming;
    let patterns = vec![TablePattern { pattern: "*".into(), ..TablePattern::default() }];
    streaming.create(StreamDefinition { patterns, ..definition(&["a"]) }).await;
    streaming.pause().await;
    source.execute("CREATE TABLE canary (id INT PRIMARY KEY)").await;
    admin.rows(Prod, "CREATE TABLE a_log (id BIGINT); CREATE TABLE canary_log (id BIGINT)").await;

    let developer = admin.add_member(server, Role::Developer).await;
    let deployer = admin.add_member(server, Role::Deployer).await;
    for (user, seen) in
        [(admin, [true, true]), (&developer, [true, false]), (&deployer, [false; 2])]
    {
        let checks = user.call(planning()).await.checks;
        assert!(checks.iter().any(|check| check.verdict == Verdict::Failed));
        let refusal = user.refused(Invalid, deploying(None)).await;
        let all = format!("{checks:?} {refusal}");
        assert_eq!(
            ["a_log", "canary"].map(|name| all.contains(name)),
            seen,
            "{}: {all}",
            user.name
        );
    }
}
