//! Rows that are computed once and read many times.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::{
    common::ScalarValue,
    datasource::provider_as_source,
    logical_expr::{LogicalPlan, LogicalPlanBuilder, ident, lit},
};
use headrace_api::{
    Result, Uuid,
    job::{Storage, TableRef, TableSnapshot},
    table::{Column, TableDefinition},
};

use super::Run;
use crate::depot::Depot;
use crate::sql::{
    errors::Planned,
    lineage::Sources,
    plan::result_name,
    run::{engine::Sink, insert::Files},
    scan::Table,
    typing::kind_of,
};

impl Run<'_> {
    /// Stores the plan's rows as a table in the job's scratch folder, and gives a scan of that.
    pub(in crate::sql::run) async fn spool(
        &mut self,
        name: &str,
        rows: LogicalPlan,
        sources: Sources,
    ) -> Result<LogicalPlan> {
        let (mut columns, mut renamed) = (Vec::new(), Vec::new());
        for (index, field) in rows.schema().fields().iter().enumerate() {
            let (kind, stored) = (kind_of(field.data_type())?, format!("c{index}"));
            let value = if kind.is_some() { ident(&stored) } else { lit(ScalarValue::Null) };
            renamed.push(value.alias(result_name(field.name(), index)));
            columns.push(Column::new(stored, kind.unwrap_or_default()));
        }
        let definition =
            TableDefinition { name: name.into(), columns, ..TableDefinition::default() };
        let schema = self.session.schema.into();
        let table = TableRef { id: Uuid::now_v7(), schema, definition, layout: 0 };
        self.names.lineage.tracer.note_spool(table.id, sources);
        let storage =
            Depot::local(Storage { root: self.session.storage.scratch(self.session.job) });
        let files = Files::new(&storage, self.session.job, &table, Vec::new());
        let files = self.drain(format!("Compute {name} once"), rows, files).await?.files;
        let snapshot = TableSnapshot {
            table,
            version: 0,
            partitions: Vec::new(),
            files,
            sight: Default::default(),
        };
        let source = provider_as_source(Arc::new(Table::pinned(&storage, snapshot)));
        let scan = LogicalPlanBuilder::scan(name, source, None);
        scan.and_then(|scan| scan.project(renamed)?.build()).planned()
    }
}

/// Holds a result that is known to be small.
#[derive(Default)]
pub(super) struct Batches(pub Vec<RecordBatch>);

impl Sink for Batches {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.extend((batch.num_rows() > 0).then(|| batch.clone()));
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
