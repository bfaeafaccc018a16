//! Compares a table's rows in two environments.
//!
//! Both sides are read as a query reads them, so grants and masks hold. The engine sorts them
//! together, on disk if need be, by the key and then by a digest of the row. That puts a key's rows
//! side by side and its equal rows next to each other, so one pass that keeps only a few rows
//! counts them. The digest only orders: what is equal is decided on the values.

mod canonical;
mod pairing;
mod samples;
mod tally;

use std::{collections::HashMap, iter, sync::Arc, time::SystemTime};

use datafusion::{
    common::{Column as PlanColumn, ScalarValue},
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, col, lit},
};
use headrace_api::{
    Problem, Result,
    diff::{DataDiff, DiffInput, DiffSide, DiffWork},
    job::Intent,
    problem::Position,
    table::TableDefinition,
};

use self::{canonical::Value, pairing::Pairing, samples::Samples, tally::Tally};
use super::{
    Session, errors::Planned, modes::Modes, plan::result_name, profile::every_row_of, run::Engine,
    scan::masked_outputs, typing::Binder,
};

/// One environment's rows.
struct Input {
    plan: LogicalPlan,
    definition: TableDefinition,
    /// By name. Hidden ones are absent.
    columns: HashMap<String, Value>,
    /// The names of the columns that hold masked values.
    masked: Vec<String>,
    side: DiffSide,
    /// The partition columns that have one value in all these rows.
    fixed: Vec<String>,
}

impl Session<'_> {
    pub async fn diff(&self, work: &DiffWork) -> Result<DataDiff> {
        let (_, prod) = self.diff_input(&work.prod).await?;
        let (engine, dev) = self.diff_input(&work.dev).await?;
        let Pairing { schema, pairs, left_out } = Pairing::new(&dev, &prod, work)?;
        let binder = Binder {
            zone: self.timezone,
            modes: Modes::default(),
            now: SystemTime::now().into(),
            at: Position { line: 1, column: 1 },
        };
        let values = pairs.iter().map(|pair| canonical::comparable(&binder, &pair.dev, &pair.prod));
        let (of_dev, of_prod): (Vec<_>, Vec<_>) = values.map(|[dev, prod]| (dev, prod)).unzip();
        let keys = pairs.iter().filter(|pair| pair.column.is_key).count();
        let order = (0..keys).map(value_name).chain(["digest".into()]);
        let of_prod = marked(&binder, prod.plan.clone(), of_prod, false)?;
        let plan = LogicalPlanBuilder::from(marked(&binder, dev.plan.clone(), of_dev, true)?)
            .union(of_prod)
            .and_then(|both| both.sort(order.map(|name| col(name).sort(true, true))))
            .and_then(LogicalPlanBuilder::build)
            .planned()?;
        let empty = DataDiff {
            dev: dev.side,
            prod: prod.side,
            schema,
            columns: pairs.into_iter().map(|pair| pair.column).collect(),
            left_out,
            same: 0,
            added: 0,
            removed: 0,
            changed: 0,
            samples: Vec::new(),
        };
        let samples = Samples::new(work.samples, empty.columns.len(), self.timezone);
        Ok(engine.drain(plan, Tally::new(empty, samples), self.stop).await?.into_diff())
    }

    async fn diff_input(&self, input: &DiffInput) -> Result<(Engine, Input)> {
        let DiffInput { table: name, partition } = input;
        let described = self.catalog.describe(name.clone(), Intent::Read, None).await?;
        let (engine, mut plan, tables) = self.plan_alone(every_row_of(name)?).await?;
        // A table may have been written since it was described. A view is not among the tables.
        let version = tables.get(name).map_or(described.version, |planned| planned.version);
        let is_filtered = described.sight.row_filter.is_some();
        let mut side = DiffSide { version, is_filtered, ..DiffSide::default() };
        for under_view in tables.keys().filter(|&table| table != name) {
            let sight = self.catalog.describe(under_view.clone(), Intent::Read, None).await?.sight;
            side.is_filtered |= sight.row_filter.is_some();
            side.has_masked_input |= !sight.masks.is_empty();
        }
        let named = |place: usize| result_name(plan.schema().field(place).name(), place);
        let masked = masked_outputs(&plan).into_iter().map(named);
        let masked: Vec<_> = masked.chain(described.sight.masks.into_keys()).collect();
        let columns = columns_of(&plan);
        for (level, value) in partition {
            // Masked values match no partition, so all its rows would seem to be missing.
            let readable = columns.get(level).filter(|_| !masked.contains(level));
            let Some((column, kind)) = readable.cloned() else {
                let message = format!("You can't read the partition column `{level}`.");
                return Err(Problem::forbidden(message).fix("Compare the whole table."));
            };
            let value = ScalarValue::try_from_string(value.clone(), &kind).planned()?;
            let filtered = LogicalPlanBuilder::from(plan).filter(column.eq(lit(value)));
            plan = filtered.and_then(LogicalPlanBuilder::build).planned()?;
        }
        let fixed = partition.iter().map(|(level, _)| level.clone()).collect();
        Ok((
            engine,
            Input { plan, definition: described.table.definition, columns, masked, side, fixed },
        ))
    }
}

fn columns_of(plan: &LogicalPlan) -> HashMap<String, Value> {
    let named = plan.schema().iter().enumerate().map(|(index, (table, field))| {
        let value = (PlanColumn::from((table, field)).into(), field.data_type().clone());
        (result_name(field.name(), index), value)
    });
    named.collect()
}

fn value_name(index: usize) -> String {
    format!("value_{index}")
}

/// The values, then whether they are development's, then their digest.
fn marked(
    binder: &Binder,
    plan: LogicalPlan,
    values: Vec<Expr>,
    is_dev: bool,
) -> Result<LogicalPlan> {
    let names: Vec<_> = (0..values.len()).map(value_name).collect();
    let columns: Vec<_> = names.iter().map(col).collect();
    let digest = canonical::digest(binder, columns.clone()).alias("digest");
    let named = iter::zip(values, &names).map(|(value, name)| value.alias(name));
    // The builder would search the plan anew for each column, which is slow for a wide table.
    let project =
        |plan, exprs| Projection::try_new(exprs, Arc::new(plan)).map(LogicalPlan::Projection);
    let plan = project(plan, named.collect()).planned()?;
    project(plan, [columns, vec![lit(is_dev).alias("is_dev"), digest]].concat()).planned()
}
