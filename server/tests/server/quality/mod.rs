//! Quality rules: what they measure, the batches that they hold, and who learns what from them.

mod discretion;
mod gate;
mod kinds;
mod release;

use headrace_api::{
    Env, Problem,
    quality::{
        Check, CommitRules, DeployRules, DiscardBatch, GetOffenders, HeldBatch, ListChecks,
        ListHeldBatches, PublishBatch, SaveRules,
    },
};
use serde_json::{Value, json};

use crate::support::{User, lines, shop};

pub fn saving(table: &str, rules: Value) -> SaveRules {
    let rules = serde_json::from_value(rules).unwrap();
    SaveRules { workspace: shop(), table: table.into(), rules, revision: None }
}

pub fn committing(table: &str) -> CommitRules {
    CommitRules { workspace: shop(), table: table.into(), revision: None, message: String::new() }
}

pub fn deploying(table: &str, version: u32) -> DeployRules {
    DeployRules { workspace: shop(), table: table.into(), version, message: String::new() }
}

pub fn publishing(env: Env, batch: &HeldBatch) -> PublishBatch {
    PublishBatch { workspace: shop(), env, batch: batch.id, comment: String::new(), confirm: false }
}

pub fn discarding(env: Env, batch: &HeldBatch) -> DiscardBatch {
    DiscardBatch { workspace: shop(), env, batch: batch.id, comment: String::new() }
}

fn listing(env: Env, table: &str) -> ListHeldBatches {
    let table = Some(table.into());
    ListHeldBatches { workspace: shop(), env, table, run: None, all: true, before: None }
}

fn offenders(env: Env, check: &Check, rule: &str) -> GetOffenders {
    GetOffenders { workspace: shop(), env, check: check.id, rule: rule.into() }
}

/// Each rule as `name verdict value`.
fn verdicts(check: &Check) -> Vec<String> {
    let line = check.results.iter().map(|it| (&it.rule.name, it.verdict, it.value));
    line.map(|(name, verdict, value)| match value {
        Some(value) => format!("{name} {verdict} {value}"),
        None => format!("{name} {verdict}"),
    })
    .collect()
}

impl User {
    /// Sets a table's rules in both environments.
    async fn enforce(&self, table: &str, rules: Value) {
        self.call(saving(table, rules)).await;
        let version = self.call(committing(table)).await.number;
        self.call(deploying(table, version)).await;
    }

    async fn last_check(&self, env: Env, table: &str) -> Check {
        let list = ListChecks { workspace: shop(), env, table: table.into(), before: None };
        self.call(list).await.remove(0)
    }

    async fn last_batch(&self, env: Env, table: &str) -> HeldBatch {
        self.call(listing(env, table)).await.remove(0)
    }

    /// Runs a script that has to end in a held batch.
    async fn held(&self, env: Env, sql: &str) -> Problem {
        let problem = self.query(env, sql).await.expect_err(sql);
        assert!(problem.message.contains("fails the strong rule"), "{sql}: {problem}");
        problem
    }

    async fn offending(&self, env: Env, check: &Check, rule: &str) -> Vec<String> {
        lines(self.call(offenders(env, check, rule)).await.rows)
    }

    /// Gives the table `gated` the rule `filled`, and has that hold a batch.
    pub async fn hold_a_batch(&self, env: Env) -> HeldBatch {
        self.create_table("CREATE TABLE gated (id BIGINT)").await;
        self.enforce("gated", json!([{"name": "filled", "kind": "not-null", "column": "id"}]))
            .await;
        self.held(env, "INSERT INTO gated VALUES (NULL)").await;
        self.last_batch(env, "gated").await
    }
}
