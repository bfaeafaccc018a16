//! The FROM clause and its tables.

use datafusion::logical_expr::{JoinType, LogicalPlan};
use datafusion::sql::sqlparser::ast::{
    JoinConstraint, JoinOperator, ObjectName, Select, Spanned, TableAlias, TableFactor,
    TableVersion, TableWithJoins,
};
use headrace_api::{Problem, Result};

use super::{
    Planner, Read, guards, near_node,
    query::renamed,
    reads::bare_name,
    relation::{Qualifier, Relation, one_row},
};
use crate::sql::syntax::{position, unsupported};

impl Planner<'_> {
    /// A comma joins like CROSS JOIN, so that ON may name any table before it.
    pub(super) fn from(&mut self, select: &Select) -> Result<Relation> {
        let is_hinted = guards::has_map_join(select);
        let mut rows = None;
        for tables in &select.from {
            rows = Some(self.tables(rows, tables, is_hinted)?);
        }
        rows.map_or_else(|| one_row().map(Relation::of), Ok)
    }

    fn tables(
        &mut self,
        before: Option<Relation>,
        tables: &TableWithJoins,
        is_hinted: bool,
    ) -> Result<Relation> {
        let mut rows = match before {
            Some(before) => {
                let comma = JoinOperator::CrossJoin(JoinConstraint::None);
                self.step(before, &comma, &tables.relation, is_hinted)?
            }
            None => self.table(&tables.relation, is_hinted)?,
        };
        for join in &tables.joins {
            rows = self.step(rows, &join.join_operator, &join.relation, is_hinted)?;
        }
        Ok(rows)
    }

    fn step(
        &mut self,
        left: Relation,
        operator: &JoinOperator,
        table: &TableFactor,
        is_hinted: bool,
    ) -> Result<Relation> {
        use JoinOperator::*;
        let (kind, constraint) = match operator {
            CrossApply | OuterApply => return self.lateral(left, table, *operator == OuterApply),
            Join(on) | Inner(on) | CrossJoin(on) => (JoinType::Inner, on),
            Left(on) | LeftOuter(on) => (JoinType::Left, on),
            Right(on) | RightOuter(on) => (JoinType::Right, on),
            FullOuter(on) => (JoinType::Full, on),
            Semi(on) | LeftSemi(on) => (JoinType::LeftSemi, on),
            Anti(on) | LeftAnti(on) => (JoinType::LeftAnti, on),
            _ => return Err(near_node(table)(unsupported("This kind of join"))),
        };
        let right = self.table(table, is_hinted)?;
        let rows = self.join_tables(left, kind, right, constraint).map_err(near_node(table))?;
        self.note_join(&rows.plan, is_hinted, || position(table.span().start));
        Ok(rows)
    }

    fn table(&mut self, table: &TableFactor, is_hinted: bool) -> Result<Relation> {
        self.factor(table, is_hinted).map_err(near_node(table))
    }

    fn factor(&mut self, table: &TableFactor, is_hinted: bool) -> Result<Relation> {
        let (rows, alias) = match table {
            TableFactor::Table { args: Some(_), .. } => {
                return self.lateral(Relation::of(one_row()?), table, false);
            }
            TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => {
                return Err(unsupported("WITH (…) after a table"));
            }
            TableFactor::Table { name, alias, version, .. } => {
                return self.named_table(name, version.as_ref(), alias.as_ref());
            }
            TableFactor::Derived { lateral: false, subquery, alias, .. } => {
                (self.query(subquery)?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let mut rows = self.tables(None, table_with_joins, is_hinted)?;
                if alias.is_none() {
                    return Ok(rows);
                }
                rows.columns.retain(|column| !column.needs_table);
                (self.narrowed(rows)?, alias)
            }
            TableFactor::Pivot { table: source, alias, .. }
            | TableFactor::Unpivot { table: source, alias, .. } => {
                let rows = self.table(source, is_hinted)?;
                (self.turned(rows, table)?, alias)
            }
            _ => return Err(unsupported("LATERAL").fix("Write LATERAL VIEW, or a join.")),
        };
        self.introduced(rows, alias.as_ref(), None)
    }

    fn named_table(
        &mut self,
        name: &ObjectName,
        version: Option<&TableVersion>,
        alias: Option<&TableAlias>,
    ) -> Result<Relation> {
        let read = Read::new(name, version, self.setting.schema)?;
        let named = self.named.iter().rfind(|(known, _)| Some(known.as_str()) == bare_name(name));
        let source = match named {
            Some(_) if version.is_some() => return Err(unsupported("AS OF for a named query")),
            Some((_, source)) => Some(source),
            None => self.setting.sources.get(&read),
        };
        let source = source.cloned().ok_or_else(|| {
            Problem::invalid(format!("`{name}` can read itself only in a step after UNION ALL."))
                .fix("Start the recursive query with rows that don't depend on it.")
        })?;
        self.spend(source.parts)?;
        if let LogicalPlan::TableScan(scan) = &source.relation.plan {
            self.costs.note_scan(scan, position(name.span().start));
        }
        let own = Qualifier {
            schema: Some(read.name.schema),
            name: read.name.table,
            withheld: source.withheld,
        };
        self.introduced(source.relation, alias, Some(own))
    }

    /// Makes the rows a table of the FROM clause, known by its alias or else by its `own` name.
    fn introduced(
        &mut self,
        mut rows: Relation,
        alias: Option<&TableAlias>,
        mut own: Option<Qualifier>,
    ) -> Result<Relation> {
        if let Some(alias) = alias {
            rows = renamed(rows, alias)?;
            let withheld = own.and_then(|own| own.withheld);
            own = Some(Qualifier { schema: None, name: alias.name.value.clone(), withheld });
        }
        let Relation { plan, mut columns, mut order } = rows;
        let exprs = columns.iter_mut().map(|column| &mut column.expr);
        let exprs = exprs.chain(order.iter_mut().map(|key| &mut key.expr));
        let plan = self.requalify(plan, own.as_ref().map_or("query", |own| &own.name), exprs)?;
        for column in &mut columns {
            column.table = own.clone();
        }
        Ok(Relation { plan, columns, order })
    }
}
