//! Removing old runs.

use super::*;

on_both_stores!(old_runs_expire_unless_they_are_needed);

async fn old_runs_expire_unless_they_are_needed(store: Store) {
    let mut fixture = open_after_midnight(store, Some(2)).await;
    let admin = &fixture.admin;
    let nodes = (0..120).map(|number| zero_load(&format!("canary{number}"), &[], json!({})));
    draw(admin, "wide", daily("01:00"), nodes.collect()).await;
    backfill(admin, Dev, "wide", BIZDATE, BIZDATE).await;
    admin.call(DeleteWorkflow { workspace: shop(), workflow: "wide".into() }).await;
    fixture.files.file("/orders.csv", "12x,two\n");
    admin.sync(Dev, &file_job("/orders.csv", "1"), State::Failed).await;
    assert_eq!(fixture.server.dirty_row_files().await, 1);
    // Its second date is never to start, not even once the first is gone.
    admin.call(daily_workflow()).await;
    assert_eq!(backfill(admin, Dev, "daily", "20310112", BIZDATE).await, State::Failed);

    deploy(admin, "free", daily("01:00"), vec![zero_load("step", &[], json!({}))]).await;
    let chained = zero_load("step", &[], json!({"previous_cycle": {"self": true}}));
    deploy(admin, "chained", daily("01:00"), vec![chained]).await;
    let holder = first_run(admin, "chained", |run| !run.nodes.is_empty()).await;
    act(admin, holder.nodes[0].id, Action::Freeze).await;
    fixture.server.set_clock(at("02:00"));
    first_run(admin, "free", |run| run.summary.state == State::Succeeded).await;

    // The five days that are caught up with end only now, so they stay.
    fixture.server.set_clock(at("02:00") + chrono::Days::new(5));
    let succeeded = ListRuns { state: Some(State::Succeeded), ..runs(Prod, Some("free")) };
    admin.watch_until(succeeded, |runs| runs.len() == 6).await;
    for _ in 0..2 {
        fixture.server.kill();
        fixture.server.start_again().await;
        let admin = User::new(&fixture.server, "admin", fixture.admin.token.clone());
        admin
            .watch_until(ListBackfills { workspace: shop(), env: Dev, before: None }, Vec::is_empty)
            .await;
        assert_eq!(
            (admin.call(runs(Dev, None)).await, admin.call(instances(Dev)).await),
            (vec![], vec![])
        );
        let dates: Vec<_> =
            admin.call(runs(Prod, Some("free"))).await.into_iter().map(|run| run.bizdate).collect();
        assert_eq!(dates, ["20310118", "20310117", "20310116", "20310115", "20310114"]);
        let chained = admin.call(runs(Prod, Some("chained"))).await;
        let latest = admin.call(GetRun { workspace: shop(), env: Prod, run: chained[0].id }).await;
        assert_eq!(
            why(&latest, "step"),
            ["Blocked because `step` (01:00, business date 20310113) was frozen by admin."]
        );
    }
    eventually("the dirty rows are gone", async || fixture.server.dirty_row_files().await == 0)
        .await;
    // SQLite leaves deleted rows in its free pages.
    if store == Store::Postgres {
        assert!(!fixture.server.everything_kept().await.contains("canary"));
    }
}
