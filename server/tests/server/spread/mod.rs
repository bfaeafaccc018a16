//! One sync, read by two workers.

mod faults;
mod sources;

use headrace_api::{
    Env::Dev,
    Secret,
    run::{Run, RunSync, State},
};
use serde_json::{Value, json};

use crate::support::{
    Launch, Server, Shop, User,
    worker::{Worker, group_token},
};

const GROUP: &str = "plant";

/// A shop whose group has the workers `east` and `west`, with one slot each.
struct Plant {
    workers: Vec<(&'static str, Worker)>,
    token: Secret,
    shop: Shop,
}

impl Plant {
    async fn open(launch: Launch) -> Self {
        let shop = Shop::on(Server::launch(launch).await).await;
        let token = group_token(&shop.admin, GROUP).await;
        let mut plant = Self { workers: Vec::new(), token, shop };
        let (east, west) = tokio::join!(plant.worker("east"), plant.worker("west"));
        plant.workers = vec![east, west];
        plant
    }

    async fn worker(&self, name: &'static str) -> (&'static str, Worker) {
        let options = ["--name", name, "--slots", "1"];
        (name, Worker::start(&self.shop.server.url, GROUP, &self.token, &options).await)
    }

    fn admin(&self) -> &User {
        &self.shop.admin
    }

    async fn start(&self, job: &Value) -> Run {
        let mut job = job.clone();
        job["setting"]["executeMode"] = json!("distribute");
        let request = self.admin().sync_request(Dev, &job);
        self.admin().call(RunSync { group: Some(GROUP.into()), ..request }).await
    }

    /// Runs a job, which has to end in this state. Gives the run and its log.
    async fn sync(&self, job: &Value, state: State) -> (Run, String) {
        let run = self.admin().ends_as(&self.start(job).await, state).await;
        let log = self.log(&run).await;
        (run, log)
    }

    async fn log(&self, run: &Run) -> String {
        self.admin().log(run).await.into_iter().map(|line| line.message + "\n").collect()
    }
}

/// How many rows `east` and `west` have read, by a job's log.
fn shares(log: &str) -> [u64; 2] {
    ["east", "west"].map(|worker| {
        let said =
            log.split_once(&format!("`{worker}` has read ")).unwrap_or_else(|| panic!("{log}"));
        said.1.split(' ').next().unwrap().replace(',', "").parse().unwrap()
    })
}
