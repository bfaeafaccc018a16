//! MAX_PT and PARTITION_EXISTS, which become constants before planning so that they prune.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    ops::ControlFlow,
};

use datafusion::sql::sqlparser::ast::{
    Expr, Function, Query, Spanned, Value, VisitMut, visit_expressions, visit_expressions_mut,
};
use headrace_api::{
    Problem, Result,
    job::{Intent, LevelFilter, TableName, TableState},
    table::Partition,
    words::count,
};

use super::Opened;
use crate::{
    sql::{
        errors::near,
        plan::forms::{arguments, call_name},
        syntax::position,
    },
    text::shortened,
};

type Answers = HashMap<Function, Value>;

impl Opened<'_> {
    pub(super) async fn answer_partition_calls(
        &self,
        query: &mut Query,
        schema: &str,
    ) -> Result<()> {
        let mut calls = Vec::new();
        let _: ControlFlow<()> = visit_expressions(&*query, |expr| {
            if let Some(call) = partition_call(expr) {
                calls.push(call.clone());
            }
            ControlFlow::Continue(())
        });
        let mut answers = Answers::new();
        // An inner call comes later in the list, and is answered first.
        for mut call in calls.into_iter().rev() {
            put_in(&mut call.args, &answers);
            if let Entry::Vacant(entry) = answers.entry(call) {
                let at = position(entry.key().name.span().start);
                let answer = self.answer(entry.key(), schema).await.map_err(near(at))?;
                entry.insert(answer);
            }
        }
        if !answers.is_empty() {
            put_in(query, &answers);
        }
        Ok(())
    }

    async fn answer(&self, call: &Function, schema: &str) -> Result<Value> {
        let what = format!("Each argument of `{}`", call_name(call));
        let text = |arg| self.planner(schema).constant_text(arg, &what);
        let args = arguments(call)?.into_iter().map(text).collect::<Result<Vec<_>>>()?;
        match (call_name(call), &args[..]) {
            ("max_pt", [table]) => self.max_pt(table, schema).await.map(Value::SingleQuotedString),
            ("max_pt", _) => Err(Problem::invalid("`max_pt` takes one table's name, in quotes.")),
            (_, [table, values @ ..]) if !values.is_empty() => {
                let (_, partitions) = self.partitions(table, schema, values.len()).await?;
                Ok(Value::Boolean(partitions.iter().any(|it| it.values.starts_with(values))))
            }
            _ => Err(Problem::invalid(
                "`partition_exists` takes a table's name in quotes, then partition values.",
            )),
        }
    }

    async fn max_pt(&self, name: &str, schema: &str) -> Result<String> {
        let (state, partitions) = self.partitions(name, schema, 1).await?;
        let filled = partitions.into_iter().filter(|partition| partition.rows > 0);
        let values: BTreeSet<_> = filled.filter_map(|it| it.values.into_iter().next()).collect();
        // The list is of now, and the statement may read an earlier version.
        for value in values.into_iter().rev() {
            let levels = vec![LevelFilter::OneOf(vec![value.clone()])];
            let files = self.run.session.catalog.list_files(state.table.id, state.version, levels);
            if !files.await?.is_empty() {
                self.run.names.lineage.tracer.note_latest_partition(&state.table, &value);
                return Ok(value);
            }
        }
        Err(Problem::invalid(format!("No partition of `{}` holds rows.", shortened(name)))
            .fix("Write one first."))
    }

    /// The partitions of a table that has to have at least so many levels.
    async fn partitions(
        &self,
        name: &str,
        schema: &str,
        levels: usize,
    ) -> Result<(TableState, Vec<Partition>)> {
        let name = name.trim().replace('`', "").to_lowercase();
        let (schema, table) = name.split_once('.').unwrap_or((schema, &name));
        let name = TableName { schema: schema.to_lowercase(), table: table.into() };
        let catalog = &self.run.session.catalog;
        let state = catalog.describe(name, Intent::Read, None).await?;
        let table = state.table.clone();
        let message = match table.definition.partition_columns.len() {
            0 => "is not partitioned".into(),
            own if own < levels => format!("has only {}", count(own as u64, "partition column")),
            _ => return Ok((state, catalog.list_partitions(table.id).await?)),
        };
        Err(Problem::invalid(format!("`{}` {message}.", table.full_name())))
    }
}

fn partition_call(expr: &Expr) -> Option<&Function> {
    match expr {
        Expr::Function(call) if matches!(call_name(call), "max_pt" | "partition_exists") => {
            Some(call)
        }
        _ => None,
    }
}

fn put_in(tree: &mut impl VisitMut, answers: &Answers) {
    let _: ControlFlow<()> = visit_expressions_mut(tree, |expr| {
        if let Some(call) = partition_call(expr)
            && let Some(answer) = answers.get(call)
        {
            *expr = Expr::Value(answer.clone().with_span(call.name.span()));
        }
        ControlFlow::Continue(())
    });
}
