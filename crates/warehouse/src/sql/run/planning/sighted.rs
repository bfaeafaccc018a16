//! A table's rows as the job's user sees them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::{
    common::Column,
    logical_expr::{ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Volatility, create_udf},
};
use headrace_api::{
    Result,
    job::{Sight, TableName},
};

use super::Opened;
use crate::sql::{
    errors::{Planned, carry},
    plan::forms::{Source, Withheld},
    row_filter::RowFilter,
    scan::masked,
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
    let (mut values, mut kinds) = (Vec::new(), Vec::new());
    for (name, _) in &filter.columns {
        let field = rows.schema().qualified_field_with_unqualified_name(name).planned()?;
        kinds.push(field.1.data_type().clone());
        values.push(Expr::Column(Column::from(field)));
    }
    // A function without arguments is not told how many rows there are.
    let (any, field) = rows.schema().qualified_field(0);
    kinds.push(field.data_type().clone());
    values.push(Expr::Column(Column::from((any, field))));
    let passes = move |values: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(values)?;
        let passes = filter.passes(&arrays, arrays[0].len()).map_err(carry)?;
        Ok(ColumnarValue::Array(Arc::new(passes)))
    };
    let granted =
        create_udf("granted", kinds, DataType::Boolean, Volatility::Volatile, Arc::new(passes));
    // The engine moves no filter below a limit, so the query's own see only these rows.
    LogicalPlanBuilder::from(rows)
        .filter(granted.call(values))
        .and_then(|rows| rows.limit(0, Some(i64::MAX as usize)))
        .and_then(LogicalPlanBuilder::build)
        .planned()
}
