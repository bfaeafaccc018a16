//! A table for a job's rows, and the job that fills it.

use headrace_api::{
    source::SourceColumn,
    sync::{Step, SyncJob, Target, Writer},
    table::{Column, ColumnType, TableDefinition},
};

use crate::pages::studio::wizard::{
    destination::fit_partition,
    form::mapped,
    pairs::{Pair, Sides},
    preview::rows_of,
    steps::edits::is_compute,
    target::of_warehouse,
};

pub const DAY: &str = "dt";

#[derive(Clone, PartialEq)]
pub struct Proposal {
    pub table: TableDefinition,
    /// The table's name for each column that the sampled job reads or computes, if it is written.
    names: Vec<Option<String>>,
    keeps_mapping: bool,
}

/// The job whose preview gives the table's columns. With `keeps_mapping` they are those that the
/// job lists, as in one that was written for a table that isn't here yet. Otherwise they are all
/// the source's, and the computed ones.
pub fn sampled(job: &SyncJob, keeps_mapping: bool) -> SyncJob {
    let reader = if keeps_mapping { job.reader.clone() } else { rows_of(&job.reader) };
    let steps: Vec<Step> = job.steps.iter().filter(|step| is_compute(step)).cloned().collect();
    SyncJob { reader, steps, writer: Writer::default(), ..SyncJob::default() }
}

impl Proposal {
    /// `columns` are those of the sampled job's preview.
    pub fn new(job: &SyncJob, keeps_mapping: bool, columns: &[SourceColumn]) -> Self {
        let written = |(at, column): (usize, &SourceColumn)| match job.writer.columns.get(at) {
            Some(name) if keeps_mapping => {
                Some(SourceColumn { name: name.clone()?, ..column.clone() })
            }
            _ => Some(column.clone()),
        };
        let written: Vec<_> = columns.iter().enumerate().map(written).collect();
        let object = if keeps_mapping { job.writer.target.object() } else { job.reader.object() };
        let mut table = TableDefinition::from_source(
            object,
            &Vec::from_iter(written.iter().flatten().cloned()),
        );
        let mut given = table.columns.iter().map(|column| column.name.clone());
        let names =
            written.iter().map(|column| column.as_ref().and_then(|_| given.next())).collect();
        let parts = job.writer.target.warehouse().filter(|_| keeps_mapping);
        for part in parts.into_iter().flat_map(|target| &target.partition) {
            partition_by(&mut table, &part.column.to_lowercase());
        }
        Self { table, names, keeps_mapping }
    }

    /// Adds the `dt` partition, or takes it away again.
    pub fn set_daily(&self, table: &mut TableDefinition, is_daily: bool) {
        if is_daily {
            return partition_by(table, DAY);
        }
        table.partition_columns.retain(|level| level.name != DAY);
        if let Some(at) = self.table.columns.iter().position(|column| column.name == DAY)
            && table.columns.iter().all(|column| column.name != DAY)
        {
            table.columns.insert(at.min(table.columns.len()), self.table.columns[at].clone());
        }
    }

    /// The job that fills `created`, which is the proposed table after the user's edits.
    pub fn job_for(
        &self,
        job: &SyncJob,
        source: Vec<SourceColumn>,
        created: &TableDefinition,
    ) -> SyncJob {
        let names: Vec<_> =
            self.names.iter().map(|name| self.successor(name.as_ref()?, created)).collect();
        let mut target = job.writer.target.warehouse().cloned().unwrap_or_default();
        fit_partition(&mut target, created, &|level| names.contains(&Some(level.name.clone())));
        let mut filling = job.clone();
        filling.writer.target = Target::Warehouse(target);
        if self.keeps_mapping {
            filling.writer.columns = names;
            return filling;
        }
        let sides = Sides::new(&filling, Some(source), Some(of_warehouse(created, &filling)));
        let pair = |((input, _), name): (_, Option<String>)| Some(Pair { input, target: name? });
        let mut pairs: Vec<_> = sides.offered().zip(names).filter_map(pair).collect();
        for added in sides.by_name() {
            if pairs.iter().all(|pair| pair.target != added.target && pair.input != added.input) {
                pairs.push(added);
            }
        }
        mapped(&sides, &pairs, &filling, true)
    }

    /// What a proposed column has become: its namesake, or else a new name in its very place, if
    /// no column was added or removed.
    fn successor(&self, name: &str, created: &TableDefinition) -> Option<String> {
        let has = |table: &TableDefinition, name: &str| table.all_columns().any(|c| c.name == name);
        if has(created, name) {
            return Some(name.into());
        }
        let is_level =
            |column: &&Column| created.partition_columns.iter().any(|c| c.name == column.name);
        let before: Vec<_> = self.table.columns.iter().filter(|column| !is_level(column)).collect();
        let now = created.columns.get(before.iter().position(|column| column.name == name)?)?;
        (before.len() == created.columns.len() && !has(&self.table, &now.name))
            .then(|| now.name.clone())
    }
}

/// A column of that name becomes the partition column.
fn partition_by(table: &mut TableDefinition, name: &str) {
    table.columns.retain(|column| column.name != name);
    if table.partition_columns.iter().all(|level| level.name != name) {
        table.partition_columns.push(Column::new(name, ColumnType::String));
    }
}

#[cfg(test)]
mod tests {
    use headrace_api::sync::{DatabaseReader, Reader};

    use super::*;

    fn columns(names: &[&str]) -> Vec<SourceColumn> {
        names.iter().map(|&name| SourceColumn::new(name, "int", ColumnType::Int)).collect()
    }

    fn reading(listed: &[&str]) -> Reader {
        let columns = listed.iter().map(|&name| name.into()).collect();
        Reader::Mysql(DatabaseReader { table: "Orders".into(), columns, ..Default::default() })
    }

    #[test]
    fn a_column_is_followed_when_it_is_renamed_or_becomes_the_partition() {
        let steps = vec![Step::Compute { name: "twice".into(), expression: "2".into() }];
        let job = SyncJob { reader: reading(&[]), steps, ..SyncJob::default() };
        let proposal = Proposal::new(&job, false, &columns(&["dt", "Order ID", "qty", "twice"]));
        let mut created = proposal.table.clone();
        proposal.set_daily(&mut created, true);
        created.columns[1].name = "amount".into();
        let filling = proposal.job_for(&job, columns(&["dt", "Order ID", "qty"]), &created);
        assert_eq!(filling.reader, reading(&["dt", "`Order ID`", "qty"]));
        assert_eq!(Vec::from_iter(filling.writer.listed()), ["dt", "order_id", "amount", "twice"]);
        let target = filling.writer.target.warehouse().unwrap();
        assert_eq!((&*target.table, target.dynamic_partitions), ("orders", true));
        assert_eq!(filling.source_columns.len(), 3);
    }

    #[test]
    fn a_column_that_is_removed_is_not_mapped_to_its_neighbour() {
        let (job, source) =
            (SyncJob { reader: reading(&[]), ..SyncJob::default() }, columns(&["a", "b"]));
        let proposal = Proposal::new(&job, false, &source);
        let mut created = proposal.table.clone();
        created.columns.remove(0);
        let filling = proposal.job_for(&job, source, &created);
        assert_eq!(
            (filling.reader, filling.writer.columns),
            (reading(&["b"]), vec![Some("b".into())])
        );
    }

    #[test]
    fn a_job_written_for_an_absent_table_gets_the_columns_it_lists() {
        let mut job = SyncJob { reader: reading(&["b", "a", "1"]), ..SyncJob::default() };
        job.writer.columns = vec![Some("B2".into()), None, Some("one".into())];
        let proposal = Proposal::new(&job, true, &columns(&["b", "a", "1"]));
        let filling = proposal.job_for(&job, Vec::new(), &proposal.table);
        assert_eq!(filling.reader, job.reader);
        assert_eq!(filling.writer.columns, [Some("b2".into()), None, Some("one".into())]);
    }
}
