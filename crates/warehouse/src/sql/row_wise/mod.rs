//! Expressions over one row at a time, for use outside a query.

mod names;

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions},
    datatypes::{Field, Schema, SchemaRef},
};
use chrono_tz::Tz;
use datafusion::{
    common::{
        Column, DFSchema,
        tree_node::{Transformed, TreeNode},
    },
    logical_expr::{Expr, ident, utils::split_conjunction_owned},
    physical_expr::PhysicalExpr,
    sql::sqlparser::ast,
};
use headrace_api::{
    Result,
    problem::{OrInternal, Position},
    table::ColumnType,
};
pub use names::find_column;

use self::names::{meant, stored};
use super::{
    errors::Planned,
    modes::Modes,
    plan::{bind_expression, guarded},
    syntax::parse_expression,
    typing::{Binder, Typed, executable},
};
use crate::types::arrow_type;

/// A column that expressions may name.
#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub kind: ColumnType,
    pub meaning: Option<Meaning>,
}

/// The values that a column of text stands for. An expression sees these, except where it plainly
/// asks for text: in a text function, a pattern, or beside a string that is no such value.
#[derive(Clone)]
pub struct Meaning {
    pub kind: ColumnType,
    pub read: Arc<Read>,
}

type Read = dyn Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync;

/// An expression's tree, with each column's position in place of its name.
pub(super) fn resolved(
    sql: &str,
    columns: &[Input],
    zone: Tz,
    beyond: names::Beyond,
) -> Result<ast::Expr> {
    let mut expr = parse_expression(sql)?;
    names::resolve(&mut expr, columns, zone, beyond).map(|()| expr)
}

/// Compiles expressions, which all see the same time as now.
pub struct Compiler {
    binder: Binder,
}

pub struct Expression {
    /// The positions of the columns that it names, in order.
    pub inputs: Vec<usize>,
    pub kind: ColumnType,
    /// Whether the same row may give another value.
    pub is_random: bool,
    schema: SchemaRef,
    physical: Arc<dyn PhysicalExpr>,
}

impl Expression {
    /// Takes an array for each of `inputs`, of that column's type. Fails if any row does.
    pub fn evaluate(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), inputs, &options);
        self.physical.evaluate(&batch.or_internal()?).and_then(|out| out.into_array(rows)).planned()
    }
}

impl Compiler {
    pub fn new(zone: Tz) -> Self {
        Self::as_of(zone, SystemTime::now().into())
    }

    /// One for which the current time is `now`.
    pub fn as_of(zone: Tz, now: headrace_api::Timestamp) -> Self {
        let at = Position { line: 1, column: 1 };
        let modes = Modes { loose_dates: true, ..Modes::default() };
        Self { binder: Binder { zone, modes, now, at } }
    }

    pub fn value(&self, sql: &str, columns: &[Input]) -> Result<Expression> {
        let value = self.plan(sql, columns)?;
        let kind = value.kind.clone().unwrap_or_default();
        self.finish(self.binder.cast(value, kind.clone())?, kind, columns, |expr| expr)
    }

    /// It may be false where the SQL is NULL.
    pub fn condition(&self, sql: &str, columns: &[Input]) -> Result<Expression> {
        let condition = self.binder.condition(self.plan(sql, columns)?)?;
        self.finish(condition, ColumnType::Boolean, columns, guarded)
    }

    /// The parts of a condition that `AND` joins.
    pub fn parts(&self, sql: &str, columns: &[Input]) -> Result<Vec<Expression>> {
        let condition = self.binder.condition(self.plan(sql, columns)?)?;
        let finish = |part| self.finish(part, ColumnType::Boolean, columns, guarded);
        split_conjunction_owned(condition).into_iter().map(finish).collect()
    }

    fn plan(&self, sql: &str, columns: &[Input]) -> Result<Typed> {
        let expr = resolved(sql, columns, self.binder.zone, names::beyond_one_row)?;
        let (mut fields, mut meanings) = (Vec::new(), HashMap::new());
        for (index, Input { kind, meaning, .. }) in columns.iter().enumerate() {
            fields.push(Field::new(stored(index), arrow_type(kind), true));
            if let Some(Meaning { kind, read }) = meaning.clone() {
                fields.push(Field::new(meant(index), arrow_type(&kind), true));
                let text = vec![ident(stored(index))];
                let value = self.binder.kernel(meant(index), text, kind, move |it| read(&it[0]));
                meanings.insert(meant(index), value);
            }
        }
        let schema = DFSchema::try_from(Schema::new(fields)).planned()?;
        let Typed { expr, kind } = bind_expression(expr, self.binder, &schema)?;
        let expr = expr.transform_up(|expr| {
            let value = expr.try_as_col().and_then(|column| meanings.get(&column.name));
            Ok(value.cloned().map_or(Transformed::no(expr), Transformed::yes))
        });
        Ok(Typed { expr: expr.planned()?.data, kind })
    }

    fn finish(
        &self,
        expr: Expr,
        kind: ColumnType,
        columns: &[Input],
        guard: fn(Expr) -> Expr,
    ) -> Result<Expression> {
        let index = |column: &Column| column.name.parse().or_internal();
        let mut inputs: Vec<usize> =
            expr.column_refs().into_iter().map(index).collect::<Result<_>>()?;
        inputs.sort_unstable();
        let is_random = expr.is_volatile();
        let field =
            |&index: &usize| Field::new(stored(index), arrow_type(&columns[index].kind), true);
        let schema = Arc::new(Schema::new(inputs.iter().map(field).collect::<Vec<_>>()));
        let physical = executable(expr, &DFSchema::try_from(schema.clone()).planned()?, guard)?;
        Ok(Expression { inputs, kind, is_random, schema, physical })
    }
}
