//! Sums up each column of a table or a view.
//!
//! One plan is run twice. The first pass surveys the values, which settles the bars of each
//! histogram, and the second counts the rows of each bar. Neither keeps rows.

mod column;
mod edges;
mod exact;
mod labels;
mod real;
mod tally;

use std::{ops::ControlFlow, panic, thread};

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::{
    common::ScalarValue,
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit},
    sql::sqlparser::{
        ast::{Ident, ObjectName, Query, visit_relations_mut},
        dialect::GenericDialect,
        parser::Parser,
    },
};
use headrace_api::{
    Problem, Result,
    explore::TableProfile,
    job::{Intent, TableName, TableRef},
    problem::OrInternal,
    table::TableDefinition,
};

use self::column::ColumnSummary;
use super::{Session, errors::Planned, run::Sink};
use crate::types::column_type;

/// The share of a job's memory that goes to telling values apart.
const TALLY_SHARE: u64 = 4;

impl Session<'_> {
    /// `partition` holds a checked value for each of the table's partition columns.
    pub async fn profile(
        &self,
        name: &TableName,
        partition: Option<&[String]>,
    ) -> Result<TableProfile> {
        let described = self.catalog.describe(name.clone(), Intent::Read, None).await?;
        let (engine, mut plan, tables) = self.plan_alone(every_row_of(name)?).await?;
        // A table may have been written since it was described. A view is not among the tables.
        let (TableRef { definition, .. }, version) = match tables.get(name) {
            Some(planned) => (&planned.table, planned.version),
            None => (&described.table, described.version),
        };
        if let Some(values) = partition {
            plan = in_partition(plan, definition, values)?;
        }
        let fields = plan.schema().fields();
        let memory = self.memory_limit / TALLY_SHARE / fields.len() as u64;
        let shown =
            definition.all_columns().filter(|it| !described.sight.hidden.contains(&it.name));
        let columns = fields.iter().zip(shown).map(|(field, column)| {
            // A view's tables may have changed since it was defined.
            let found = definition.view.as_ref().and(column_type(field.data_type()));
            let kind = found.unwrap_or_else(|| column.column_type.clone());
            ColumnSummary::new(column.name.clone(), kind, self.timezone, memory)
        });
        let columns = columns.collect::<Result<_>>()?;
        let threads = thread::available_parallelism().or_internal()?.get();
        let pass = Pass { columns, rows: 0, threads, step: ColumnSummary::survey };
        let Pass { mut columns, rows, .. } = engine.drain(plan.clone(), pass, self.stop).await?;
        columns.iter_mut().for_each(ColumnSummary::choose_bars);
        let pass = Pass { columns, rows: 0, threads, step: ColumnSummary::count };
        let columns = engine.drain(plan, pass, self.stop).await?.columns;
        let columns = columns.into_iter().map(ColumnSummary::profile).collect::<Result<_>>()?;
        Ok(TableProfile { version, rows, columns })
    }
}

pub(super) fn every_row_of(TableName { schema, table }: &TableName) -> Result<Box<Query>> {
    let parser = Parser::new(&GenericDialect).try_with_sql("SELECT * FROM t");
    let mut query = parser.and_then(|mut parser| parser.parse_query()).or_internal()?;
    let _ = visit_relations_mut(&mut query, |name| {
        *name = ObjectName::from([schema, table].map(|part| Ident::with_quote('`', part)).to_vec());
        ControlFlow::<()>::Continue(())
    });
    Ok(query)
}

fn in_partition(
    plan: LogicalPlan,
    definition: &TableDefinition,
    values: &[String],
) -> Result<LogicalPlan> {
    if values.len() != definition.partition_columns.len() {
        return Err(Problem::conflict("The table has been replaced meanwhile.").fix("Try again."));
    }
    let schema = plan.schema().clone();
    let mut levels = schema.iter().skip(schema.fields().len() - values.len()).zip(values);
    let filtered = levels.try_fold(LogicalPlanBuilder::from(plan), |plan, (level, value)| {
        let value = ScalarValue::try_from_string(value.clone(), level.1.data_type())?;
        plan.filter(Expr::from(level).eq(lit(value)))
    });
    filtered.and_then(LogicalPlanBuilder::build).planned()
}

struct Pass {
    columns: Vec<ColumnSummary>,
    rows: u64,
    threads: usize,
    step: fn(&mut ColumnSummary, &ArrayRef) -> Result<()>,
}

impl Sink for Pass {
    /// Each core takes some of the columns.
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        let (share, step) = (self.columns.len().div_ceil(self.threads), self.step);
        let shares = self.columns.chunks_mut(share).zip(batch.columns().chunks(share));
        thread::scope(|scope| {
            let running = shares.map(|(columns, values)| {
                let mut pairs = columns.iter_mut().zip(values);
                scope.spawn(move || pairs.try_for_each(|(column, values)| step(column, values)))
            });
            running.collect::<Vec<_>>().into_iter().try_for_each(|share| {
                share.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
            })
        })
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
