//! Masks as a projection right above a scan. They are there before anything else is planned, and
//! no rule sees through their function, so conditions, joins and estimates get only masked values.

use std::{
    collections::BTreeMap,
    fmt,
    hash::{Hash, Hasher},
};

use arrow::datatypes::DataType;
use datafusion::{
    common::Column,
    error::Result as EngineResult,
    logical_expr::{
        ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF,
        ScalarUDFImpl, Signature, Volatility,
    },
};
use headrace_api::{Problem, Result, Secret, mask::MaskMethod};

use crate::{
    mask::Mask,
    sql::errors::{Planned, carry},
};

/// The same columns, under the same names and of the same types.
pub(in crate::sql) fn masked(
    plan: LogicalPlan,
    masks: &BTreeMap<String, MaskMethod>,
    key: Option<&Secret>,
) -> Result<LogicalPlan> {
    if masks.is_empty() {
        return Ok(plan);
    }
    let shown = |column: Column| {
        let Some(&method) = masks.get(&column.name) else { return Ok(Expr::Column(column)) };
        let value = MaskFunction::function(method, key)?.call(vec![Expr::Column(column.clone())]);
        Ok(value.alias_qualified(column.relation, column.name))
    };
    let columns = plan.schema().columns().into_iter().map(shown).collect::<Result<Vec<_>>>()?;
    LogicalPlanBuilder::from(plan).project(columns).and_then(LogicalPlanBuilder::build).planned()
}

/// The places of a plan's columns that hold a masked column's values, passed on as they are.
#[recursive::recursive]
pub(in crate::sql) fn masked_outputs(plan: &LogicalPlan) -> Vec<usize> {
    let (mut places, mut columns) = (Vec::new(), Vec::new());
    for input in plan.inputs() {
        for place in masked_outputs(input) {
            places.push(place);
            columns.push(Column::from(input.schema().qualified_field(place)));
        }
    }
    match plan {
        LogicalPlan::Projection(projection) => {
            let masked = |(place, expr)| is_masked(expr, &columns).then_some(place);
            projection.expr.iter().enumerate().filter_map(masked).collect()
        }
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => places,
        _ => columns.iter().filter_map(|it| plan.schema().maybe_index_of_column(it)).collect(),
    }
}

fn is_masked(expr: &Expr, masked: &[Column]) -> bool {
    match expr {
        Expr::Alias(alias) => is_masked(&alias.expr, masked),
        Expr::Column(column) => masked.contains(column),
        Expr::ScalarFunction(call) if call.name() == "relaid" => is_masked(&call.args[0], masked),
        _ => is_mask(expr),
    }
}

pub(in crate::sql) fn is_mask(expr: &Expr) -> bool {
    let Expr::ScalarFunction(call) = expr else { return false };
    call.func.inner().downcast_ref::<MaskFunction>().is_some()
}

/// It is not among the functions that SQL can name, and a plan shows only its method.
pub(in crate::sql) struct MaskFunction {
    name: String,
    pub method: MaskMethod,
    mask: Mask,
    /// Tells two functions of one method apart.
    pub key: Option<Secret>,
    signature: Signature,
}

impl MaskFunction {
    pub fn function(method: MaskMethod, key: Option<&Secret>) -> Result<ScalarUDF> {
        Ok(ScalarUDF::new_from_impl(Self {
            name: format!("mask[{method}]"),
            method,
            mask: Mask::new(method, key)?,
            key: key.cloned(),
            signature: Signature::any(1, Volatility::Immutable),
        }))
    }
}

impl ScalarUDFImpl for MaskFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> EngineResult<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        // The optimiser tries a filter on a column of no type, and takes an error for "perhaps".
        if call.args[0].data_type().is_null() {
            return Err(carry(Problem::internal("a mask got a value of no type")));
        }
        let values = call.args[0].to_array(call.number_rows)?;
        self.mask.apply(&values).map(ColumnarValue::Array).map_err(carry)
    }
}

impl PartialEq for MaskFunction {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.key) == (&other.name, &other.key)
    }
}

impl Eq for MaskFunction {}

impl Hash for MaskFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for MaskFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
