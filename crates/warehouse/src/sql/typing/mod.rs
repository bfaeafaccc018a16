//! MaxCompute's types, implicit conversions and operators, applied as each expression is planned.
//!
//! Every operand is converted here, so the engine's own coercion is left with nothing to decide.

mod access;
mod arithmetic;
mod casts;
mod decimal;
mod interval;
mod kernel;
mod lambda;
mod operators;
mod pairwise;
mod per_row;
mod recipe;
mod replay;
mod rules;

use arrow::datatypes::DataType;
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use datafusion::{
    common::{DFSchema, ScalarValue},
    logical_expr::{Expr, ExprSchemable, lit},
};
use headrace_api::{Result, problem::Position, table::ColumnType};
pub(super) use interval::Interval;
pub(super) use kernel::{Traits, can_fail, check_size, is_stateful, kernel_origin};
pub(super) use lambda::{Answer, Body, Lambda, WrittenLambda, executable};
pub(super) use per_row::{Output, Row};
pub(super) use recipe::{Operand, Origin, Step};
pub(super) use replay::replay;
use serde::{Deserialize, Serialize};

use super::{errors::Planned, modes::Modes};
use crate::types::{arrow_type, column_type};

/// An expression with its type. A bare NULL has none.
#[derive(Debug, Clone)]
pub(super) struct Typed {
    pub expr: Expr,
    pub kind: Option<ColumnType>,
}

impl Typed {
    /// A nested value gets the one layout of its type, so that two of them can be mixed.
    pub fn of(expr: Expr, schema: &DFSchema) -> Result<Self> {
        let data_type = expr.get_type(schema).planned()?;
        Ok(match kind_of(&data_type)? {
            None if matches!(expr, Expr::Column(_)) => Self::null(),
            Some(kind) if kind.is_nested() && arrow_type(&kind) != data_type => {
                Self::new(kernel::relaid(expr, &kind), kind)
            }
            kind => Self { expr, kind },
        })
    }

    pub fn new(expr: Expr, kind: ColumnType) -> Self {
        Self { expr, kind: Some(kind) }
    }

    pub fn null() -> Self {
        Self { expr: lit(ScalarValue::Null), kind: None }
    }

    pub fn literal(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }
}

pub(super) fn kind_of(data_type: &DataType) -> Result<Option<ColumnType>> {
    let unknown = || super::syntax::unsupported(format!("A value of the type {data_type}"));
    (!data_type.is_null()).then(|| column_type(data_type).ok_or_else(unknown)).transpose()
}

/// Builds the expressions for one place in a statement.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Binder {
    #[serde(with = "super::modes::zone_name")]
    pub zone: Tz,
    pub modes: Modes,
    /// When the statement began.
    pub now: DateTime<Utc>,
    /// Where errors point, even those that arise while rows are read.
    pub at: Position,
}

impl Binder {
    /// One for which a bad value is NULL.
    pub fn lenient(self) -> Self {
        Self { modes: Modes { strict: false, ..self.modes }, ..self }
    }

    /// One for which a bad value is an error.
    pub fn strict(self) -> Self {
        Self { modes: Modes { strict: true, hive: false, ..self.modes }, ..self }
    }
}
