//! What several grants on one table add up to: never a cell that none of them gives.

use std::collections::BTreeSet;

use headrace_api::table::{Column, TableDefinition};

use super::extent::Extent;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Combined {
    pub hidden: BTreeSet<String>,
    /// The columns that masks don't apply to.
    pub clear: BTreeSet<String>,
    pub row_filter: Option<String>,
}

/// The rows are those of any grant, and a column shows if it is given for all of those. Where that
/// leaves no column, the last grant decides on the rows. There is at least one, and each fits.
pub(super) fn combined(extents: &[&Extent], table: &TableDefinition) -> Combined {
    let conditions: Vec<_> = extents.iter().map(|extent| extent.condition(table)).collect();
    let grants: Vec<_> = extents.iter().copied().zip(&conditions).collect();
    let all_rows = match conditions.contains(&None) {
        true => BTreeSet::from([&None]),
        false => conditions.iter().collect(),
    };
    let all = over(&all_rows, &grants, table);
    match conditions.last() {
        Some(last) if all.hidden.len() == table.all_columns().count() => {
            over(&BTreeSet::from([last]), &grants, table)
        }
        _ => all,
    }
}

fn over(
    rows: &BTreeSet<&Option<String>>,
    grants: &[(&Extent, &Option<String>)],
    table: &TableDefinition,
) -> Combined {
    let is_given = |column: &Column, in_clear: bool| {
        rows.iter().all(|&wanted| {
            grants.iter().any(|&(extent, condition)| {
                condition == wanted && extent.gives(column) && (extent.clear || !in_clear)
            })
        })
    };
    let names = |test: &dyn Fn(&Column) -> bool| -> BTreeSet<String> {
        table.all_columns().filter(|column| test(column)).map(|it| it.name.clone()).collect()
    };
    let conditions: Vec<&str> = rows.iter().filter_map(|condition| condition.as_deref()).collect();
    Combined {
        hidden: names(&|column| !is_given(column, false)),
        clear: names(&|column| is_given(column, true)),
        row_filter: match conditions[..] {
            [] => None,
            [only] => Some(only.into()),
            _ => Some(format!("({})", conditions.join(") OR ("))),
        },
    }
}
