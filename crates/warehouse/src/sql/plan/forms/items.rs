//! The select list: stars, table functions, and the names of columns.

use datafusion::sql::sqlparser::ast::{
    AccessExpr, Expr, Ident, Select, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};
use headrace_api::{Problem, ProblemKind, Result, words::grouped};

use super::{
    Planner,
    bind::{Clause, Reach, arguments, call_name},
    fences, generators, names, near_node,
    recursion::ROUND,
    relation::{Named, Relation},
};
use crate::sql::syntax::unsupported;

const MAX_SELECTED: usize = 5000;

impl Planner<'_> {
    /// The selected columns, and whether a table function among them has multiplied `rows`.
    pub(super) fn items(
        &mut self,
        select: &Select,
        rows: &mut Relation,
    ) -> Result<(Vec<Named>, bool)> {
        let (mut columns, mut generates) = (Vec::new(), false);
        for item in &select.projection {
            check_width(&columns)?;
            let clause = Clause {
                windows: &select.named_window,
                reach: Reach::Window,
                ..Clause::new("the select list", rows)
            };
            let (expr, aliases) = match item {
                SelectItem::UnnamedExpr(expr) => (expr, Vec::new()),
                SelectItem::ExprWithAlias { expr, alias } => (expr, vec![alias]),
                SelectItem::ExprWithAliases { expr, aliases } => (expr, aliases.iter().collect()),
                SelectItem::Wildcard(options) => {
                    columns.extend(self.star(&[], options, clause).map_err(near_node(item))?);
                    continue;
                }
                SelectItem::QualifiedWildcard(table, options) => {
                    let SelectItemQualifiedWildcardKind::ObjectName(table) = table else {
                        return Err(near_node(item)(unsupported("`.*` after an expression")));
                    };
                    let table: Vec<_> =
                        table.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
                    columns.extend(self.star(&table, options, clause).map_err(near_node(item))?);
                    continue;
                }
            };
            match (expr, &aliases[..]) {
                (Expr::Function(call), _) if generators::exists(call_name(call)) => {
                    if std::mem::replace(&mut generates, true) {
                        let problem = Problem::invalid("A select list takes one table function.");
                        return Err(near_node(expr)(problem.fix("Use a LATERAL VIEW for each.")));
                    }
                    let made = arguments(call).and_then(|args| {
                        self.generate(rows, call_name(call), &args, &aliases, false)
                    });
                    columns.extend(made.map_err(near_node(expr))?);
                }
                (_, [] | [_]) => {
                    let name = aliases.first().copied().or_else(|| own_name(expr));
                    let name = name.map(|name| name.value.to_lowercase());
                    let name = name.unwrap_or_else(|| format!("_c{}", columns.len()));
                    columns.push(fences::computed(name, self.bind(expr, clause)?, &rows.columns));
                }
                _ => {
                    let problem = Problem::invalid("Only a table function takes several aliases.");
                    return Err(near_node(expr)(problem));
                }
            }
        }
        check_width(&columns)?;
        Ok((columns, generates))
    }

    fn star(
        &mut self,
        table: &[Ident],
        options: &WildcardAdditionalOptions,
        clause: Clause,
    ) -> Result<Vec<Named>> {
        let all = &clause.rows.columns;
        let listed =
            all.iter().filter(|column| names::is_in(column, table) && column.name != ROUND);
        let mut columns: Vec<_> = listed
            .map(|column| Named { table: None, needs_table: false, ..column.clone() })
            .collect();
        if columns.is_empty() && !table.is_empty() {
            return Err(names::missing_table(&all.iter().collect::<Vec<_>>(), table));
        }
        if let Some(except) = &options.opt_except {
            let withheld = names::withheld_from(all.iter().filter(|it| names::is_in(it, table)));
            for name in [&except.first_element].into_iter().chain(&except.additional_elements) {
                if !withheld.iter().any(|table| table.columns.contains(&name.value)) {
                    check_listed(&columns, name)?;
                }
                columns.retain(|column| column.name != name.value);
            }
        }
        for item in options.opt_replace.iter().flat_map(|replace| &replace.items) {
            check_listed(&columns, &item.column_name)?;
            let value = self.bind(&item.expr, clause)?;
            for column in columns.iter_mut().filter(|it| it.name == item.column_name.value) {
                *column = fences::computed(column.name.clone(), value.clone(), all);
            }
        }
        if columns.is_empty() {
            return Err(Problem::invalid("`*` stands for no column here.")
                .fix("Name a table in FROM, and leave at least one of its columns."));
        }
        Ok(columns)
    }
}

fn check_width(columns: &[Named]) -> Result<()> {
    if columns.len() <= MAX_SELECTED {
        return Ok(());
    }
    let message = format!("A query selects more than {} columns.", grouped(MAX_SELECTED as u64));
    Err(Problem::new(ProblemKind::TooLarge, message).fix("Select only those that you need."))
}

fn check_listed(columns: &[Named], name: &Ident) -> Result<()> {
    match columns.iter().any(|column| column.name == name.value) {
        true => Ok(()),
        false => {
            Err(names::missing(&columns.iter().collect::<Vec<_>>(), std::slice::from_ref(name)))
        }
    }
}

/// The name that a column or a field brings along.
fn own_name(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        Expr::Nested(inner) => own_name(inner),
        Expr::CompoundFieldAccess { access_chain, .. } => match access_chain.last()? {
            AccessExpr::Dot(field) => own_name(field),
            AccessExpr::Subscript(_) => None,
        },
        _ => None,
    }
}
