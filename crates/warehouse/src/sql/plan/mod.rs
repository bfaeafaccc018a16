//! From a query's syntax tree to the engine's logical plan.

mod expressions;
pub(super) mod forms;
mod guard;

pub(super) use expressions::{bind_expression, escaped};
pub(super) use forms::result_name;
pub(super) use guard::{guard_conditions, guard_expression, guarded, in_turn};
