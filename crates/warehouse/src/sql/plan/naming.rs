//! The names of a query's columns: `_c0` for one without, and repeats allowed.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, OrderBy, OrderByKind, Query, Select, SelectItem, SetExpr, Value,
};

/// Sets a name apart from a suffix that only makes it unique, as the engine demands.
const SUFFIX: char = '`';

pub(super) fn name_columns(select: &mut Select, is_outermost: bool) {
    let first_star = select.projection.iter().position(is_star);
    let mut taken = HashSet::new();
    for (index, item) in select.projection.iter_mut().enumerate() {
        let (expr, name, is_bare) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, alias.value.clone(), false),
            SelectItem::UnnamedExpr(expr) => match column_name(expr) {
                Some(name) => (expr, name, true),
                // Its position is known only once the star is expanded.
                None if first_star.is_some_and(|star| star < index) => (expr, String::new(), false),
                None => (expr, format!("_c{index}"), false),
            },
            _ => continue,
        };
        let star_may_repeat_it = is_bare && is_outermost && first_star.is_some();
        let alias = if name.is_empty() || star_may_repeat_it || !taken.insert(name.clone()) {
            format!("{name}{SUFFIX}{index}")
        } else if is_bare {
            continue;
        } else {
            name
        };
        let expr = std::mem::replace(expr, Expr::value(Value::Null));
        *item = SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('`', alias) };
    }
}

/// After DISTINCT the engine can sort by a selected expression only through its name or position.
pub(super) fn order_distinct_by_position(query: &mut Query) {
    if let SetExpr::Select(select) = &*query.body
        && select.distinct.is_some()
        && let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &mut query.order_by
    {
        for key in
            keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Identifier(_) | Expr::Value(_)))
        {
            let is_key = |item: &SelectItem| matches!(item, SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } if *expr == key.expr);
            if let Some(index) =
                select.projection.iter().take_while(|item| !is_star(item)).position(is_key)
            {
                key.expr = Expr::value(Value::Number((index + 1).to_string(), false));
            }
        }
    }
}

fn is_star(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
}

fn column_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(parts) => parts.last().map(|name| name.value.clone()),
        Expr::Nested(inner) => column_name(inner),
        _ => None,
    }
}

/// The name to show for the planned column at `index`.
pub(in crate::sql) fn result_name(planned: &str, index: usize) -> String {
    match planned.split(SUFFIX).next() {
        Some(name) if !name.is_empty() => name.into(),
        _ => format!("_c{index}"),
    }
}

/// `names`, made unique.
pub(super) fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let unique = |(index, name): (usize, &'a String)| {
        if taken.insert(name) { name.clone() } else { format!("{name}{SUFFIX}{index}") }
    };
    names.enumerate().map(unique).collect()
}
