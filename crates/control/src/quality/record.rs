//! A check's row.

use std::collections::BTreeMap;

use headrace_api::{
    Problem, Result, Timestamp, Uuid,
    job::{CheckOrder, RuleFinding},
    quality::{Rule, RuleResult, Writer},
    table::{PartitionValues, TableDefinition},
};
use serde::{Deserialize, Serialize};

use super::earlier::Reading;
use crate::{
    Control,
    catalog::{Entry, partitions},
    store::{Db, Json, Row, now},
};

const LABELS: usize = 5;

/// A SQL condition on checks: its job is between the plan and the commit.
pub(super) const OPEN: &str = "quality_checks.state IN ('measuring', 'cleared')";
pub(super) const MEASURING: &str = "measuring";
pub(super) const CLEARED: &str = "cleared";
/// Selects what [`Record::from_row`] reads.
pub(super) const CHECKS: &str = "
    SELECT quality_checks.id, table_name, table_id, quality_checks.state, batch_id, checked_at,
      facts, results, terms, CASE WHEN sealed_offenders IS NULL THEN 0 ELSE 1 END AS has_offenders
    FROM quality_checks";

#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    pub writer: Option<Writer>,
    pub labels: Vec<String>,
    pub partition_count: u64,
    pub rows: u64,
    /// The ids that the partition columns and the rules' columns had.
    pub columns: BTreeMap<String, Uuid>,
    pub levels: Vec<String>,
}

/// What exactly was checked. A commit has to be just that.
#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    pub rules: Vec<Rule>,
    pub version: u64,
    pub parts: Vec<PartitionValues>,
    /// Whether it replaces the whole table, and so also partitions that are added meanwhile.
    pub is_whole: bool,
    /// Whether rows that were there are among those measured.
    pub keeps_rows: bool,
    /// A digest of each write that is still to be committed.
    pub writes: Vec<String>,
    pub readings: Vec<Reading>,
}

impl Terms {
    /// `parts` are sorted.
    pub fn covers(&self, partition: &PartitionValues) -> bool {
        self.is_whole || self.parts.binary_search(partition).is_ok()
    }

    /// Whether another job or a user has changed its partitions since the check.
    pub async fn is_overtaken(&self, db: &mut Db, table: Uuid, job: Uuid) -> Result<bool> {
        let changed = partitions::changed_since(db, table, self.version, Some(job)).await?;
        Ok(changed.iter().any(|partition| self.covers(partition)))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Found {
    pub result: RuleResult,
    pub tables_read: Vec<Uuid>,
}

/// Some offending rows, in the clear.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sample {
    /// Each with its id, if it is one of the table's.
    pub columns: Vec<(String, Option<Uuid>)>,
    pub rows: Vec<Vec<Option<String>>>,
}

pub(super) struct Record {
    pub id: Uuid,
    pub table_name: String,
    pub table: Uuid,
    pub state: String,
    pub batch: Option<Uuid>,
    pub at: Timestamp,
    pub facts: Facts,
    pub results: Vec<Found>,
    pub terms: Option<Terms>,
    pub has_offenders: bool,
}

fn id_of(table: &TableDefinition, name: &str) -> Option<Uuid> {
    table.all_columns().find(|column| column.name == name)?.id
}

impl Record {
    pub fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            table_name: row.get("table_name")?,
            table: row.get("table_id")?,
            state: row.get("state")?,
            batch: row.get("batch_id")?,
            at: row.get("checked_at")?,
            facts: row.json("facts")?,
            results: row.json("results")?,
            terms: row.optional_json("terms")?,
            has_offenders: row.get("has_offenders")?,
        })
    }

    pub async fn of_batch(db: &mut Db, batch: Uuid) -> Result<Vec<Self>> {
        sql!("{CHECKS} WHERE batch_id = $1 ORDER BY id", batch).all(db, Self::from_row).await
    }

    pub async fn add(
        db: &mut Db,
        table: &Entry,
        order: &CheckOrder,
        by: Option<(Uuid, Option<Writer>)>,
        terms: Option<&Terms>,
    ) -> Result<()> {
        let definition = &table.definition;
        let levels = Vec::from_iter(definition.partition_columns.iter().map(|it| it.name.clone()));
        let named = order.rules.iter().flat_map(|rule| rule.test.columns()).chain(&levels);
        let parts = order.parts.iter().filter(|part| !part.partition.is_empty());
        let (job, writer) = by.unzip();
        let facts = Facts {
            writer: writer.flatten(),
            labels: parts
                .clone()
                .take(LABELS)
                .map(|it| definition.partition_label(&it.partition))
                .collect(),
            partition_count: parts.count() as u64,
            rows: order.parts.iter().flat_map(|part| &part.files).map(|file| file.rows).sum(),
            columns: named
                .filter_map(|name| Some((name.clone(), id_of(definition, name)?)))
                .collect(),
            levels,
        };
        sql!(
            "INSERT INTO quality_checks (id, workspace_id, env, table_name, table_id, job_id, state,
               checked_at, facts, terms)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
            order.check,
            table.workspace,
            table.env,
            definition.name,
            table.id,
            job,
            MEASURING,
            now(),
            Json(facts),
            terms.map(Json),
        )
        .run(db)
        .await
        .map(drop)
    }

    /// Stores what the rules have found.
    pub async fn note_findings(
        &mut self,
        control: &Control,
        db: &mut Db,
        table: &Entry,
        rules: Vec<Rule>,
        findings: Vec<RuleFinding>,
    ) -> Result<()> {
        if rules.len() != findings.len() {
            return Err(Problem::internal("a job has not measured every rule"));
        }
        let mut samples = BTreeMap::new();
        for (rule, finding) in rules.into_iter().zip(findings) {
            let RuleFinding {
                verdict, value, summary, tables_read, columns, offenders: rows, ..
            } = finding;
            let has_offenders = !rows.is_empty();
            if has_offenders {
                let is_own = rule.test.kind().counts_offenders();
                let column = |name: String| {
                    let id = id_of(&table.definition, &name).filter(|_| is_own);
                    (name, id)
                };
                samples.insert(
                    rule.name.clone(),
                    Sample { columns: columns.into_iter().map(column).collect(), rows },
                );
            }
            let result = RuleResult { rule, verdict, value, summary, has_offenders };
            self.results.push(Found { result, tables_read });
        }
        self.has_offenders = !samples.is_empty();
        sql!(
            "UPDATE quality_checks SET results = $2, sealed_offenders = $3 WHERE id = $1",
            self.id,
            Json(&self.results),
            self.has_offenders.then(|| control.vault.seal(&samples)).transpose()?,
        )
        .run(db)
        .await
        .map(drop)
    }

    /// Stores its terms and its batch as they are now, in a new state.
    pub async fn move_to(&mut self, db: &mut Db, state: &str) -> Result<()> {
        self.state = state.into();
        sql!(
            "UPDATE quality_checks SET state = $2, terms = $3, batch_id = $4 WHERE id = $1",
            self.id,
            state,
            self.terms.as_ref().map(Json),
            self.batch,
        )
        .run(db)
        .await
        .map(drop)
    }
}
