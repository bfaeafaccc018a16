//! The forms of a query, from its syntax tree to the engine's logical plan.
//!
//! Names are resolved here, and each clause becomes its node. Single expressions go to
//! [`bind_expression`](super::bind_expression).

mod bind;
mod deferred;
mod fences;
mod from;
mod generators;
mod grouping;
mod grouping_sets;
mod guards;
mod items;
mod joins;
mod lateral;
mod names;
mod nodes;
mod padding;
mod parts;
mod pivot;
mod query;
mod reads;
mod recursion;
mod relation;
mod resolver;
mod select;
mod sets;
mod subqueries;
mod subquery_joins;
mod windows;

use std::{collections::HashMap, sync::Arc};

use datafusion::{
    logical_expr::LogicalPlan,
    sql::sqlparser::ast::{Query, SetExpr, Spanned},
};
use headrace_api::{Problem, ProblemKind, Result, table::Column, words::grouped};
use tokio_util::sync::CancellationToken;

pub(in crate::sql) use self::{
    bind::{arguments, call_name},
    fences::{Fence, unfenced},
    names::Withheld,
    padding::{PaddedExec, physical_rules},
    parts::Part,
    reads::{Read, Reading, reads},
    relation::result_name,
    subqueries::one_row,
};
use self::{
    guards::Costs,
    relation::{Relation, SUFFIX},
    subqueries::Outer,
};
use crate::sql::{errors::near, syntax::position, typing::Binder};

/// Queries and tables in one statement, once its views and named queries are spelled out.
const MAX_PARTS: usize = 5000;
/// Steps that feed one another.
const MAX_DEPTH: usize = 1500;

/// Rows that a query may read by name, any number of times.
#[derive(Debug, Clone)]
pub(in crate::sql) struct Source {
    relation: Relation,
    /// What each use counts towards [`MAX_PARTS`].
    parts: usize,
    withheld: Option<Arc<Withheld>>,
}

impl Source {
    pub fn of(plan: LogicalPlan) -> Self {
        Self { relation: Relation::of(plan), parts: 1, withheld: None }
    }

    pub fn plan(&self) -> &LogicalPlan {
        &self.relation.plan
    }

    /// Notes columns that its table has besides, so that naming one is refused.
    pub fn without(self, withheld: Withheld) -> Self {
        Self { withheld: Some(Arc::new(withheld)), ..self }
    }
}

/// What a query is planned against.
#[derive(Clone, Copy)]
pub(in crate::sql) struct Setting<'a> {
    /// Where bare table names belong.
    pub schema: &'a str,
    pub sources: &'a HashMap<Read, Source>,
    pub binder: Binder,
    pub stop: &'a CancellationToken,
}

pub(in crate::sql) struct Planner<'a> {
    setting: Setting<'a>,
    /// Points at the query being planned.
    binder: Binder,
    /// What the WITH clauses in reach define, innermost last.
    named: Vec<(String, Source)>,
    /// The queries around the subquery being planned, innermost last.
    outer: Vec<Outer>,
    /// How often each name was given to a table of the plan.
    aliases: HashMap<String, usize>,
    serial: usize,
    parts: usize,
    costs: Costs,
}

impl<'a> Planner<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self {
            setting,
            binder: setting.binder,
            named: Vec::new(),
            outer: Vec::new(),
            aliases: HashMap::new(),
            serial: 0,
            parts: 0,
            costs: Costs::default(),
        }
    }

    /// `targets` are the columns that an INSERT fills, to whose types bare VALUES go directly.
    pub fn plan(&mut self, query: &Query, targets: Option<&[Column]>) -> Result<LogicalPlan> {
        let relation = match (&*query.body, targets) {
            (SetExpr::Values(values), Some(targets)) => {
                let rows = self.values(values, targets)?;
                self.ending(rows, query)?
            }
            _ => self.query(query)?,
        };
        check_depth(&relation.plan)?;
        let plan = self.finished(relation)?;
        self.costs.check(&plan, self.binder.modes)?;
        Ok(plan)
    }

    /// Plans a view's query, to give the columns that the view was created with.
    pub fn view(&mut self, query: &Query, columns: &[Column]) -> Result<Source> {
        self.source(|planner| {
            let rows = planner.query(query)?;
            let withheld = planner.setting.sources.values().filter_map(|it| it.withheld.as_deref());
            names::check_view(withheld, &rows.columns, columns)?;
            planner.shaped(rows, columns)
        })
    }

    fn source(&mut self, plan: impl FnOnce(&mut Self) -> Result<Relation>) -> Result<Source> {
        let before = self.parts;
        let relation = plan(self)?;
        check_depth(&relation.plan)?;
        Ok(Source { relation, parts: self.parts - before, withheld: None })
    }

    /// Counts parts of the statement, and gives a stop its chance.
    fn spend(&mut self, parts: usize) -> Result<()> {
        self.parts += parts;
        if self.setting.stop.is_cancelled() {
            return Err(Problem::cancelled());
        }
        if self.parts > MAX_PARTS {
            let most = grouped(MAX_PARTS as u64);
            return Err(too_large(&format!("has more than {most} queries and tables")));
        }
        Ok(())
    }

    /// A name that no other column of the plan has.
    fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{SUFFIX}{}", self.serial)
    }
}

fn check_depth(plan: &LogicalPlan) -> Result<()> {
    let mut level = vec![plan];
    for _ in 0..MAX_DEPTH {
        level = level.into_iter().flat_map(LogicalPlan::inputs).collect();
    }
    match level.is_empty() {
        true => Ok(()),
        false => Err(too_large(&format!("chains more than {} steps", grouped(MAX_DEPTH as u64)))),
    }
}

fn too_large(how: &str) -> Problem {
    let message = format!("With its views and named queries spelled out, the statement {how}.");
    Problem::new(ProblemKind::TooLarge, message).fix("Store some of its parts in tables first.")
}

/// Points a problem at a piece of the query, unless it has a closer position.
fn near_node(node: &impl Spanned) -> impl Fn(Problem) -> Problem {
    move |problem| {
        if problem.position.is_some() || problem.kind == ProblemKind::Cancelled {
            return problem;
        }
        match node.span().start {
            start if start.line > 0 => near(position(start))(problem),
            _ => problem,
        }
    }
}
