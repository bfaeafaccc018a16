//! The table functions. Each says which lists to walk, and what its columns are at each element.

use std::sync::Arc;

use arrow::{array::ListArray, datatypes::Int64Type};
use datafusion::{
    common::ScalarValue,
    logical_expr::{Case, Expr, ident, lit},
    sql::sqlparser::ast::{self, Function},
};
use headrace_api::{Problem, Result, table::ColumnType};

use super::{
    Planner,
    bind::{Clause, call_name},
    near_node,
    parts::{Part, path},
    relation::Named,
};
use crate::{
    sql::{functions, syntax::unsupported, typing::Typed},
    text::shortened,
};

type Generator = fn(Call) -> Result<Yield>;

const GENERATORS: &[(&str, Generator)] = &[
    ("explode", explode),
    ("inline", inline),
    ("json_tuple", json_tuple),
    ("posexplode", posexplode),
    ("stack", stack),
    ("trans_array", trans_array),
];

pub(super) struct Call<'a, 'p> {
    pub planner: &'a mut Planner<'p>,
    pub clause: Clause<'a>,
    pub args: &'a [&'a ast::Expr],
}

#[derive(Default)]
pub(super) struct Yield {
    /// Lists to walk side by side, each with the name of the column for its elements.
    pub lists: Vec<(String, Expr)>,
    pub columns: Vec<Named>,
}

impl Yield {
    /// Walks `list`, and gives its element.
    pub fn walk(&mut self, planner: &mut Planner, list: Expr) -> Expr {
        let name = planner.fresh("element");
        self.lists.push((name.clone(), list));
        ident(name)
    }

    /// Yields each of `rows`, whose columns have one type each. Gives the columns.
    pub fn stack(&mut self, planner: &mut Planner, rows: Vec<Vec<Typed>>) -> Result<Vec<Expr>> {
        let numbers = [Some((0..rows.len() as i64).map(Some))];
        let numbers = ListArray::from_iter_primitive::<Int64Type, _, _>(numbers);
        let row = self.walk(planner, lit(ScalarValue::List(Arc::new(numbers))));
        let column = |index: usize| {
            let values = rows.iter().filter_map(|row| row.get(index).cloned()).collect();
            let values = planner.binder.merge(values)?.into_iter().zip(0_i64..);
            let branches = values.map(|(value, number)| (lit(number).into(), value.into()));
            Ok(Expr::Case(Case::new(Some(row.clone().into()), branches.collect(), None)))
        };
        (0..rows.first().map_or(0, Vec::len)).map(column).collect()
    }

    fn numbered(mut self, values: Vec<Expr>, stem: &str) -> Self {
        let named = |(index, value)| Named::new(format!("{stem}{index}"), value);
        self.columns.extend(values.into_iter().enumerate().map(named));
        self
    }
}

pub(super) fn exists(name: &str) -> bool {
    find(name).is_ok()
}

pub(super) fn require(name: &str) -> Result<()> {
    find(name).map(drop)
}

pub(super) fn call(name: &str, call: Call) -> Result<Yield> {
    find(name)?(call)
}

fn find(name: &str) -> Result<Generator> {
    let found = GENERATORS.iter().find(|(known, _)| *known == name);
    found.map(|(_, generator)| *generator).ok_or_else(|| {
        unsupported(format!("The table function `{}`", shortened(name)))
            .fix("Name a table, or a function such as EXPLODE.")
            .suggest(name, GENERATORS.iter().map(|(known, _)| *known))
    })
}

pub(super) fn refuse_as_value(call: &Function) -> Result<()> {
    let name = call_name(call);
    match GENERATORS.iter().any(|(known, _)| *known == name) {
        true => {
            Err(Problem::invalid(format!("`{name}` gives rows, so it can't be used as a value."))
                .fix("Select it by itself, or put it in a LATERAL VIEW."))
        }
        false => Ok(()),
    }
}

impl Call<'_, '_> {
    fn typed(&mut self, args: &[&ast::Expr]) -> Result<Vec<Typed>> {
        args.iter().map(|arg| self.planner.typed(arg, self.clause)).collect()
    }

    fn text(&mut self, arg: &ast::Expr) -> Result<Expr> {
        let value = self.planner.typed(arg, self.clause)?;
        self.planner.binder.cast(value, ColumnType::String).map_err(near_node(arg))
    }

    /// The one argument, with its type.
    fn only(&mut self, usage: &str) -> Result<(Expr, ColumnType)> {
        match self.typed(self.args)?.as_slice() {
            [Typed { expr, kind: Some(kind) }] => Ok((expr.clone(), kind.clone())),
            _ => Err(misused(usage)),
        }
    }
}

fn misused(usage: &str) -> Problem {
    Problem::invalid(format!("{usage}."))
}

fn explode(call: Call) -> Result<Yield> {
    elements(call, false)
}

fn posexplode(call: Call) -> Result<Yield> {
    elements(call, true)
}

fn elements(mut call: Call, with_positions: bool) -> Result<Yield> {
    let name = if with_positions { "posexplode" } else { "explode" };
    let usage = format!("`{name}` takes one ARRAY or MAP");
    let (value, kind) = call.only(&usage)?;
    let binder = call.planner.binder;
    let list = |part: Part, value: &Expr, element: &ColumnType| {
        part.of(binder, value.clone(), ColumnType::array(element.clone()))
    };
    let mut lists = match &kind {
        ColumnType::Array(_) => vec![(if with_positions { "val" } else { "col" }, value.clone())],
        ColumnType::Map(key, item) => {
            vec![
                ("key", list(Part::Keys, &value, key)),
                ("value", list(Part::Values, &value, item)),
            ]
        }
        _ => {
            let problem = misused(&format!("{usage}, not a {kind}"));
            return Err(problem.fix("Cut text into an ARRAY with SPLIT."));
        }
    };
    if with_positions {
        lists.insert(0, ("pos", list(Part::Positions, &lists[0].1, &ColumnType::Int)));
    }
    let mut made = Yield::default();
    for (name, list) in lists {
        let element = made.walk(call.planner, list);
        made.columns.push(Named::new(name, element));
    }
    Ok(made)
}

fn inline(mut call: Call) -> Result<Yield> {
    const USAGE: &str = "`inline` takes one ARRAY of STRUCT";
    let (value, ColumnType::Array(element)) = call.only(USAGE)? else { return Err(misused(USAGE)) };
    let ColumnType::Struct(fields) = &*element else { return Err(misused(USAGE)) };
    let mut made = Yield::default();
    let element = made.walk(call.planner, value);
    for (index, field) in fields.iter().enumerate() {
        let value = Part::Field(index).of(call.planner.binder, element.clone(), field.kind.clone());
        made.columns.push(Named::new(&field.name, value));
    }
    Ok(made)
}

fn stack(mut call: Call) -> Result<Yield> {
    let [count, values @ ..] = call.args else { return Err(misused(STACK)) };
    let count = call.planner.constant_count(count, "The number of rows")?;
    if count == 0 || values.is_empty() || values.len() % count != 0 {
        return Err(misused(STACK));
    }
    let rows = values.chunks(values.len() / count).map(|row| call.typed(row));
    let rows = rows.collect::<Result<_>>()?;
    let mut made = Yield::default();
    let columns = made.stack(call.planner, rows)?;
    Ok(made.numbered(columns, "col"))
}

const STACK: &str = "`stack` takes a number of rows, then equally many values for each row";

fn json_tuple(mut call: Call) -> Result<Yield> {
    let Some((json, keys @ [_, ..])) = call.args.split_first() else {
        return Err(misused("`json_tuple` takes JSON text and at least one key"));
    };
    let text = |expr| Typed::new(expr, ColumnType::String);
    let (json, (_, get)) = (call.text(json)?, functions::find("get_json_object")?);
    let mut values = Vec::new();
    for key in keys {
        let key = call.text(key)?;
        let path = match key.as_literal().and_then(|key| key.try_as_str().flatten()) {
            Some(key) => lit(path(key)),
            None => Part::Path.of(call.planner.binder, key, ColumnType::String),
        };
        values.push(get.bind(call.planner.binder, vec![text(json.clone()), text(path)], None)?);
    }
    Ok(Yield::default().numbered(values, "c"))
}

fn trans_array(mut call: Call) -> Result<Yield> {
    const USAGE: &str = "`trans_array` takes a number of keys, a separator that isn't empty, \
                         those keys, and the columns to split";
    let [count, separator, columns @ ..] = call.args else { return Err(misused(USAGE)) };
    let count = call.planner.constant_count(count, "The number of keys")?;
    let separator = call.planner.constant_text(separator, "The separator")?;
    let split = columns.split_at_checked(count);
    let Some((keys, lists)) = split.filter(|_| !separator.is_empty() && !columns.is_empty()) else {
        return Err(misused(USAGE));
    };
    let mut values: Vec<_> = call.typed(keys)?.into_iter().map(|key| key.expr).collect();
    let mut made = Yield::default();
    for text in lists {
        let (text, kind) = (call.text(text)?, ColumnType::array(ColumnType::String));
        let list = Part::Split(separator.clone()).of(call.planner.binder, text, kind);
        values.push(made.walk(call.planner, list));
    }
    Ok(made.numbered(values, "col"))
}
