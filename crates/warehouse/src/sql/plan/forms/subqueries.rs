//! Subqueries in expressions. What they read of the outer query becomes their parameters.

use std::sync::Arc;

use arrow::{
    array::AsArray,
    datatypes::{DataType, Field, Int64Type},
};
use datafusion::{
    common::DFSchemaRef,
    functions_aggregate::{count::count, first_last::first_value},
    logical_expr::{
        BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator, expr::Placeholder, lit,
        utils::conjunction,
    },
    sql::sqlparser::ast::{self, Ident, Query, SetExpr},
};
use headrace_api::{Problem, Result, table::ColumnType, words};

use super::{
    Planner,
    bind::Clause,
    deferred::subquery_call,
    grouping::{Groups, scalar},
    names,
    query::order_by,
    relation::{Named, Relation, contains, limited, replace},
    select::{Selected, Total},
};
use crate::sql::{
    errors::{Planned, several_rows},
    syntax::unsupported,
    typing::{Binder, Step, Typed},
};

/// The query around a subquery.
pub(super) struct Outer {
    pub columns: Vec<Named>,
    schema: DFSchemaRef,
    /// The values of the subquery's parameters.
    arguments: Vec<Expr>,
}

impl Outer {
    fn parameter(&mut self, value: Expr) -> Result<Expr> {
        let field = Field::new("", value.get_type(&self.schema).planned()?, true);
        let index = self.arguments.iter().position(|known| *known == value).unwrap_or_else(|| {
            self.arguments.push(value);
            self.arguments.len() - 1
        });
        Ok(Expr::Placeholder(Placeholder::new_with_field(index.to_string(), Some(field.into()))))
    }
}

/// A subquery that becomes a join. Its expressions read `plan` and its parameters.
#[derive(Debug)]
pub(super) struct Subquery {
    pub plan: LogicalPlan,
    /// What a row of `plan` has to meet, to count for a row of the outer query.
    pub links: Vec<Expr>,
    pub question: Question,
}

#[derive(Debug)]
pub(super) enum Question {
    Exists,
    /// Pairs of a value of the outer query and one of `plan`.
    In(Vec<(Expr, Expr)>),
    /// A value of the at most one row that counts. Without one, its columns are NULL.
    Value(Expr),
}

impl Planner<'_> {
    /// The parameter for the column that the first of `parts` name, and how many they are.
    pub(super) fn outer_column(&mut self, parts: &[Ident]) -> Result<Option<(Expr, usize)>> {
        for level in (0..self.outer.len()).rev() {
            if let Some((column, length)) = names::find(&self.outer[level].columns, parts)? {
                let value = column.expr.clone();
                let mut inwards = self.outer[level..].iter_mut();
                let value = inwards.try_fold(value, |value, outer| outer.parameter(value))?;
                return Ok(Some((value, length)));
            }
        }
        Ok(None)
    }

    pub(super) fn scalar_subquery(&mut self, query: &Query, clause: Clause) -> Result<Expr> {
        let (mut selected, outer) = self.subquery(query, clause, false)?;
        let mut value = values(&selected, 1)?.remove(0);
        if outer.arguments.is_empty() {
            return Ok(scalar(self.project(selected.rows.plan, vec![value])?));
        }
        if let Some(total) = selected.total.take() {
            return self.of_total(selected, total, outer, |having| match having {
                Some(having) => only_if(having, value, None),
                None => value,
            });
        }
        // Grouping by the links shows whether an outer row has several rows.
        let mut plan = selected.rows.plan;
        if selected.is_distinct {
            let mut groups = Groups::default().with_keys_of(&selected.links)?;
            groups.index(value.clone());
            plan = self.group(plan, groups, selected.links.iter_mut().chain([&mut value]))?;
        }
        let groups = Groups::default().with_keys_of(&selected.links)?;
        let rows = one_row(self.binder, count_rows());
        let mut value = only_if(rows, first_value(value, Vec::new()), None);
        let plan = self.group(plan, groups, selected.links.iter_mut().chain([&mut value]))?;
        self.call(Subquery { plan, links: selected.links, question: Question::Value(value) }, outer)
    }

    pub(super) fn exists(&mut self, query: &Query, clause: Clause) -> Result<Expr> {
        let (mut selected, outer) = self.subquery(query, clause, true)?;
        if let Some(total) = selected.total.take() {
            return self.of_total(selected, total, outer, |having| {
                having.map_or(lit(true), Expr::is_true)
            });
        }
        let Selected { rows: Relation { plan, .. }, links, .. } = selected;
        if links.is_empty() {
            let first = limited(plan, 0, Some(1))?;
            return Ok(
                scalar(self.aggregate(first, Vec::new(), vec![count_rows()])?).gt(lit(0_i64))
            );
        }
        self.call(Subquery { plan, links, question: Question::Exists }, outer)
    }

    /// `tested IN (query)`.
    pub(super) fn membership(
        &mut self,
        tested: &ast::Expr,
        query: &Query,
        clause: Clause,
    ) -> Result<Expr> {
        let tested = match tested {
            ast::Expr::Tuple(values) => &values[..],
            value => std::slice::from_ref(value),
        };
        let (mut selected, mut outer) = self.subquery(query, clause, false)?;
        let mut pairs = Vec::new();
        for (tested, listed) in tested.iter().zip(values(&selected, tested.len())?) {
            let sides =
                vec![self.typed(tested, clause)?, Typed::of(listed, selected.rows.schema())?];
            if let Ok([tested, listed]) = <[Expr; 2]>::try_from(self.binder.comparable(sides)?) {
                pairs.push((outer.parameter(tested)?, listed));
            }
        }
        if let Some(total) = selected.total.take() {
            let equal = all_equal(&pairs);
            return self.of_total(selected, total, outer, |having| match having {
                Some(having) => only_if(having, equal, Some(lit(false))),
                None => equal,
            });
        }
        let Selected { rows: Relation { plan, .. }, links, .. } = selected;
        self.call(Subquery { plan, links, question: Question::In(pairs) }, outer)
    }

    /// `first_row_decides` lets a subquery with links have a LIMIT.
    fn subquery(
        &mut self,
        query: &Query,
        clause: Clause,
        first_row_decides: bool,
    ) -> Result<(Selected, Outer)> {
        let (columns, schema) =
            (clause.rows.columns.clone(), Arc::clone(clause.rows.plan.schema()));
        self.outer.push(Outer { columns, schema, arguments: Vec::new() });
        let selected = self.inner_query(query, first_row_decides);
        let outer =
            self.outer.pop().ok_or_else(|| Problem::internal("a subquery lost its query"))?;
        Ok((selected?, outer))
    }

    fn inner_query(&mut self, query: &Query, first_row_decides: bool) -> Result<Selected> {
        let whole = |rows| Selected { rows, is_distinct: false, links: Vec::new(), total: None };
        let select = match &*query.body {
            SetExpr::Select(select) => select,
            _ => return self.query(query).map(whole),
        };
        self.with(query, |planner| {
            let selected = planner.select(select, order_by(query), true)?;
            if selected.links.is_empty() {
                return planner.selected(selected, query).map(whole);
            }
            match planner.bounds(query)? {
                (0, None) => Ok(selected),
                (0, Some(1..)) if first_row_decides || selected.total.is_some() => Ok(selected),
                _ => Err(unsupported("LIMIT in a subquery that refers to the outer query")
                    .fix("Use an aggregate such as MAX_BY, or ROW_NUMBER and a join.")),
            }
        })
    }

    /// A value of the one row that aggregates give, even for an outer row that nothing links to.
    fn of_total(
        &mut self,
        selected: Selected,
        Total { of_nothing, having }: Total,
        outer: Outer,
        value: impl FnOnce(Option<Expr>) -> Expr,
    ) -> Result<Expr> {
        let (mut plan, mut value) = (selected.rows.plan, value(having));
        if !of_nothing.is_empty() {
            let mut found;
            (plan, found) = self.extend(plan, "found", vec![lit(true)])?;
            let found = found.remove(0);
            value = replace(value, |part| {
                let known = of_nothing.iter().find(|(column, _)| column == part);
                Ok(known.map(|(_, or)| only_if(found.clone(), part.clone(), Some(or.clone()))))
            })?;
        }
        self.call(Subquery { plan, links: selected.links, question: Question::Value(value) }, outer)
    }

    fn call(&mut self, subquery: Subquery, outer: Outer) -> Result<Expr> {
        let result = match &subquery.question {
            Question::Value(value) => value.get_type(subquery.plan.schema()).planned()?,
            _ => DataType::Boolean,
        };
        Ok(subquery_call(self.fresh("subquery"), subquery, result, outer.arguments))
    }
}

fn values(selected: &Selected, wanted: usize) -> Result<Vec<Expr>> {
    let columns = &selected.rows.columns;
    if columns.len() != wanted {
        let given = words::count(columns.len() as u64, "column");
        return Err(Problem::invalid(format!("The subquery gives {given}, in place of {wanted}."))
            .fix("Select one column for each value that is needed here."));
    }
    Ok(columns.iter().map(|column| column.expr.clone()).collect())
}

pub(super) fn count_rows() -> Expr {
    count(lit(1_i64))
}

pub(super) fn only_if(condition: Expr, value: Expr, otherwise: Option<Expr>) -> Expr {
    Expr::Case(Case::new(None, vec![(condition.into(), value.into())], otherwise.map(Box::new)))
}

pub(super) fn all_equal(pairs: &[(Expr, Expr)]) -> Expr {
    conjunction(pairs.iter().map(|(one, other)| one.clone().eq(other.clone()))).unwrap_or(lit(true))
}

pub(super) fn has_parameter(expr: &Expr) -> bool {
    contains(expr, |part| matches!(part, Expr::Placeholder(_)))
}

pub(super) fn refuse_parameters(expr: &Expr) -> Result<()> {
    if !has_parameter(expr) {
        return Ok(());
    }
    Err(Problem::invalid(
        "A subquery can refer to the outer query only in its own WHERE, \
         and not with UNION or window functions.",
    )
    .fix("Write it as a join."))
}

/// The subquery's side of a link, by which its rows can be grouped. Nothing if it has none.
pub(super) fn inner_key(link: &Expr) -> Result<Option<&Expr>> {
    if !link.any_column_refs() {
        return Ok(None);
    }
    if let Expr::BinaryExpr(BinaryExpr {
        left,
        op: Operator::Eq | Operator::IsNotDistinctFrom,
        right,
    }) = link
    {
        for (inner, outer) in [(left, right), (right, left)] {
            if !has_parameter(inner) && !outer.any_column_refs() {
                return Ok(Some(inner));
            }
        }
    }
    Err(Problem::invalid(
        "A subquery that aggregates or gives one value can refer to the outer query only with `=`.",
    )
    .fix("Write it as a join, or use a window function."))
}

/// Whether a count is of one row. More are an error.
pub(in crate::sql) fn one_row(binder: Binder, count: Expr) -> Expr {
    let _noted = binder.note(Step::OneRow, [&count]);
    binder.kernel("one_row", vec![count], ColumnType::Boolean, |rows| {
        if rows[0].as_primitive::<Int64Type>().iter().flatten().any(|rows| rows > 1) {
            return Err(several_rows());
        }
        Ok(Arc::new(arrow::compute::is_not_null(&rows[0]).map_err(Problem::internal)?))
    })
}
