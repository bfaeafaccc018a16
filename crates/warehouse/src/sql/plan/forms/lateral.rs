//! Lets a table function multiply the rows before it.

use std::sync::Arc;

use datafusion::{
    common::{NullHandling, UnnestOptions},
    logical_expr::{Expr, LogicalPlan, Unnest},
    sql::sqlparser::ast::{self, Ident, TableFactor},
};
use headrace_api::Result;

use super::{
    Planner,
    bind::{Clause, plain_arguments},
    fences::without_keys,
    generators::{self, Call, Yield},
    near_node,
    query::rename,
    relation::{Named, Qualifier, Relation},
};
use crate::sql::{errors::Planned, syntax::unsupported};

impl Planner<'_> {
    /// A LATERAL VIEW. With `is_outer`, a row for which it yields nothing stays.
    pub(super) fn lateral(
        &mut self,
        mut rows: Relation,
        view: &TableFactor,
        is_outer: bool,
    ) -> Result<Relation> {
        let TableFactor::Table { name, args: Some(args), alias, .. } = view else {
            return Err(near_node(view)(unsupported("A LATERAL VIEW without a table function")));
        };
        let name = name.to_string();
        let names = alias.iter().flat_map(|alias| &alias.columns).map(|column| &column.name);
        let columns = plain_arguments(&name, &args.args).and_then(|args| {
            self.generate(&mut rows, &name, &args, &names.collect::<Vec<_>>(), is_outer)
        });
        let table = alias.as_ref().map(|it| Qualifier {
            schema: None,
            name: it.name.value.clone(),
            withheld: None,
        });
        let qualified = |column| Named { table: table.clone(), ..column };
        rows.columns.extend(columns.map_err(near_node(view))?.into_iter().map(qualified));
        Ok(rows)
    }

    /// Applies a table function to the rows' plan, and gives the columns that it adds.
    pub(super) fn generate(
        &mut self,
        rows: &mut Relation,
        name: &str,
        args: &[&ast::Expr],
        names: &[&Ident],
        is_outer: bool,
    ) -> Result<Vec<Named>> {
        self.spend(1)?;
        let clause = Clause::new("a table function", rows);
        let Yield { lists, mut columns } =
            generators::call(name, Call { planner: self, clause, args })?;
        rename(&mut columns, names, name)?;
        rows.plan = self.unnest(std::mem::take(&mut rows.plan), lists, is_outer)?;
        rows.order.clear();
        let values = columns.iter_mut().map(|column| std::mem::take(&mut column.expr)).collect();
        let (plan, values) = self.extend(std::mem::take(&mut rows.plan), "value", values)?;
        rows.plan = plan;
        columns.iter_mut().zip(values).for_each(|(column, value)| column.expr = value);
        Ok(columns)
    }

    /// Repeats each row for the longest of `lists`, each of which becomes a column by its name.
    pub(super) fn unnest(
        &mut self,
        plan: LogicalPlan,
        lists: Vec<(String, Expr)>,
        is_outer: bool,
    ) -> Result<LogicalPlan> {
        if lists.is_empty() {
            return Ok(plan);
        }
        let mut exprs = without_keys(&plan);
        let kept = exprs.len();
        exprs.extend(lists.into_iter().map(|(name, list)| list.alias(name)));
        let plan = self.project(plan, exprs)?;
        let lists = plan.schema().columns().split_off(kept);
        let empty =
            if is_outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let options = UnnestOptions::new().with_null_handling(empty);
        Unnest::try_new(Arc::new(plan), lists, options).map(LogicalPlan::Unnest).planned()
    }
}
