//! A table's rows as the job's user sees them.

use std::sync::Arc;

use datafusion::{
    common::Column,
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder},
};
use headrace_api::{
    Result,
    job::{Sight, TableName},
};

use super::Opened;
use crate::sql::{
    errors::Planned,
    plan::forms::{Source, Withheld},
    row_filter::RowFilter,
    scan::{Granted, masked},
};

impl Opened<'_> {
    /// Masks and hides the columns of rows that have passed the sight's filter.
    pub(super) fn sighted(
        &self,
        rows: LogicalPlan,
        name: &TableName,
        sight: &Sight,
    ) -> Result<Source> {
        let rows = masked(rows, &sight.masks, sight.key.as_ref())?;
        if sight.hidden.is_empty() {
            return Ok(Source::of(rows));
        }
        let mut shown = rows.schema().columns();
        shown.retain(|column| !sight.hidden.contains(&column.name));
        let rows = LogicalPlanBuilder::from(rows).project(shown.into_iter().map(Expr::Column));
        let own = self.run.session.schema;
        let withheld = Withheld {
            table: name.clone(),
            columns: sight.hidden.clone(),
            is_own: own.strip_suffix("_dev").unwrap_or(own) == name.schema,
        };
        Ok(Source::of(rows.and_then(LogicalPlanBuilder::build).planned()?).without(withheld))
    }
}

/// Filters rows that are computed from a scan, and so can't be filtered inside it.
pub(super) fn filtered(rows: LogicalPlan, filter: Option<Arc<RowFilter>>) -> Result<LogicalPlan> {
    let Some(filter) = filter else { return Ok(rows) };
    let mut values = Vec::new();
    for (name, _) in &filter.columns {
        let field = rows.schema().qualified_field_with_unqualified_name(name).planned()?;
        values.push(Expr::Column(Column::from(field)));
    }
    // A function without arguments is not told how many rows there are.
    values.push(Expr::Column(Column::from(rows.schema().qualified_field(0))));
    // The engine moves no filter below a limit, so the query's own see only these rows.
    LogicalPlanBuilder::from(rows)
        .filter(Granted::function(filter).call(values))
        .and_then(|rows| rows.limit(0, Some(i64::MAX as usize)))
        .and_then(LogicalPlanBuilder::build)
        .planned()
}
