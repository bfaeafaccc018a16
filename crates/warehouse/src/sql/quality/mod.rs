//! Measures a table's rules on the files that a write would leave it with.
//!
//! The built-in rules share one pass over just the columns that they name, on all cores and without
//! the engine. That runs custom SQL, and reads the keys that a reference points to.

mod built_in;
mod keys;
mod pass;
mod probe;
mod queries;
mod shortcuts;
mod staged;
mod verdicts;

use std::collections::HashSet;

use arrow::array::ArrayRef;
use chrono_tz::Tz;
use headrace_api::{
    Problem, ProblemKind, Result,
    job::{
        CatalogChange, CheckFindings, CheckOrder, CheckPlan, Committer, DataFile, ReportChecks,
        RuleFinding, Storage,
    },
    problem::OrInternal,
    quality::{Rule, Test, Verdict},
    table::TableDefinition,
};
use tokio::task::spawn_blocking;

use self::{
    built_in::BuiltIn, keys::Keys, pass::Pass, probe::Probe, staged::TablesRead, verdicts::finding,
};
use super::Session;
use crate::text;

/// Finds the mistakes in a rule that show without reading a row.
pub fn check_rule(rule: &Rule, table: &TableDefinition, zone: Tz) -> Result<()> {
    rule.check_form(table)?;
    match &rule.test {
        Test::Sql { query, .. } => queries::parse(query).map(drop).map_err(|it| it.field("query")),
        test => Probe::of(test, table, &Keys::default(), zone).map(drop),
    }
}

impl Session<'_> {
    /// Has the changes cleared for their commit. If a strong rule fails, the server holds them.
    pub async fn clear(&self, changes: &[CatalogChange], committer: Committer) -> Result<()> {
        if changes.iter().all(|change| change.write().is_none()) {
            return Ok(());
        }
        let orders = loop {
            let plan = self.stop.run_until_cancelled(self.catalog.plan_checks(changes.to_vec()));
            if let CheckPlan::Ready(orders) = plan.await.ok_or_else(Problem::cancelled)?? {
                break orders;
            }
        };
        if orders.is_empty() {
            return Ok(());
        }
        let mut checks = Vec::new();
        for order in orders {
            let files = changes.iter().filter_map(CatalogChange::write).flat_map(|it| &it.files);
            let (check, written) = (order.check, Written::of(files));
            let findings = Box::pin(self.judge(order, written)).await?;
            checks.push(CheckFindings { check, findings });
        }
        self.catalog
            .report_checks(ReportChecks { changes: changes.to_vec(), committer, checks })
            .await
    }

    /// Judges stored rows as if they had just been written.
    pub async fn measure(&self, order: CheckOrder) -> Result<Vec<RuleFinding>> {
        let written = Written::of(order.parts.iter().flat_map(|part| &part.files));
        self.judge(order, written).await
    }

    /// One finding for each rule.
    async fn judge(&self, order: CheckOrder, written: Written) -> Result<Vec<RuleFinding>> {
        let (keys, mut steps) = (Keys::default(), Vec::new());
        let read = Vec::from_iter(order.rules.iter().map(|_| TablesRead::default()));
        for (rule, read) in order.rules.iter().zip(&read) {
            steps.push(match self.prepare(&order, &written, rule, &keys, read).await {
                Ok(step) => step,
                Err(problem) if is_the_rules_fault(&problem) => {
                    let summary = format!("It can't be measured. {problem}");
                    Step::Found(finding(Verdict::Error, None, summary))
                }
                Err(problem) => return Err(problem),
            });
        }
        let (storage, stop) = (self.storage.clone(), self.stop.clone());
        let (zone, memory_limit) = (self.timezone, self.memory_limit);
        let work = move || {
            let pass =
                Pass { storage: &storage, table: &order.state.table, keys: &keys, stop: &stop };
            BuiltIn { pass, order: &order, written: &written, zone, memory_limit }.finish(steps)
        };
        let mut findings = spawn_blocking(work).await.or_internal()??;
        findings.iter_mut().zip(read).for_each(|(found, read)| found.tables_read = read.ids());
        Ok(findings)
    }

    async fn prepare(
        &self,
        order: &CheckOrder,
        written: &Written,
        rule: &Rule,
        keys: &Keys,
        read: &TablesRead,
    ) -> Result<Step> {
        let table = &order.state.table.definition;
        rule.check_form(table)?;
        self.check_discreet(order, written, &rule.test)?;
        Ok(match &rule.test {
            Test::Sql { query, min, max } => {
                Step::Found(self.ask(order, read, query, *min, *max).await?)
            }
            Test::Reference { columns, table, table_columns } => {
                let found =
                    self.referenced(order, read, columns, table, table_columns, keys).await?;
                Step::Measure(Some(Probe::Among(found)))
            }
            test => Step::Measure(Probe::of(test, table, keys, self.timezone)?),
        })
    }

    /// No verdict may depend on stored values that are masked from the job's user, or it would
    /// confirm a guess at them. A rule that judges row by row can make do with the job's own rows.
    fn check_discreet(&self, order: &CheckOrder, written: &Written, test: &Test) -> Result<()> {
        let prefix = Storage::file_prefix(self.job);
        let files = order.parts.iter().flat_map(|part| &part.files);
        let mut stored = files.filter(|it| !it.name.starts_with(&prefix));
        let compares = match test {
            Test::Change { .. } => true,
            Test::Unique { .. } => stored.next().is_some(),
            _ => stored.any(|file| written.has(file)),
        };
        match test.columns().iter().find(|name| compares && order.state.sight.withholds(name)) {
            Some(name) => Err(Problem::forbidden(format!(
                "It would tell about the stored values of `{name}`, which are masked."
            ))
            .fix("Have someone run it who sees that column.")),
            None => Ok(()),
        }
    }
}

/// The names of the files that a write brings.
struct Written(HashSet<String>);

impl Written {
    fn of<'a>(files: impl Iterator<Item = &'a DataFile>) -> Self {
        Self(files.map(|file| file.name.clone()).collect())
    }

    fn has(&self, file: &DataFile) -> bool {
        self.0.contains(&file.name)
    }
}

/// How far a rule is before the shared pass.
enum Step {
    Found(RuleFinding),
    /// Without a probe, the files' row counts tell all.
    Measure(Option<Probe>),
}

/// Anything else fails the job, and says nothing about the rows.
fn is_the_rules_fault(problem: &Problem) -> bool {
    use ProblemKind::{Conflict, Forbidden, Invalid, NotFound, TooLarge};
    matches!(problem.kind, Invalid | NotFound | Forbidden | Conflict | TooLarge)
}

fn shown_row(columns: &[ArrayRef], row: usize, zone: Tz) -> Vec<Option<String>> {
    let shown = |values: &ArrayRef| text::cell(values, row, zone).map(|it| text::shortened(&it));
    columns.iter().map(shown).collect()
}
