//! Whole-database syncs.

mod copying;
mod increments;
mod nodes;
mod reruns;

use headrace_api::{
    Env::Dev,
    database_sync::{DatabaseSync, ListTableCopies, RunDatabaseSync},
    params::Params,
    run::{GetRun, Run},
};
use serde_json::Value;

use crate::{
    streams::support::{Engine, SOURCE, Source},
    support::{Server, Store, User, shop},
};

/// A server whose workspace `shop` has the data source [`SOURCE`] in development.
struct Copying {
    server: Server,
    admin: User,
    source: Source,
}

impl Copying {
    async fn open(store: Store, engine: Engine, setup: &str) -> Self {
        let (server, source) = tokio::join!(Server::start(store), Source::start(engine));
        let admin = server.log_in("admin").await.create_workspace("shop").await;
        source.execute(setup).await;
        admin.add_source(Dev, SOURCE, &source.url()).await;
        Self { server, admin, source }
    }

    /// Runs `sync database` with options that spaces separate, and gives all that it prints.
    async fn command(&self, options: &str, code: i32) -> String {
        let line = format!("sync database --workspace shop --source {SOURCE} {options}");
        let printed = self.admin.cli.run(&Vec::from_iter(line.split_whitespace()), code).await;
        printed.stdout + &printed.stderr
    }

    async fn rows(&self, sql: &str) -> Vec<String> {
        self.admin.rows(Dev, sql).await
    }

    /// The query gives the same rows here as at the source, and there are some.
    async fn assert_same(&self, sql: &str) {
        let expected = self.source.rows(sql).await;
        assert!(!expected.is_empty(), "{sql}");
        assert_eq!(self.rows(sql).await, expected, "{sql}");
    }

    /// Each table of the run's first node, as `target state attempt rows_written`.
    async fn copies(&self, run: &Run) -> Vec<String> {
        let tables = self.admin.call(listing(&self.admin, run)).await.into_iter();
        let line = tables.map(|it| (it.target, it.state, it.attempt, it.progress.rows_written));
        line.map(|(target, state, attempt, rows)| format!("{target} {state} {attempt} {rows}"))
            .collect()
    }
}

fn listing(user: &User, run: &Run) -> ListTableCopies {
    let node = run.nodes[0].name.clone();
    let GetRun { workspace, env, run } = user.get_run(run);
    ListTableCopies { workspace, env, run, node }
}

/// Copies all tables of [`SOURCE`], unless `settings` say otherwise.
pub fn running(mut settings: Value) -> RunDatabaseSync {
    let fields = settings.as_object_mut().unwrap();
    fields.entry("source").or_insert(SOURCE.into());
    fields.entry("patterns").or_insert(serde_json::json!([{"pattern": "*"}]));
    let sync = DatabaseSync::from_json(&settings.to_string()).unwrap();
    RunDatabaseSync { workspace: shop(), env: Dev, sync, params: Params::new(), group: None }
}
