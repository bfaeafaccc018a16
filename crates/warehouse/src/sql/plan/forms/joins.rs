//! Two tables joined with ON, with USING, or naturally.

use std::slice;

use datafusion::{
    logical_expr::{Expr, JoinType},
    sql::sqlparser::ast::{Ident, JoinConstraint},
};
use headrace_api::{Problem, Result};

use super::{
    Planner,
    bind::Clause,
    fences::without_keys,
    names,
    nodes::joined,
    relation::{Named, Relation},
    subqueries::only_if,
};
use crate::sql::typing::Typed;

impl Planner<'_> {
    pub(super) fn join_tables(
        &mut self,
        left: Relation,
        kind: JoinType,
        mut right: Relation,
        constraint: &JoinConstraint,
    ) -> Result<Relation> {
        let columns = right.columns.iter_mut().map(|column| &mut column.expr);
        right.plan = self.apart_from(&left.plan, right.plan, columns)?;
        let mut both = Relation {
            plan: joined(left.plan.clone(), JoinType::Inner, right.plan.clone(), vec![], vec![])?,
            columns: [&left.columns[..], &right.columns].concat(),
            order: Vec::new(),
        };
        let conditions = match constraint {
            JoinConstraint::On(condition) => {
                self.conditions(condition, Clause::new("ON", &both))?
            }
            JoinConstraint::None if kind == JoinType::Inner => Vec::new(),
            JoinConstraint::None => {
                return Err(Problem::invalid("This join needs a condition.")
                    .fix("Add ON a.key = b.key, or USING (key)."));
            }
            JoinConstraint::Using(keys) => {
                let keys = keys.iter().filter_map(|key| key.0.last()?.as_ident().cloned());
                self.using(&left, kind, &right, &mut both, keys.collect())?
            }
            JoinConstraint::Natural => {
                names::check_natural(&left.columns, &right.columns)?;
                let shared =
                    left.visible().filter(|it| right.visible().any(|own| own.name == it.name));
                let keys = shared.map(|column| Ident::new(&column.name)).collect();
                self.using(&left, kind, &right, &mut both, keys)?
            }
        };
        let shows_right = !matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti);
        let mut plan = self.join(left.plan, kind, right.plan, conditions)?;
        if kind == JoinType::Full {
            let columns = without_keys(&plan);
            plan = self.project(plan, columns)?;
        }
        Ok(Relation {
            plan,
            columns: if shows_right { both.columns } else { left.columns },
            order: Vec::new(),
        })
    }

    /// Gives the conditions, and puts each key first among the columns of `both`, once.
    fn using(
        &self,
        left: &Relation,
        kind: JoinType,
        right: &Relation,
        both: &mut Relation,
        keys: Vec<Ident>,
    ) -> Result<Vec<Expr>> {
        let (mut conditions, mut columns) = (Vec::new(), Vec::<Named>::new());
        for key in &keys {
            if columns.iter().any(|column| column.name == key.value) {
                continue;
            }
            let of = |side: &Relation| {
                let column = names::require(&side.columns, slice::from_ref(key))?;
                Typed::of(column.expr.clone(), side.schema())
            };
            let (one, other) = (of(left)?, of(right)?);
            let compared = self.binder.comparable(vec![one.clone(), other.clone()])?;
            conditions.extend(compared.into_iter().reduce(Expr::eq));
            let value = match kind {
                JoinType::Right => Some(other.expr),
                JoinType::Full => (self.binder.merge(vec![one, other])?.into_iter())
                    .reduce(|one, other| only_if(one.clone().is_not_null(), one, Some(other))),
                _ => Some(one.expr),
            };
            columns.extend(value.map(|value| Named::new(&key.value, value)));
        }
        for mut column in std::mem::take(&mut both.columns) {
            column.needs_table |= keys.iter().any(|key| key.value == column.name);
            columns.push(column);
        }
        both.columns = columns;
        Ok(conditions)
    }
}
