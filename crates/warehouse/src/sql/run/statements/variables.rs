//! `@name := …`, which is computed once, where it stands.

use std::collections::HashMap;

use datafusion::{
    logical_expr::LogicalPlan,
    sql::sqlparser::ast::{Expr, Query, Value},
};
use headrace_api::{Result, Uuid, problem::Position, table::ColumnType};

use super::{Outcome, Run, spool::Batches};
use crate::{
    sql::{
        inline::{Functions, Variables},
        run::lineage::Lineage,
        syntax::tree,
        typing::kind_of,
    },
    text,
};

/// What a script has defined for its own use.
#[derive(Default)]
pub(in crate::sql::run) struct Names {
    pub rows: HashMap<String, LogicalPlan>,
    /// The first version of each table that such rows were read from.
    pub read: HashMap<Uuid, u64>,
    pub values: Variables,
    pub functions: Functions,
    pub lineage: Lineage,
}

impl Run<'_> {
    pub(super) async fn name_rows(
        &mut self,
        name: String,
        query: Box<Query>,
        at: Position,
    ) -> Result<Outcome> {
        let (rows, sources) = self.plan_traced(query, None, at).await?;
        let rows = self.spool(&name, rows, sources).await?;
        for (table, version) in self.pinned.read_versions() {
            self.names.read.entry(table).or_insert(version);
        }
        let message = format!("Set `{name}`.");
        self.names.values.remove(&name);
        self.names.rows.insert(name, rows);
        Ok(Outcome::said(message))
    }

    /// Gives a subquery that reads the one value of `rows`, which are kept as `holder`.
    pub(in crate::sql::run) fn hold_value(&mut self, holder: String, rows: LogicalPlan) -> Expr {
        let select = tree::select_all(tree::table(&holder, Some("value")));
        self.names.rows.insert(holder, rows);
        Expr::Subquery(tree::query(None, select))
    }

    /// A value becomes a constant if text can hold it, so that it can choose partitions.
    pub(super) async fn name_value(
        &mut self,
        name: String,
        mut value: Expr,
        at: Position,
    ) -> Result<Outcome> {
        self.inline_functions(&mut value, None).await?;
        let select = tree::select(vec![tree::named(value.clone(), "value")], Vec::new());
        let (plan, sources) = self.plan_traced(tree::query(None, select), None, at).await?;
        match kind_of(plan.schema().field(0).data_type())? {
            _ if !self.is_real() => {}
            None => value = tree::null(),
            Some(kind)
                if kind.is_nested()
                    || [ColumnType::Binary, ColumnType::Timestamp].contains(&kind) =>
            {
                let rows = self.spool(&name, plan, sources).await?;
                value = self.hold_value(format!("{name} {}", self.index), rows);
            }
            Some(kind) => {
                let rows = self.drain(name.clone(), plan.clone(), Batches::default()).await?.0;
                let text = rows.first().and_then(|row| text::cell(row.column(0), 0, self.zone()));
                let is_null = text.is_none();
                let text = text.map_or(Value::Null, Value::SingleQuotedString);
                value = tree::cast(Expr::value(text), &kind);
                if !is_null {
                    self.note_constant(&value, plan, sources).await?;
                }
            }
        }
        let message = format!("Set `{name}`.");
        self.names.rows.remove(&name);
        self.names.values.insert(name, value);
        Ok(Outcome::said(message))
    }
}
