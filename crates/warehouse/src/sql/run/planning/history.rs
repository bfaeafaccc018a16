//! The versions of a captured table's rows, from its events: the base's rows and then the log's.
//!
//! Every window is partitioned by the key, so a filter on that passes them and reaches the scans.

use std::sync::Arc;

use datafusion::{
    error::Result,
    functions_aggregate::{min_max::min_udaf, sum::sum_udaf},
    functions_window::lead_lag::{lag_udwf, lead_udwf},
    logical_expr::{
        AggregateUDF, Expr, LogicalPlan, LogicalPlanBuilder, WindowFrame, WindowFunctionDefinition,
        expr::WindowFunction, ident, lit, when,
    },
};
use headrace_api::{
    Uuid,
    capture::{
        AFTER_FLAG, COMMIT_TIME, Facet, LogPartition, OPERATION_FLAG, RECORD_ID, ShapeColumn,
        Shapes,
    },
};

// No column of a table has a capital letter.
const NEXT_TIME: &str = "NextTime";
const NEXT_RECORD: &str = "NextRecord";
const LAST_RECORD: &str = "LastRecord";
const ADDED: &str = "Added";
const BALANCE: &str = "Balance";
const LOWEST: &str = "Lowest";
const PAIR: &str = "Pair";

/// Without a `key`, rows are told apart by all the columns that they have now.
pub(super) fn history(
    events: LogicalPlan,
    shapes: &Shapes,
    key: Option<Vec<ShapeColumn>>,
) -> Result<LogicalPlan> {
    let names =
        |columns: Vec<ShapeColumn>| Vec::from_iter(columns.iter().map(|it| ident(&it.name)));
    let events = LogicalPlanBuilder::from(events);
    // Whether an update's row has its other half in the same line of versions.
    let (events, has_old, has_new) = match key.map(names) {
        Some(key) => {
            let events = events.window([
                over(lead_udwf(), ident(COMMIT_TIME), &key).alias(NEXT_TIME),
                over(lead_udwf(), ident(RECORD_ID), &key).alias(NEXT_RECORD),
                over(lag_udwf(), ident(RECORD_ID), &key).alias(LAST_RECORD),
            ])?;
            let shares = |other| ident(other).eq(ident(RECORD_ID)).is_true();
            (events, shares(LAST_RECORD), shares(NEXT_RECORD))
        }
        None => (paired(events, names(shapes.shown(Facet::State)))?, lit(true), lit(true)),
    };
    let is_update = || ident(OPERATION_FLAG).eq(lit("U")).is_true();
    let operation = when(!is_new(), lit("delete"))
        .when(ident(OPERATION_FLAG).is_null(), lit("snapshot"))
        .when(is_update().and(has_old), lit("update"))
        .otherwise(lit("insert"))?;
    let valid_to = when(is_new(), ident(NEXT_TIME)).otherwise(ident(COMMIT_TIME))?;
    let own = [operation, ident(COMMIT_TIME), valid_to, ident(RECORD_ID)];
    let values = names(shapes.shown(Facet::History)).into_iter().chain(own);
    let shown = shapes.definition(Uuid::nil(), "", Facet::History, LogPartition::default());
    let columns = values.zip(shown.columns).map(|(value, column)| value.alias(column.name));
    events.filter(is_new().or(!is_update().and(has_new)))?.project(columns)?.build()
}

/// Ends the nth addition of a row at its nth removal. One with nothing to remove doesn't count.
fn paired(events: LogicalPlanBuilder, mut row: Vec<Expr>) -> Result<LogicalPlanBuilder> {
    let so_far = |function: Arc<AggregateUDF>, value| over(function, value, &row);
    let counted = |removal: i64| when(is_new(), lit(1_i64)).otherwise(lit(removal));
    let events = events
        .window([
            so_far(sum_udaf(), counted(0)?).alias(ADDED),
            so_far(sum_udaf(), counted(-1)?).alias(BALANCE),
        ])?
        .window([so_far(min_udaf(), ident(BALANCE)).alias(LOWEST)])?;
    let idle = when(ident(LOWEST).lt(lit(0_i64)), -ident(LOWEST)).otherwise(lit(0_i64))?;
    let pair = when(is_new(), ident(ADDED)).otherwise(ident(ADDED) - ident(BALANCE) - idle)?;
    let all = events.schema().columns().into_iter().map(Expr::Column).chain([pair.alias(PAIR)]);
    let all = Vec::from_iter(all);
    row.push(ident(PAIR));
    events.project(all)?.window([over(lead_udwf(), ident(COMMIT_TIME), &row).alias(NEXT_TIME)])
}

/// Over the events of one identity, in their order, up to the present one.
fn over(function: impl Into<WindowFunctionDefinition>, value: Expr, identity: &[Expr]) -> Expr {
    let mut window = WindowFunction::new(function, vec![value]);
    window.params.partition_by = identity.to_vec();
    window.params.order_by = [RECORD_ID, AFTER_FLAG].map(|it| ident(it).sort(true, true)).into();
    window.params.window_frame = WindowFrame::new(Some(true));
    window.into()
}

fn is_new() -> Expr {
    ident(AFTER_FLAG).eq(lit("Y"))
}
