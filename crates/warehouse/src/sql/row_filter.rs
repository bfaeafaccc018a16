//! A grant's condition on rows. It is compiled apart from the query, so no setting changes it.

use std::{ops::ControlFlow, sync::Arc, time::SystemTime};

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray},
    compute::cast,
    datatypes::DataType,
};
use chrono_tz::Tz;
use datafusion::sql::sqlparser::{
    ast::{Expr, visit_expressions},
    tokenizer::Location,
};
use headrace_api::{
    Problem, Result, Timestamp,
    job::{FilterPart, Sight},
    problem::OrInternal,
    table::{Column, TableDefinition},
};
use serde::{Deserialize, Serialize};

use super::{
    Compiler, Expression, Input,
    row_wise::resolved,
    syntax::{expression_text, position, unsupported},
};
use crate::types::arrow_type;

pub(super) struct RowFilter {
    condition: Expression,
    /// The columns that it reads, in the order in which it takes them.
    pub columns: Vec<(String, DataType)>,
    pub text: FilterText,
}

/// What a filter is compiled from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FilterText {
    sql: String,
    #[serde(with = "super::modes::zone_name")]
    zone: Tz,
    now: Timestamp,
    table: TableDefinition,
}

fn inputs(table: &TableDefinition) -> Vec<Input> {
    let input = |column: &Column| Input {
        name: column.name.clone(),
        kind: column.column_type.clone(),
        meaning: None,
    };
    table.all_columns().map(input).collect()
}

/// The cause could quote a row that the filter would have kept back.
fn broken(_: impl Sized) -> Problem {
    Problem::conflict("The row filter of your grant fails on this table.")
        .fix("Ask an admin of the table's workspace to make the grant again, with one that can't.")
}

impl RowFilter {
    pub fn of(sight: &Sight, table: &TableDefinition) -> Result<Option<Arc<Self>>> {
        let Some(sql) = &sight.row_filter else { return Ok(None) };
        let zone = sight.timezone.as_deref().map_or(Ok(Tz::UTC), str::parse).or_internal()?;
        let (sql, now, table) = (sql.clone(), SystemTime::now().into(), table.clone());
        Self::compile(FilterText { sql, zone, now, table }).map(Some)
    }

    pub fn compile(text: FilterText) -> Result<Arc<Self>> {
        let (inputs, compiler) = (inputs(&text.table), Compiler::as_of(text.zone, text.now));
        let condition = compiler.condition(&text.sql, &inputs).map_err(broken)?;
        let column = |&index: &usize| (inputs[index].name.clone(), arrow_type(&inputs[index].kind));
        let columns = condition.inputs.iter().map(column).collect();
        Ok(Arc::new(Self { condition, columns, text }))
    }

    /// Takes an array for each of its columns.
    pub fn passes(&self, values: &[ArrayRef], rows: usize) -> Result<BooleanArray> {
        let plain = values.iter().zip(&self.columns).map(|(values, (_, kind))| cast(values, kind));
        let plain = plain.collect::<Result<_, _>>().map_err(broken)?;
        let verdicts = self.condition.evaluate(plain, rows).map_err(broken)?;
        Ok(cast(&verdicts, &DataType::Boolean).map_err(broken)?.as_boolean().clone())
    }
}

/// Checks a row filter, and cuts it at the columns that it names. Comments around it are left out.
pub fn check_row_filter(sql: &str, table: &TableDefinition, zone: Tz) -> Result<Vec<FilterPart>> {
    let (sql, inputs) = (expression_text(sql)?, inputs(table));
    let named = named_columns(&resolved(sql, &inputs, zone, beyond_its_row)?)?;
    if Compiler::new(zone).condition(sql, &inputs)?.is_random {
        return Err(Problem::invalid("A random row filter would show every row in time.")
            .fix("For a sample, filter by a hash of the key."));
    }
    let ids: Vec<_> = table.all_columns().map(|column| column.id).collect();
    let (mut parts, mut done) = (Vec::new(), 0);
    for (start, end, index) in named {
        let id = ids[index].ok_or_else(|| Problem::internal("a column has no id"))?;
        parts.push(FilterPart::Text(sql[done..offset(sql, start)].into()));
        parts.push(FilterPart::Column(id));
        done = offset(sql, end);
    }
    parts.push(FilterPart::Text(sql[done..].into()));
    Ok(parts)
}

fn beyond_its_row(what: &str) -> Problem {
    Problem::invalid(format!("{what} looks at other rows, and a row filter sees only its own."))
        .fix("Spell out the values, as in `region IN ('east', 'north')`.")
}

/// Where each column's name starts and ends, with the column's position, in the order of the text.
fn named_columns(condition: &Expr) -> Result<Vec<(Location, Location, usize)>> {
    let mut named = Vec::new();
    let walk = visit_expressions(condition, |expr| {
        let name = match expr {
            Expr::Identifier(name) => name,
            Expr::CompoundIdentifier(parts) => &parts[0],
            // A column that is renamed later could be taken for its parameter.
            Expr::Lambda(_) => return ControlFlow::Break(unsupported("A lambda in a row filter")),
            _ => return ControlFlow::Continue(()),
        };
        let Ok(index) = name.value.parse() else {
            return ControlFlow::Break(unsupported("This name").at(position(name.span.start)));
        };
        named.push((name.span.start, name.span.end, index));
        ControlFlow::Continue(())
    });
    named.sort();
    named.dedup();
    walk.break_value().map_or(Ok(named), Err)
}

fn offset(sql: &str, Location { line, column }: Location) -> usize {
    let before: usize = sql.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
    before + sql[before..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
}
