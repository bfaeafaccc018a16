//! The rows that an aggregate or a window function works on.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::logical_expr::{
    AggregateUDF, Case, Expr, WindowFrame, WindowFunctionDefinition,
    expr::{
        AggregateFunction, AggregateFunctionParams, NullTreatment, WindowFunction,
        WindowFunctionParams,
    },
    ident,
};
use headrace_api::{Problem, Result};
use serde::{Deserialize, Serialize};

use super::{Call, adapted::Adapted};
use crate::sql::typing::{Typed, can_fail};

/// A call's DISTINCT, FILTER, WITHIN GROUP and OVER clauses.
pub(in crate::sql) enum Over {
    Group(AggregateFunctionParams),
    Window(Box<WindowFunctionParams>),
}

/// What a function's binding takes into account of those clauses.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::sql) struct Rows {
    is_window: bool,
    distinct: bool,
    skips_nulls: bool,
    /// Whether each key of WITHIN GROUP ascends, and whether its NULLs come first.
    order: Vec<(bool, bool)>,
}

impl Rows {
    pub fn of(over: &Over) -> Self {
        let (is_window, distinct, nulls, order) = match over {
            Over::Group(it) => (false, it.distinct, it.null_treatment, &it.order_by[..]),
            Over::Window(it) => (true, it.distinct, it.null_treatment, &[][..]),
        };
        let order = order.iter().map(|key| (key.asc, key.nulls_first)).collect();
        Self { is_window, distinct, skips_nulls: nulls == Some(NullTreatment::IgnoreNulls), order }
    }

    pub fn stand_in(self) -> Over {
        let Self { is_window, distinct, skips_nulls, order } = self;
        let (args, filter) = (Vec::new(), None);
        let null_treatment = skips_nulls.then_some(NullTreatment::IgnoreNulls);
        let order_by = order.into_iter().map(|(up, nulls)| ident("key").sort(up, nulls)).collect();
        if !is_window {
            let params =
                AggregateFunctionParams { args, distinct, filter, order_by, null_treatment };
            return Over::Group(params);
        }
        Over::Window(Box::new(WindowFunctionParams {
            args,
            partition_by: Vec::new(),
            order_by,
            window_frame: WindowFrame::new(None),
            filter,
            null_treatment,
            distinct,
        }))
    }
}

impl Call {
    pub(super) fn over_rows(
        &self,
        function: impl Into<WindowFunctionDefinition>,
        args: Vec<Expr>,
    ) -> Result<Expr> {
        match (&self.over, function.into()) {
            (Some(Over::Window(params)), fun) => {
                let args = guarded(args, params.filter.as_deref());
                let params = WindowFunctionParams { args, ..*params.clone() };
                Ok(WindowFunction { fun, params }.into())
            }
            (Some(Over::Group(params)), WindowFunctionDefinition::AggregateUDF(func)) => {
                let args = guarded(args, params.filter.as_deref());
                let params = AggregateFunctionParams { args, ..params.clone() };
                Ok(Expr::AggregateFunction(AggregateFunction { func, params }))
            }
            _ => Err(Problem::internal(format!("`{}` has no rows to work on", self.name))),
        }
    }

    /// For an aggregate that by itself knows neither DISTINCT nor a moving frame.
    pub(super) fn over_any_rows(
        &self,
        function: Arc<AggregateUDF>,
        args: Vec<Expr>,
    ) -> Result<Expr> {
        if self.is_distinct() || self.is_window() {
            return self.over_rows(Arc::new(AggregateUDF::new_from_impl(Adapted(function))), args);
        }
        self.over_rows(function, args)
    }

    pub(super) fn is_window(&self) -> bool {
        matches!(self.over, Some(Over::Window(_)))
    }

    pub(super) fn is_distinct(&self) -> bool {
        match &self.over {
            Some(Over::Group(params)) => params.distinct,
            Some(Over::Window(params)) => params.distinct,
            None => false,
        }
    }

    pub(super) fn set_distinct(&mut self, distinct: bool) {
        match &mut self.over {
            Some(Over::Group(params)) => params.distinct = distinct,
            Some(Over::Window(params)) => params.distinct = distinct,
            None => {}
        }
    }

    /// Takes the keys of WITHIN GROUP, which for their types' sake are also the last arguments.
    pub(super) fn take_order(&mut self) -> Vec<(Typed, SortOptions)> {
        let Some(Over::Group(params)) = &mut self.over else { return Vec::new() };
        let options =
            params.order_by.drain(..).rev().map(|it| SortOptions::new(!it.asc, it.nulls_first));
        let mut keys: Vec<_> =
            options.zip(self.args.by_ref().rev()).map(|(it, key)| (key, it)).collect();
        keys.reverse();
        keys
    }
}

/// The engine computes the arguments even of rows that FILTER leaves out, where they may fail.
fn guarded(args: Vec<Expr>, filter: Option<&Expr>) -> Vec<Expr> {
    let guard = |arg: Expr| match filter {
        Some(filter) if can_fail(&arg) => {
            Expr::Case(Case::new(None, vec![(Box::new(filter.clone()), Box::new(arg))], None))
        }
        _ => arg,
    };
    args.into_iter().map(guard).collect()
}
