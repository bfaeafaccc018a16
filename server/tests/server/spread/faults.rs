//! Stops, frozen workers and killed ones.

use headrace_api::{
    Env::Dev,
    run::{Run, State, StopRun},
    worker::{ListWorkers, WorkerState},
};
use headrace_testkit::{Gate, Reply, eventually};
use serde_json::{Value, json};

use super::Plant;
use crate::support::{
    Launch, assert_mentions, job, orders, orders_csv, shop, signal, worker::Worker,
};

fn load(dt: &str) -> Value {
    let reader = json!({"datasource": "files", "fileName": ["/a.csv", "/b.csv"], "column": ["*"]});
    job("httpfile", reader, "orders", &format!("dt={dt}"))
}

impl Plant {
    /// Starts a load, and waits until its part is held near the end of `b.csv`. Gives the places
    /// of the lead's worker and of the part's.
    async fn halfway(&self, dt: &str) -> (Run, Gate, [usize; 2]) {
        let (body, gate) = (orders_csv(100..9000).into_bytes(), Gate::default());
        let stalls = Reply::Stall(body.clone(), body.len() - 100, gate.clone());
        self.shop.files.reply("/b.csv", stalls);
        let run = self.start(&load(dt)).await;
        gate.reached().await;
        self.shop.files.file("/b.csv", body);
        eventually("the lead has read", async || self.log(&run).await.contains("has read")).await;
        let log = self.log(&run).await;
        let has_read = |(name, _): &(&str, Worker)| log.contains(&format!("`{name}` has read"));
        let lead = self.workers.iter().position(has_read).unwrap();
        (run, gate, [lead, 1 - lead])
    }

    async fn both_are_idle(&self) {
        eventually("two workers are idle", async || {
            let workers = self.admin().call(ListWorkers {}).await.workers.into_iter();
            let ready = workers.filter(|it| !it.is_server && it.state == WorkerState::Active);
            ready.filter(|it| it.running == 0).count() == 2
        })
        .await;
    }
}

#[tokio::test]
async fn a_stop_ends_all_parts_and_a_lost_worker_neither_loses_nor_doubles_a_row() {
    let variables = vec![("HEADRACE_TEST_LEASE_MS", "3000".into())];
    let mut plant = Plant::open(Launch { variables, ..Launch::default() }).await;
    let admin = plant.admin().clone();
    plant.shop.files.file("/a.csv", orders_csv(0..100));

    let (run, gate, _) = plant.halfway("stopped").await;
    admin.call(StopRun { workspace: shop(), env: Dev, run: run.summary.id }).await;
    admin.ends_as(&run, State::Stopped).await;
    plant.both_are_idle().await;
    gate.release();

    // The part wakes with all its rows, after the lead has gone on without it.
    let (run, gate, [_, part]) = plant.halfway("frozen").await;
    let (name, worker) = &plant.workers[part];
    let processes = [worker.runners(), vec![worker.id()]].concat();
    processes.iter().for_each(|&process| signal(process, "STOP"));
    gate.release();
    let ended = admin.watch_until(admin.get_run(&run), |it| it.summary.state.is_final()).await;
    processes.iter().rev().for_each(|&process| signal(process, "CONT"));
    assert_eq!(ended.summary.state, State::Succeeded, "{ended:#?}");
    let lost = format!("The part on `{name}` was lost. Starting over.");
    assert_mentions(
        plant.log(&run).await,
        &[&lost, "No other worker of its group has a free slot"],
    );
    plant.both_are_idle().await;

    // The part's worker takes the job over.
    let (run, gate, [lead, _]) = plant.halfway("killed").await;
    plant.workers[lead].1.kill();
    admin.ends_as(&run, State::Succeeded).await;
    gate.release();

    for dt in ["frozen", "killed"] {
        assert_eq!(plant.shop.partition(dt).await, orders(0..9000), "{dt}");
    }
    let table = admin.table(Dev, "orders").await;
    assert_eq!((table.rows, table.version), (18_000, 2));
}
