//! Gives each name in an expression its column, and refuses what reaches beyond one row.

use std::{ops::ControlFlow, sync::Arc};

use arrow::array::{Array, ArrayRef, StringArray};
use chrono_tz::Tz;
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    Spanned, Value, VisitMut, VisitorMut,
};
use headrace_api::{
    Problem, Result,
    table::{Column, ColumnType},
};

use super::Input;
use crate::{
    convert::convert,
    sql::{
        functions::{self, Class},
        syntax::{position, unsupported},
    },
    text::shortened,
};

/// Words the refusal of something that looks at other rows.
pub(in crate::sql) type Beyond = fn(&str) -> Problem;

pub(super) fn resolve(
    expr: &mut ast::Expr,
    columns: &[Input],
    zone: Tz,
    beyond: Beyond,
) -> Result<()> {
    expr.visit(&mut Names { columns, zone, beyond, outer: Vec::new(), parameters: Vec::new() })
        .break_value()
        .map_or(Ok(()), Err)
}

/// The position of the one column of this name, in any case.
pub fn find_column<'a>(name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Result<usize> {
    let wanted = name.to_lowercase();
    let mut found = names.clone().enumerate().filter(|(_, name)| name.to_lowercase() == wanted);
    match (found.next(), found.next()) {
        (Some((index, _)), None) => Ok(index),
        (Some(_), Some(_)) => {
            Err(Problem::invalid(format!("More than one column is named `{name}`."))
                .fix("Read only one of them, or give the other an alias."))
        }
        _ => Err(Problem::invalid(format!("There is no column `{}`.", shortened(name)))
            .fix("Name one that the job reads, in backticks if it holds spaces or signs.")
            .suggest(name, names)),
    }
}

/// What the engine calls a column. Sources' own names may repeat, and hold anything.
pub(super) fn stored(index: usize) -> String {
    index.to_string()
}

pub(super) fn meant(index: usize) -> String {
    format!("meaning of {index}")
}

struct Names<'a> {
    columns: &'a [Input],
    zone: Tz,
    beyond: Beyond,
    /// For each expression that the walk is in, how it takes its operands.
    outer: Vec<Operands>,
    /// Those of the lambdas that the walk is in.
    parameters: Vec<String>,
}

#[derive(Clone)]
enum Operands {
    Text,
    /// As values, if these strings beside them are values too.
    Beside(Vec<String>),
}

impl Names<'_> {
    fn enter(&mut self, expr: &mut ast::Expr) -> Result<Operands> {
        use ast::Expr::*;
        let operands: Vec<&ast::Expr> = match expr {
            Identifier(name) if self.parameters.contains(&name.value) => Vec::new(),
            CompoundIdentifier(parts) if self.parameters.contains(&parts[0].value) => Vec::new(),
            Lambda(lambda) => {
                self.parameters.extend(lambda.params.iter().map(|it| it.name.value.clone()));
                Vec::new()
            }
            CompoundFieldAccess { access_chain, .. } => {
                // A field's name is no column's.
                for step in access_chain {
                    if let AccessExpr::Dot(Identifier(name)) = step {
                        let name = ast::Value::SingleQuotedString(name.value.clone());
                        *step = AccessExpr::Dot(ast::Expr::value(name));
                    }
                }
                Vec::new()
            }
            CompoundIdentifier(parts) if self.is_nested(&parts[0]) => {
                parts[0].value = self.resolve(&parts[0])?;
                Vec::new()
            }
            Identifier(name) => {
                *name = Ident::with_quote_and_span('`', name.span, self.resolve(name)?);
                Vec::new()
            }
            CompoundIdentifier(parts) => {
                return Err(unsupported("A table's name before a column")
                    .fix("Name the column alone, in backticks if it holds a point.")
                    .at(position(parts[0].span.start)));
            }
            Subquery(_) | InSubquery { .. } | Exists { .. } => {
                return Err((self.beyond)("A subquery").at(position(expr.span().start)));
            }
            Nested(_) if let Some(outer) = self.outer.last() => return Ok(outer.clone()),
            Like { .. } | RLike { .. } | BinaryOp { op: BinaryOperator::StringConcat, .. } => {
                return Ok(Operands::Text);
            }
            Function(call) => {
                let (name, at) = (call.name.to_string(), position(call.name.span().start));
                let is_scalar = functions::find(&name).map_or(true, |it| it.0 == Class::Scalar);
                match &call.args {
                    _ if !is_scalar => return Err((self.beyond)(&format!("`{name}`")).at(at)),
                    _ if functions::takes_text(&name) => return Ok(Operands::Text),
                    FunctionArguments::List(list) if functions::chooses(&name) => {
                        list.args.iter().filter_map(argument).collect()
                    }
                    _ => Vec::new(),
                }
            }
            BinaryOp { left, right, .. } => vec![left, right],
            Between { low, high, .. } => vec![low, high],
            InList { list, .. } => list.iter().collect(),
            Case { conditions, .. } => conditions.iter().map(|when| &when.condition).collect(),
            _ => Vec::new(),
        };
        Ok(Operands::Beside(operands.into_iter().filter_map(string).collect()))
    }

    fn is_nested(&self, name: &Ident) -> bool {
        self.columns.iter().any(|it| it.kind.is_nested() && it.name.to_lowercase() == name.value)
    }

    fn resolve(&self, name: &Ident) -> Result<String> {
        let names = self.columns.iter().map(|column| column.name.as_str());
        let index = find_column(&name.value, names)
            .map_err(|problem| problem.at(position(name.span.start)))?;
        let is_meant = match (&self.columns[index].meaning, self.outer.last()) {
            (None, _) | (_, Some(Operands::Text)) => false,
            (Some(_), None) => true,
            (Some(meaning), Some(Operands::Beside(strings))) => {
                self.are_values(strings, meaning.kind.clone())
            }
        };
        Ok(if is_meant { meant(index) } else { stored(index) })
    }

    /// A string needn't fit the column to be compared with it, as `'2.5'` with an INT.
    fn are_values(&self, strings: &[String], kind: ColumnType) -> bool {
        let widest = match kind {
            ColumnType::Boolean => kind,
            ColumnType::Date | ColumnType::DateTime | ColumnType::Timestamp => ColumnType::DateTime,
            _ => return strings.iter().all(|text| text.trim().parse().is_ok_and(f64::is_finite)),
        };
        let strings: ArrayRef = Arc::new(StringArray::from_iter_values(strings));
        convert(&strings, &Column::new("", widest), self.zone).is_ok_and(|it| it.null_count() == 0)
    }
}

impl VisitorMut for Names<'_> {
    type Break = Problem;

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Problem> {
        let entered = self.enter(expr).map(|operands| self.outer.push(operands));
        entered.map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Problem> {
        if let ast::Expr::Lambda(lambda) = expr {
            self.parameters.truncate(self.parameters.len() - lambda.params.len());
        }
        self.outer.pop();
        ControlFlow::Continue(())
    }
}

fn argument(argument: &FunctionArg) -> Option<&ast::Expr> {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument { Some(expr) } else { None }
}

fn string(expr: &ast::Expr) -> Option<String> {
    match expr {
        ast::Expr::Value(value) if let Value::SingleQuotedString(text) = &value.value => {
            Some(text.clone())
        }
        _ => None,
    }
}

pub(super) fn beyond_one_row(what: &str) -> Problem {
    Problem::invalid(format!("{what} looks at other rows, and a sync takes one at a time."))
        .fix("Use it in a SQL node before or after the sync.")
}
