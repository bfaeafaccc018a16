//! A call, with its lambdas or its window.

use std::ops::ControlFlow;

use datafusion::{
    common::DFSchema,
    logical_expr::{
        Expr, SortExpr, WindowFrame,
        expr::{AggregateFunctionParams, NullTreatment, WindowFunctionParams},
    },
    sql::sqlparser::ast::{
        self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArguments, LambdaFunction,
        OrderByExpr, Visit, Visitor, WindowSpec, WindowType,
    },
};
use headrace_api::{Problem, ProblemKind, Result};

use super::{Node, bind, clauses};
use crate::sql::{
    errors::Planned,
    functions::{Over, higher_order},
    syntax::unsupported,
    typing::{Lambda, Typed, WrittenLambda},
};

/// ARRAY_REDUCE plans its lambda twice, so the work doubles with each level.
const MAX_LAMBDA_DEPTH: usize = 8;

impl<'a> Node<'a> {
    pub(super) fn call(&self, mut call: ast::Function) -> Result<Expr> {
        let function = clauses::check(&mut call)?;
        let mut rows = AggregateFunctionParams {
            args: Vec::new(),
            distinct: false,
            filter: call.filter.map(|test| self.condition(*test)).transpose()?.map(Box::new),
            order_by: self.sort_keys(call.within_group)?,
            null_treatment: call.null_treatment.map(NullTreatment::from),
        };
        let mut args = Vec::new();
        if let FunctionArguments::List(list) = call.args {
            rows.distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
            args = list.args.into_iter().map(argument).collect::<Result<_>>()?;
        }
        if higher_order::takes_lambdas(function.name) {
            let (values, lambdas) = self.values_and_lambdas(args)?;
            return higher_order::bind(function.name, self.binder, values, &lambdas);
        }
        let args = self.operands(args)?;
        let over = match call.over {
            None => Over::Group(rows),
            Some(WindowType::WindowSpec(window)) => {
                Over::Window(Box::new(self.window(window, rows)?))
            }
            Some(WindowType::NamedWindow(name)) => {
                return Err(Problem::invalid(format!("There is no window `{}`.", name.value)));
            }
        };
        function.bind(self.binder, args, Some(over))
    }

    /// Lambdas come last.
    fn values_and_lambdas(
        &self,
        mut args: Vec<ast::Expr>,
    ) -> Result<(Vec<Typed>, Vec<Lambda<'a>>)> {
        let mut lambdas = Vec::new();
        while let Some(ast::Expr::Lambda(lambda)) =
            args.pop_if(|it| matches!(it, ast::Expr::Lambda(_)))
        {
            lambdas.insert(0, self.lambda(lambda)?);
        }
        Ok((self.operands(args)?, lambdas))
    }

    fn lambda(&self, LambdaFunction { params, body, .. }: LambdaFunction) -> Result<Lambda<'a>> {
        if body.visit(&mut LambdaDepth(1)).is_break() {
            let message = format!("More than {MAX_LAMBDA_DEPTH} lambdas stand inside one another.");
            return Err(Problem::new(ProblemKind::TooLarge, message));
        }
        let mut parameters = Vec::new();
        for parameter in params {
            let is_new = parameters.len() < 3 && !parameters.contains(&parameter.name.value);
            if parameter.data_type.is_some() || !is_new {
                return Err(Problem::invalid(
                    "A lambda's parameters are up to three different names.",
                )
                .fix("Write it like x -> x + 1, or (x, y) -> x + y."));
            }
            parameters.push(parameter.name.value);
        }
        let binder = self.binder;
        let plan = Box::new(move |schema: &DFSchema| bind(ast::Expr::clone(&body), binder, schema));
        Ok(Lambda::Written(WrittenLambda { parameters, outer: self.schema, plan }))
    }

    fn window(
        &self,
        window: WindowSpec,
        rows: AggregateFunctionParams,
    ) -> Result<WindowFunctionParams> {
        let keys = self.operands(window.partition_by)?.into_iter();
        let partition_by = keys.filter(|key| key.literal().is_none()).map(|key| key.expr).collect();
        let mut order_by = self.sort_keys(window.order_by)?;
        let window_frame = match window.window_frame {
            Some(frame) => WindowFrame::try_from(frame).planned()?,
            // An ordered window ends at the current row, and in Hive mode at the last of its peers.
            None => WindowFrame::new((!order_by.is_empty()).then_some(!self.binder.modes.hive)),
        };
        window_frame.regularize_order_bys(&mut order_by).planned()?;
        let AggregateFunctionParams { args, distinct, filter, null_treatment, .. } = rows;
        Ok(WindowFunctionParams {
            args,
            partition_by,
            order_by,
            window_frame,
            filter,
            null_treatment,
            distinct,
        })
    }

    /// NULL is the least value.
    fn sort_keys(&self, keys: Vec<OrderByExpr>) -> Result<Vec<SortExpr>> {
        let key = |key: OrderByExpr| {
            let ascends = key.options.asc.unwrap_or(true);
            Ok(self
                .operand(key.expr)?
                .expr
                .sort(ascends, key.options.nulls_first.unwrap_or(ascends)))
        };
        keys.into_iter().map(key).collect()
    }
}

struct LambdaDepth(usize);

impl Visitor for LambdaDepth {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        self.0 += usize::from(matches!(expr, ast::Expr::Lambda(_)));
        if self.0 > MAX_LAMBDA_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        self.0 -= usize::from(matches!(expr, ast::Expr::Lambda(_)));
        ControlFlow::Continue(())
    }
}

fn argument(argument: FunctionArg) -> Result<ast::Expr> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        _ => Err(unsupported("This kind of argument")),
    }
}
