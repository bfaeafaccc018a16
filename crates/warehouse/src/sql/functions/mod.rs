//! The functions that a query may call. One is listed only once it gives MaxCompute's answers.

mod aggregate;
mod collection;
mod conditional;
mod digest;
mod foreign;
mod help;
pub(super) mod higher_order;
mod json;
mod math;
mod pattern;
mod rows;
mod text;
mod time;
mod url;

use std::{ops::RangeInclusive, vec};

pub(super) use aggregate::{Adapted, Over, Rows, aggregate_origin};
use datafusion::{common::ScalarValue, logical_expr::Expr};
use headrace_api::{Problem, Result, table::ColumnType, words::count};
pub use help::built_in_functions;

use super::typing::{Binder, Step, Typed};
use crate::text::shortened;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Scalar,
    Aggregate,
    /// Needs `OVER`.
    Window,
}

#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(Call) -> Result<Expr>,
}

const MANY: usize = usize::MAX;
const TEXT: ColumnType = ColumnType::String;

const fn function(
    name: &'static str,
    arity: RangeInclusive<usize>,
    bind: fn(Call) -> Result<Expr>,
) -> Function {
    Function { name, arity, bind }
}

fn all() -> impl Iterator<Item = (Class, &'static Function)> {
    let scalars = [
        collection::FUNCTIONS,
        conditional::FUNCTIONS,
        digest::FUNCTIONS,
        higher_order::FUNCTIONS,
        json::FUNCTIONS,
        math::FUNCTIONS,
        pattern::FUNCTIONS,
        text::FUNCTIONS,
        time::FUNCTIONS,
        url::FUNCTIONS,
    ];
    let groups = scalars.map(|functions| (Class::Scalar, functions)).into_iter();
    groups
        .chain([(Class::Aggregate, aggregate::AGGREGATES), (Class::Window, aggregate::WINDOWS)])
        .flat_map(|(class, functions)| functions.iter().map(move |function| (class, function)))
}

pub(super) fn find(name: &str) -> Result<(Class, &'static Function)> {
    all().find(|(_, function)| function.name == name).ok_or_else(|| {
        let problem =
            Problem::invalid(format!("The function `{}` is not available.", shortened(name)));
        if let Some(instead) = foreign::instead_of(name) {
            return problem.fix(format!("Write {instead}."));
        }
        let documented = help::FUNCTIONS.iter().map(|function| function.name.as_str());
        let names = documented.chain(all().map(|(_, function)| function.name));
        problem.fix("The SQL reference lists those that are.").suggest(name, names)
    })
}

pub(super) fn is_built_in(name: &str) -> bool {
    all().any(|(_, function)| function.name == name)
        || help::FUNCTIONS.iter().any(|function| function.name == name)
}

/// Whether the function works on its arguments' text.
pub(super) fn takes_text(name: &str) -> bool {
    let groups =
        [digest::FUNCTIONS, json::FUNCTIONS, pattern::FUNCTIONS, text::FUNCTIONS, url::FUNCTIONS];
    matches!(name, "to_date" | "isdate") || groups.into_iter().flatten().any(|it| it.name == name)
}

/// Whether the function compares its arguments, or gives one of them.
pub(super) fn chooses(name: &str) -> bool {
    conditional::FUNCTIONS.iter().any(|function| function.name == name)
}

impl Function {
    pub fn check_arity(&self, given: usize) -> Result<()> {
        let wanted = match (*self.arity.start(), *self.arity.end()) {
            _ if self.arity.contains(&given) => return Ok(()),
            (least, MANY) => format!("at least {}", count(least as u64, "argument")),
            (least, most) if least == most => count(least as u64, "argument"),
            (least, most) => format!("{least} to {most} arguments"),
        };
        Err(Problem::invalid(format!("`{}` takes {wanted}, not {given}.", self.name)))
    }

    pub fn bind(&self, binder: Binder, args: Vec<Typed>, over: Option<Over>) -> Result<Expr> {
        let step = Step::Function { name: self.name.into(), rows: over.as_ref().map(Rows::of) };
        let _noted = binder.note(step, &args);
        (self.bind)(Call { name: self.name, binder, args: args.into_iter(), over })
    }
}

/// A call whose arguments are taken in order, each converted to what the function needs.
struct Call {
    name: &'static str,
    binder: Binder,
    args: vec::IntoIter<Typed>,
    /// The rows that an aggregate or a window function works on.
    over: Option<Over>,
}

impl Call {
    fn next(&mut self) -> Result<Typed> {
        self.args
            .next()
            .ok_or_else(|| Problem::invalid(format!("`{}` needs another argument.", self.name)))
    }

    /// The type of the argument that comes next.
    fn next_kind(&self) -> Option<ColumnType> {
        self.args.as_slice().first()?.kind.clone()
    }

    fn next_as(&mut self, kind: ColumnType) -> Result<Expr> {
        let value = self.next()?;
        self.binder.cast(value, kind)
    }

    /// The remaining arguments as `kinds`, whose last one repeats.
    fn rest_as(&mut self, kinds: &[ColumnType]) -> Result<Vec<Expr>> {
        (0..self.args.len())
            .map(|index| self.next_as(kinds[index.min(kinds.len() - 1)].clone()))
            .collect()
    }

    fn next_number(&mut self) -> Result<(Expr, ColumnType)> {
        let value = self.next()?;
        self.binder.number(value)
    }

    fn constant_text(&mut self, what: &str) -> Result<String> {
        match self.next()?.literal() {
            Some(ScalarValue::Utf8(Some(text))) => Ok(text.clone()),
            _ => Err(self.not_constant(what)),
        }
    }

    fn constant_integer_or(&mut self, what: &str, default: i64) -> Result<i64> {
        let Some(argument) = self.args.next() else { return Ok(default) };
        match argument.literal() {
            Some(&ScalarValue::Int8(Some(number))) => Ok(number.into()),
            Some(&ScalarValue::Int16(Some(number))) => Ok(number.into()),
            Some(&ScalarValue::Int32(Some(number))) => Ok(number.into()),
            Some(&ScalarValue::Int64(Some(number))) => Ok(number),
            _ => Err(self.not_constant(what)),
        }
    }

    fn not_constant(&self, what: &str) -> Problem {
        Problem::invalid(format!("`{}` needs {what} as a constant.", self.name))
    }

    fn bad_input(&self) -> BadInput {
        BadInput { is_null: self.binder.modes.lenient() }
    }
}

/// What a function makes of a value that it can't use.
#[derive(Clone, Copy)]
struct BadInput {
    is_null: bool,
}

impl BadInput {
    fn gives<T>(self, problem: impl FnOnce() -> Problem) -> Result<Option<T>> {
        if self.is_null { Ok(None) } else { Err(problem()) }
    }
}
