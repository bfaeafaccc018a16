//! Use is counted once, for its day and its workflow, and stays when they go.

use chrono::{NaiveDate, TimeDelta};
use headrace_api::{
    Env::{Dev, Prod},
    ProblemKind,
    run::{ListRuns, State},
    usage::{Consumer, ConsumerKind, GetUsage, GetWorkspaceUsage, UsageReport},
    workflow::DeleteWorkflow,
    workspace::{DeleteWorkspace, UpdateWorkspace},
};
use headrace_testkit::eventually;

use super::{last_days, report};
use crate::{
    deployments::{applying, requiring_approval, sql},
    history::past::count_in_metadata,
    support::{Shop, Store, User, file_job, orders_csv, shop, sync_node},
};

on_both_stores!(use_is_summed_by_day_and_workflow_and_outlives_both);

fn consumer(report: &UsageReport, kind: ConsumerKind) -> Consumer {
    report.consumers.iter().find(|it| it.kind == kind).unwrap().clone()
}

/// Storage is measured as a server starts.
async fn restart(Shop { server, admin, .. }: &mut Shop, later: TimeDelta) {
    server.kill();
    server.move_clock(later);
    server.start_again().await;
    *admin = User::new(server, "admin", admin.token.clone());
}

async fn use_is_summed_by_day_and_workflow_and_outlives_both(store: Store) {
    let mut fixture = Shop::open(store).await;
    let Shop { server, admin, files, .. } = &fixture;
    // The next day has begun in Tokyo.
    let time =
        (chrono::Utc::now().date_naive() + TimeDelta::days(1)).and_hms_opt(16, 0, 0).unwrap();
    server.set_clock(time.and_utc());
    let first: NaiveDate = time.date() + TimeDelta::days(1);
    let (timezone, keep_runs_days) = (Some("Asia/Tokyo".into()), Some(1));
    admin.call(UpdateWorkspace { timezone, keep_runs_days, ..requiring_approval(false) }).await;
    admin.rows(Dev, "CREATE TABLE totals (id BIGINT)").await;
    files.file("/orders.csv", orders_csv(0..40));
    let mut sum = sql("sum", "INSERT OVERWRITE TABLE totals SELECT id FROM orders WHERE id < 5");
    sum.after.push("load".into());
    admin
        .call(applying("daily", [sync_node("load", &file_job("/orders.csv", "1"), &[]), sum]))
        .await;
    admin.cli.ok(&["workflow", "run", "daily"]).await;
    admin.sync(Dev, &file_job("/missing.csv", "1"), State::Failed).await;
    admin.rows(Prod, "INSERT INTO orders PARTITION (dt='1') VALUES (1, 'a'), (2, 'b')").await;

    let on_disk = |table| {
        server.data_files(table).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    let totals = on_disk(admin.table(Dev, "totals").await.id);
    let (of_daily, in_prod) =
        (on_disk(fixture.orders) + totals, on_disk(admin.table(Prod, "orders").await.id));
    let so_far = report(admin).await;
    let daily = consumer(&so_far, ConsumerKind::Workflow);
    let used = daily.amounts;
    assert_eq!((daily.name.as_deref(), daily.stored_bytes), (Some("daily"), of_daily));
    assert_eq!((used.jobs, used.rows_read, used.rows_written), (2, 40, 45));
    assert!(used.bytes_written == of_daily && used.bytes_read > 0 && used.run_ms > 0, "{used:?}");
    let failed = consumer(&so_far, ConsumerKind::Syncs).amounts;
    assert_eq!((failed.jobs, failed.rows_written), (1, 0));
    let prod = admin.call(GetWorkspaceUsage { env: Some(Prod), ..last_days() }).await;
    assert_eq!((prod.total.jobs, prod.total.rows_written, prod.days[2].day), (1, 2, first));
    assert_eq!(consumer(&prod, ConsumerKind::Queries).stored_bytes, in_prod);

    // A job that a crash ends has not run while the server was down.
    let (job, gate) = fixture.stalling_job("2");
    fixture.admin.call(fixture.admin.sync_request(Dev, &job)).await;
    gate.reached().await;
    restart(&mut fixture, TimeDelta::hours(2)).await;
    let measured = format!("storage_days WHERE day = '{first}' AND bytes > 0");
    eventually("it is measured", async || count_in_metadata(&fixture.server, &measured).await == 2)
        .await;
    let syncs = consumer(&report(&fixture.admin).await, ConsumerKind::Syncs).amounts;
    assert!(syncs.jobs == 2 && syncs.run_ms < 3_600_000, "{syncs:?}");

    restart(&mut fixture, TimeDelta::days(2)).await;
    let admin = &fixture.admin;
    let (workflow, state, kind, before) = (Some("daily".to_owned()), None, None, None);
    let runs =
        ListRuns { workspace: shop(), env: Dev, workflow: workflow.clone(), state, kind, before };
    admin.watch_until(runs, Vec::is_empty).await;
    admin.call(DeleteWorkflow { workspace: shop(), workflow: "daily".into() }).await;
    admin.rows(Dev, "DROP TABLE totals").await;
    let later = admin.call(GetWorkspaceUsage { workflow, ..last_days() }).await;
    let by_day = later.days.iter().map(|it| (it.amounts.rows_written, it.stored_bytes));
    assert_eq!(Vec::from_iter(by_day), [(45, of_daily), (0, of_daily), (0, of_daily - totals)]);
    assert_eq!(
        later.consumers,
        [Consumer { deleted: true, stored_bytes: of_daily - totals, ..daily }]
    );
    let printed = admin.cli.json(&["usage", "--daily", "--from", &first.to_string()]).await;
    assert_eq!(printed[0]["stored_bytes"], of_daily + in_prod);
    admin
        .refused(ProblemKind::TooLarge, GetWorkspaceUsage { days: Some(1001), ..last_days() })
        .await;

    admin.create_workspace("depot").await;
    admin.call(DeleteWorkspace { workspace: shop(), confirm: true }).await;
    let all = admin
        .call(GetUsage { from: Some(first.to_string()), days: None, to: None, env: None })
        .await;
    let brief = |it: &Consumer| (it.name.clone().unwrap(), it.deleted, it.amounts.rows_written);
    let expected = [(shop(), true, 47), ("depot".into(), false, 0)];
    assert_eq!(Vec::from_iter(all.consumers.iter().map(brief)), expected);
    assert_eq!((all.days[0].stored_bytes, all.consumers[0].stored_bytes), (of_daily + in_prod, 0));
}
