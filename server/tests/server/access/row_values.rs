//! Values from rows show only to those who may read that environment's data.

use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind::Invalid,
    access::Role::{self, Analyst, Deployer, Developer, Operator, Viewer},
    run::State,
    table::{CommitTable, PromoteTable},
    workspace::SetMember,
};

use crate::support::{Shop, Store, file_job, shop};

const VALUE: &str = "private-value";

#[tokio::test]
async fn a_bad_value_in_a_log_shows_only_to_readers_of_the_data() {
    let Shop { server, admin, files, .. } = Shop::open(Store::Sqlite).await;
    files.file("/orders.csv", format!("1,one\n{VALUE},two\n"));
    let job = file_job("/orders.csv", "1");
    let (dev, prod) =
        (admin.sync(Dev, &job, State::Failed).await, admin.sync(Prod, &job, State::Failed).await);
    let member = admin.add_member(&server, Viewer).await;

    let cases: [(&[Role], _, bool, bool); 8] = [
        // The roles, the run, whether they read its log, and whether they see the value.
        (&[Developer], &dev, true, true),
        (&[Operator, Analyst, Deployer, Viewer], &dev, false, false),
        (&[Role::Admin], &prod, true, true),
        (&[Developer], &prod, true, false),
        (&[Operator], &prod, true, false),
        (&[Operator, Analyst], &prod, true, true),
        (&[Analyst], &prod, false, false),
        (&[Deployer, Viewer], &prod, false, false),
    ];
    for (roles, run, reads_log, sees_value) in cases {
        let user = member.name.clone();
        admin.call(SetMember { workspace: shop(), user, roles: roles.into() }).await;
        let seen = member.call(member.get_run(run)).await;
        assert_eq!(seen.nodes[0].problem.is_some(), reads_log, "{roles:?}");
        assert_eq!(format!("{seen:?}").contains(VALUE), sees_value, "{roles:?}");
        if reads_log {
            let log = member.log(run).await;
            assert_eq!(format!("{log:?}").contains(VALUE), sees_value, "{roles:?}");
            assert_eq!(log.iter().any(|line| line.row_data_withheld), !sees_value, "{roles:?}");
            assert!(log.iter().all(|line| !line.message.contains(VALUE)));
        }
    }
    assert!(!server.log().contains(VALUE));
}

#[tokio::test]
async fn a_value_that_stops_a_commit_is_kept_from_the_deployer() {
    let Shop { server, admin, .. } = Shop::open(Store::Sqlite).await;
    let deployer = admin.add_member(&server, Deployer).await;
    admin.create_table("CREATE TABLE notes (note STRING)").await;
    admin.rows(Prod, &format!("INSERT INTO notes VALUES ('{VALUE}')")).await;
    let definition = admin.definition("CREATE TABLE notes (note BIGINT)").await;
    admin
        .call(CommitTable { workspace: shop(), definition, fingerprint: None, confirm: false })
        .await;

    let promote =
        PromoteTable { workspace: shop(), table: "notes".into(), fingerprint: None, confirm: true };
    let problem = deployer.refused(Invalid, promote.clone()).await;
    assert!(!format!("{problem:?}").contains(VALUE), "{problem:?}");
    assert!(admin.refused(Invalid, promote).await.row_data.unwrap().contains(VALUE));
    assert_eq!(admin.rows(Prod, "SELECT note FROM notes").await, [VALUE]);
}
