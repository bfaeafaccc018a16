//! The FROM clause that several INSERTs share.

use datafusion::{
    common::tree_node::TreeNode,
    logical_expr::{Expr, LogicalPlan},
    sql::sqlparser::ast::{SetExpr, TableFactor, TableWithJoins, With},
};
use headrace_api::{Problem, Result, problem::Position};

use crate::sql::{
    errors::Planned,
    inline::is_random,
    run::{Outcome, Run},
    syntax::{MultiInsert, tree},
};

impl Run<'_> {
    /// Every output sees the same rows. What takes work, or might come out differently, is computed
    /// once. A table is read by each output at one version, so that its WHERE can skip partitions.
    pub(in crate::sql::run) async fn multi_insert(
        &mut self,
        MultiInsert { with, mut source, mut outputs }: MultiInsert,
        at: Position,
    ) -> Result<Outcome> {
        if outputs.len() > 1 {
            self.inline_functions(&mut source, None).await?;
            for relation in source.from.iter_mut().flat_map(relations) {
                self.fix_rows(relation, &with, at).await?;
            }
            if is_random(&source) {
                return Err(Problem::invalid("A shared join or lateral view can't be random.")
                    .fix("Put the whole FROM clause into a subquery."));
            }
        }
        for output in &mut outputs {
            output.query.with = with.clone();
            if let SetExpr::Select(select) = &mut *output.query.body {
                let own = std::mem::replace(&mut select.from, source.from.clone());
                if let Some(last) = select.from.last_mut() {
                    last.joins.extend(own.into_iter().flat_map(|own| own.joins));
                }
            }
        }
        self.insert(outputs, at).await
    }

    async fn fix_rows(
        &mut self,
        relation: &mut TableFactor,
        with: &Option<With>,
        at: Position,
    ) -> Result<()> {
        let query = tree::query(with.clone(), tree::select_all(relation.clone()));
        let twin = self.twin_of(&query).await?;
        let rows = self.plan_part(query, at).await?;
        if rows.exists(|step| Ok(!is_repeatable(step))).planned()? {
            let name = format!("@ source {}", self.given.len());
            let alias = tree::name_of(relation);
            let sources = self.sources(&rows, twin, at).await?;
            let rows = self.spool(alias.unwrap_or("source"), rows, sources).await?;
            *relation = tree::table(&name, alias);
            self.given.insert(name, rows);
        }
        Ok(())
    }
}

fn relations(joined: &mut TableWithJoins) -> Vec<&mut TableFactor> {
    let own = joined.joins.iter_mut().map(|join| &mut join.relation);
    let own = std::iter::once(&mut joined.relation).chain(own);
    own.flat_map(|relation| match relation {
        TableFactor::NestedJoin { table_with_joins, .. } => relations(table_with_joins),
        // A lateral view.
        TableFactor::Table { args: Some(_), .. } => Vec::new(),
        plain => vec![plain],
    })
    .collect()
}

/// Whether a step is cheap, and gives the same rows each time.
fn is_repeatable(step: &LogicalPlan) -> bool {
    let varies = |expr: &Expr| {
        let is_query =
            matches!(expr, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_));
        Ok(is_query || expr.is_volatile_node())
    };
    matches!(
        step,
        LogicalPlan::TableScan(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::Values(_)
            | LogicalPlan::EmptyRelation(_)
    ) && step.expressions().iter().all(|expr| matches!(expr.exists(varies), Ok(false)))
}
